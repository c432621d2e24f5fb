"""Starts, monitors and stops the child processes of `up`."""

import fcntl
import json
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from accounts.errors import CannotStart
from accounts.files import open_lock_file
from openclaw_site.config import Config
from openclaw_site.launcher import directories, interrupts

_STOP_TIMEOUT_SECONDS = 8


def _get_pid_file_path(config: Config) -> Path:
    return config.data_dir / "children.json"


@contextmanager
def acquire_instance_lock(config: Config) -> Iterator[None]:
    """Locks `data_dir` against a second `up`, terminates orphaned processes, and checks that the port is free."""
    directories.create_data_directory(config)
    with open_lock_file(config.data_dir / "up.lock") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise CannotStart(f"OpenClaw Memory is already running on {config.data_dir} ({lock.read()}).") from None
        lock.truncate()
        lock.write(f"process {os.getpid()}, {config.public_address}")
        lock.flush()
        _terminate_processes(_find_orphaned_processes(config), timeout=1)
        _require_free_port(config)
        yield


def get_running_instance_url(config: Config) -> str | None:
    """Returns the public URL of the `up` process that serves `data_dir`, or None if there is none."""
    with suppress(FileNotFoundError), open_lock_file(config.data_dir / "up.lock") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return lock.read().rpartition(" ")[2]
    return None


def _find_orphaned_processes(config: Config) -> list[psutil.Process]:
    orphans = []
    with suppress(FileNotFoundError, ValueError):
        for pid, create_time in json.loads(_get_pid_file_path(config).read_text()):
            with suppress(psutil.Error):
                # The creation time distinguishes the child from a later process that reuses its PID.
                if abs(psutil.Process(pid).create_time() - create_time) < 1.5:
                    orphans.append(psutil.Process(pid))
    return orphans


def _require_free_port(config: Config) -> None:
    try:
        socket.create_server(
            (config.host, config.port), family=socket.AF_INET6 if ":" in config.host else socket.AF_INET
        ).close()
    except OSError as error:
        raise CannotStart(
            f"Cannot listen on {config.host} port {config.port}: {os.strerror(error.errno or 0).lower()}. "
            "Stop what is using it, or set OPENCLAW_PORT or OPENCLAW_HOST."
        ) from None


def _terminate_processes(processes: list[psutil.Process], *, timeout: float) -> None:
    """Also terminates their descendants, such as the subprocess in which a worker parses a file."""
    for parent in list(processes):
        with suppress(psutil.Error):
            processes = [*processes, *parent.children(recursive=True)]
    for signal_number in (signal.SIGTERM, signal.SIGKILL):
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.send_signal(signal_number)
        _, processes = psutil.wait_procs(processes, timeout=timeout)


class _ChildProcess(NamedTuple):
    spawn: Callable[[], subprocess.Popen[bytes]]
    popen: subprocess.Popen[bytes]
    process: psutil.Process


class ProcessSupervisor:
    """Each child runs in its own session, so Ctrl-C reaches only `up`, which stops the children in order."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._running: dict[str, _ChildProcess] = {}

    @interrupts.defer_interrupt()
    def start_process(self, name: str, spawn: Callable[[], subprocess.Popen[bytes]]) -> None:
        popen = spawn()
        self._running[name] = _ChildProcess(spawn, popen, psutil.Process(popen.pid))
        pid_records = [[child.process.pid, child.process.create_time()] for child in self._running.values()]
        # A full disk must not stop a restart.
        with suppress(OSError):
            _get_pid_file_path(self._config).write_text(json.dumps(pid_records))

    def run_command(self, *arguments: str) -> None:
        # The owner's password is for migrations, and no process that serves requests has it.
        environment = {name: value for name, value in os.environ.items() if name != "OPENCLAW_DATABASE_OWNER_URL"}
        # glibc would keep a heap for every thread, each as large as that thread's peak usage.
        environment.setdefault("MALLOC_ARENA_MAX", "2")
        command = [sys.executable, sys.argv[0], *arguments]
        self.start_process(
            " ".join(arguments),
            lambda: subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL, start_new_session=True),
        )

    def list_exited_processes(self) -> list[str]:
        return [name for name, child in self._running.items() if child.popen.poll() is not None]

    def restart_process(self, name: str) -> None:
        self.start_process(name, self._running[name].spawn)

    @interrupts.defer_interrupt()
    def stop_all_processes(self) -> None:
        """Stops the broker last, so that the workers can shut down cleanly."""
        broker = self._running.pop("broker", None)
        _terminate_processes([child.process for child in self._running.values()], timeout=_STOP_TIMEOUT_SECONDS)
        _terminate_processes([broker.process] if broker else [], timeout=_STOP_TIMEOUT_SECONDS)
        _get_pid_file_path(self._config).unlink(missing_ok=True)
