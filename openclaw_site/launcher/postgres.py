"""The embedded Postgres: a private socket, SCRAM passwords, fsync on, and roles bound by row-level security.

It runs while `up` or any other command uses it. The first such process starts it, and the last one stops it.
"""

import fcntl
import os
import shutil
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

import psutil
import psycopg

from accounts.errors import CannotStart
from accounts.files import open_lock_file
from openclaw_site.config import Config
from openclaw_site.launcher import directories, interrupts, programs, roles

SUPERUSER_ROLE, OWNER_ROLE, APPLICATION_ROLE = "postgres", "openclaw_owner", "openclaw"
DATABASE_NAME = "openclaw"
_START_TIMEOUT_SECONDS = 300
_SERVER_SETTINGS = {
    "listen_addresses": "",
    "unix_socket_permissions": "0700",
    "timezone": "UTC",
    "random_page_cost": "1.1",
    "autovacuum_naptime": "10s",
    "log_min_error_statement": "panic",
    "log_error_verbosity": "terse",
    "log_checkpoints": "off",
}


def build_url(config: Config, role: str, database: str = DATABASE_NAME) -> str:
    socket_directory = quote(str(directories.get_socket_directory(config)), safe="")
    return f"postgresql://{role}:{directories.derive_password(config, role)}@{socket_directory}:5432/{database}"


def _get_postgres_directory(config: Config) -> Path:
    return config.data_dir / "postgres"


@contextmanager
def keep_server_running(config: Config) -> Iterator[None]:
    with (
        open_lock_file(config.data_dir / "postgres-turn.lock") as startup_lock,
        open_lock_file(config.data_dir / "postgres-users.lock") as usage_lock,
    ):
        try:
            fcntl.flock(startup_lock, fcntl.LOCK_EX)
            fcntl.flock(usage_lock, fcntl.LOCK_SH)
            if find_server_process(config) is None:
                _start_server(config)
            _create_roles_when_ready(config)
            fcntl.flock(startup_lock, fcntl.LOCK_UN)
            yield
        finally:
            with interrupts.defer_interrupt():
                fcntl.flock(startup_lock, fcntl.LOCK_EX)
                with suppress(BlockingIOError):
                    fcntl.flock(usage_lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    _stop_server(config)
                fcntl.flock(usage_lock, fcntl.LOCK_UN)


def restart_server(config: Config) -> None:
    """Restarts the server after a crash. Call it inside `keep_server_running`."""
    with open_lock_file(config.data_dir / "postgres-turn.lock") as startup_lock:
        fcntl.flock(startup_lock, fcntl.LOCK_EX)
        if find_server_process(config) is None:
            _start_server(config)


def find_server_process(config: Config) -> psutil.Process | None:
    """Verifies the process, because after a crash the PID in postmaster.pid may belong to another program."""
    cluster = _get_postgres_directory(config) / "cluster"
    with suppress(FileNotFoundError, ValueError, IndexError, psutil.Error):
        pid = (cluster / "postmaster.pid").read_text().splitlines()[0]
        candidate = psutil.Process(int(pid))
        is_alive = candidate.name() == "postgres" and candidate.status() != psutil.STATUS_ZOMBIE
        return (
            candidate
            if is_alive and str(directories.get_socket_directory(config)) in " ".join(candidate.cmdline())
            else None
        )
    return None


@contextmanager
def _open_subprocess_options(config: Config) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yields the server's path to its directory, and the `subprocess` options with which to start it."""
    directory, user_options = (
        directories.ensure_private_directory(_get_postgres_directory(config)),
        directories.get_server_user_options(),
    )
    descriptor = os.open(directory, os.O_RDONLY)
    # An open file descriptor lets the servers' user access its directory without permissions on any parent.
    path = f"/proc/self/fd/{descriptor}" if user_options and Path("/proc/self/fd").exists() else str(directory)
    try:
        with os.fdopen(
            os.open(config.data_dir / "postgres.log", os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), "w"
        ) as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            yield (
                path,
                {
                    "pass_fds": [descriptor],
                    "cwd": "/",
                    "env": {"LC_ALL": "C", "PATH": os.defpath},
                    **streams,
                    **user_options,
                },
            )
    finally:
        os.close(descriptor)


def _build_startup_error(config: Config, reason: str) -> CannotStart:
    log_path = config.data_dir / "postgres.log"
    return CannotStart(
        "\n".join(
            [f"Postgres {reason}. The end of {log_path}:", *log_path.read_text(errors="replace").splitlines()[-6:]]
        )
    )


def _create_cluster(config: Config) -> None:
    directory = _get_postgres_directory(config)
    with _open_subprocess_options(config) as (path, subprocess_options):
        shutil.rmtree(directory / "new", ignore_errors=True)
        (directory / "password").write_text(directories.derive_password(config, SUPERUSER_ROLE))
        (directory / "password").chmod(0o644)
        command = [
            programs.find_or_install_executable(config, "initdb"),
            f"{path}/new",
            f"--pwfile={path}/password",
            f"--username={SUPERUSER_ROLE}",
        ]
        command += [
            "--auth=scram-sha-256",
            "--encoding=UTF8",
            "--locale=C",
            "--locale-provider=builtin",
            "--builtin-locale=C.UTF-8",
        ]
        exit_code = subprocess.run(command, check=False, **subprocess_options).returncode
    (directory / "password").unlink()
    if exit_code:
        raise _build_startup_error(config, "could not create its data")
    (directory / "new").rename(directory / "cluster")


def _start_server(config: Config) -> None:
    cluster, socket_directory = (
        _get_postgres_directory(config) / "cluster",
        directories.ensure_private_directory(directories.get_socket_directory(config)),
    )
    if not cluster.exists():
        _create_cluster(config)
    # No server is running, so these files are stale after a crash, which Postgres cannot always detect.
    for stale_file in (cluster / "postmaster.pid", socket_directory / ".s.PGSQL.5432.lock"):
        stale_file.unlink(missing_ok=True)
    options = [
        f"--{name}={value}"
        for name, value in (_SERVER_SETTINGS | {"unix_socket_directories": socket_directory}).items()
    ]
    executable = programs.find_or_install_executable(config, "postgres")
    # `_stop_server` cannot find the server until it has written its PID file.
    with interrupts.defer_interrupt(), _open_subprocess_options(config) as (path, subprocess_options):
        server = subprocess.Popen(
            [executable, "-D", f"{path}/cluster", *options], start_new_session=True, **subprocess_options
        )
        while find_server_process(config) is None:
            if server.poll() is not None:
                raise _build_startup_error(config, "did not start")
            time.sleep(0.01)


def _create_roles_when_ready(config: Config) -> None:
    """Retries until the server accepts connections or `_START_TIMEOUT_SECONDS` elapses."""
    deadline, superuser_url = time.monotonic() + _START_TIMEOUT_SECONDS, build_url(config, SUPERUSER_ROLE, "postgres")
    while True:
        try:
            return roles.create_roles_and_database(
                superuser_url,
                owner_url=build_url(config, OWNER_ROLE),
                application_url=build_url(config, APPLICATION_ROLE),
            )
        except psycopg.OperationalError as error:
            if find_server_process(config) is None or time.monotonic() > deadline or "password" in str(error):
                raise _build_startup_error(config, "did not let this program in") from error
            time.sleep(0.02)


def _stop_server(config: Config) -> None:
    if server := find_server_process(config):
        server.send_signal(signal.SIGINT)
        while find_server_process(config):
            time.sleep(0.02)
        with suppress(psutil.TimeoutExpired):
            server.wait(2)
    shutil.rmtree(directories.get_socket_directory(config), ignore_errors=True)
