import os
import socket
import subprocess
import sys
from pathlib import Path

import psutil

from tests.support.api_client import Person
from tests.support.polling import find_free_port, wait_until

MANAGE_COMMAND = [sys.executable, str(Path(__file__).parents[2] / "manage.py")]


class Installation:
    """Runs the product through `manage.py` subprocesses, as an operator does, with all files under `home`."""

    def __init__(self, home):
        self.home, self.port, self.started = home, find_free_port(), []
        self.address, self.log, self.master_key_path = (
            f"http://127.0.0.1:{self.port}",
            home / "up.log",
            home / "keys/master.key",
        )
        (home / "tmp").mkdir(parents=True)
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("OPENCLAW_") or k == "OPENCLAW_CACHE_DIR"}
        # Without cached bytecode, every command compiles the project again.
        for name in ("DJANGO_ALLOW_ASYNC_UNSAFE", "PYTHONDONTWRITEBYTECODE"):
            inherited.pop(name, None)
        self.environment = inherited | {
            "OPENCLAW_DATA_DIR": str(home / ("a long name with spaces " * 5).strip()),
            "OPENCLAW_MASTER_KEY_FILE": str(self.master_key_path),
            "OPENCLAW_PORT": str(self.port),
            "TMPDIR": str(home / "tmp"),
        }

    def run_command(self, *arguments, stdin_text="", **variables):
        environment = self.environment | variables
        return subprocess.run(
            [*MANAGE_COMMAND, *arguments],
            env=environment,
            input=stdin_text,
            capture_output=True,
            text=True,
            timeout=120,
        )

    def start_all_services(self, *flags, **variables):
        return self._start_process(["up", *flags], variables, lambda: "Press Ctrl-C" in self.log.read_text())

    def start_web(self):
        """Starts faster than `up`, and runs no jobs."""
        return self._start_process(["web"], {}, self._is_listening)

    def _is_listening(self):
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", self.port)) == 0

    def _start_process(self, arguments, variables, is_ready):
        with self.log.open("w") as log:
            process = subprocess.Popen(
                [*MANAGE_COMMAND, *arguments], env=self.environment | variables, stdout=log, stderr=log
            )
        self.started.append(psutil.Process(process.pid))
        wait_until(lambda: process.poll() is not None or is_ready(), 300)
        assert process.poll() is None, self.log.read_text()
        self.started += psutil.Process(process.pid).children(recursive=True)
        return process

    def run(self, *arguments, **options):
        result = self.run_command(*arguments, **options)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    def add_user(self, name, *flags):
        return Person(self.address, self.run("adduser", name, *flags).splitlines()[-1])

    def list_running_processes(self):
        return [p for p in self.started if p.is_running() and p.status() != psutil.STATUS_ZOMBIE]

    def __enter__(self):
        return self

    def __exit__(self, *error):
        for process in self.list_running_processes():
            process.kill()
