"""A fresh installation with default settings, started by its own command and driven over HTTP."""

import http.client
import json
import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import httpx
import psutil

from benchmarks.histories import Message, Question
from benchmarks.scoring import TOKEN_BUDGET, Result

_MANAGE_COMMAND = [sys.executable, str(Path(__file__).parents[1] / "manage.py")]
_CREATE_USERS_SCRIPT = """
from accounts import models, scope, tokens, users
for name in {names}:
    user = models.User.objects.filter(username=name).first() or users.create_user(username=name, staff={staff})
    print(tokens.create_token(scope.Actor.from_user(user), name="benchmark").token)
"""
_TIME_COMMAND_SCRIPT = """
import time
from django.core.management import call_command
started = time.perf_counter()
call_command(*{arguments})
print(time.perf_counter() - started)
"""


class ApiClient:
    def __init__(self, port: int, token: str) -> None:
        self.headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        self._connection = http.client.HTTPConnection("127.0.0.1", port)
        self._last_used = 0.0

    def request(self, method: str, path: str, body: bytes | None, headers: dict[str, str]) -> http.client.HTTPResponse:
        if time.monotonic() - self._last_used > 30:
            self.disconnect()
        self._last_used = time.monotonic()
        self._connection.request(method, path, body, headers)
        response = self._connection.getresponse()
        if response.status == 429:
            response.read()
            time.sleep(float(response.headers["Retry-After"]))
            return self.request(method, path, body, headers)
        if response.status >= 300:
            raise RuntimeError(f"{path}: {response.status} {response.read().decode()}")
        return response

    def open(self, method: str, path: str, body: dict[str, Any] | None = None) -> http.client.HTTPResponse:
        return self.request(method, f"/api/v1{path}", json.dumps(body).encode() if body else None, self.headers)

    def upload(self, path: str, name: str, content: bytes) -> Any:
        form = httpx.Request("POST", "/", files={"file": (name, content)})
        headers = self.headers | {"Content-Type": form.headers["Content-Type"]}
        return json.load(self.request("POST", f"/api/v1{path}", form.read(), headers))

    def disconnect(self) -> None:
        self._connection.close()

    def get(self, path: str) -> Any:
        return json.load(self.open("GET", path))

    def post(self, path: str, **body: Any) -> Any:
        return json.load(self.open("POST", path, body))

    def send_messages(self, messages: Sequence[Message]) -> None:
        for session, group in groupby(messages, key=lambda message: message.session):
            batch = [{"id": m.id, "role": m.role, "name": m.name, "content": m.content, "at": m.at} for m in group]
            for start in range(0, len(batch), 1000):
                self.post("/messages", session=session, messages=batch[start : start + 1000])

    def wait_for_jobs(self) -> None:
        while (me := self.get("/me"))["pending_jobs"]:
            time.sleep(0.05 + me["counts"]["chunks"] / 50_000)
        if me["failed_jobs"]:
            raise RuntimeError(self.get("/jobs"))

    def recall(self, question: Question, **options: Any) -> list[Result]:
        response = self.post(
            "/recall", query=question.text, kinds=["chunk"], max_tokens=TOKEN_BUDGET, at=question.at, **options
        )
        return [(result["text"], [source["message"] for source in result["sources"]]) for result in response["results"]]


def measure_seconds(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def find_free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def is_ready(port: int) -> bool:
    with suppress(OSError), closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("GET", "/readyz")
        return connection.getresponse().status == 200
    return False


class Product:
    def __init__(self, home: Path, settings: dict[str, str]) -> None:
        self.home, self.port = home, find_free_port()
        self.environment = {k: v for k, v in os.environ.items() if not k.startswith("OPENCLAW_") or "CACHE_DIR" in k}
        self.environment |= settings | {
            "OPENCLAW_DATA_DIR": str(home / "data"),
            "OPENCLAW_MASTER_KEY_FILE": str(home / "master.key"),
            "OPENCLAW_PORT": str(self.port),
        }

    def start(self) -> None:
        self.process = subprocess.Popen([*_MANAGE_COMMAND, "up"], env=self.environment, stdout=subprocess.DEVNULL)
        while self.process.poll() is None:
            if is_ready(self.port):
                return
            time.sleep(0.05)
        raise RuntimeError("The product did not start.")

    def stop(self) -> None:
        self.process.terminate()
        self.process.wait()

    @contextmanager
    def run_extra_process(self, *arguments: str, **settings: str) -> Iterator[None]:
        """Runs one more `manage.py` process on the same data directory."""
        with subprocess.Popen([*_MANAGE_COMMAND, *arguments], env=self.environment | settings) as process:
            try:
                yield
            finally:
                process.terminate()

    def run_command(self, *arguments: str) -> str:
        return subprocess.check_output(
            [*_MANAGE_COMMAND, *arguments], env=self.environment, stdin=subprocess.DEVNULL, text=True
        )

    def run_in_django_shell(self, code: str) -> str:
        return self.run_command("shell", "--no-imports", "-c", code)

    def measure_command_seconds(self, *arguments: str) -> float:
        """Returns the duration of a management command in seconds, excluding interpreter start-up."""
        return float(self.run_in_django_shell(_TIME_COMMAND_SCRIPT.format(arguments=arguments)).split()[-1])

    def get_or_create_users(self, names: list[str], *, staff: bool = False) -> list[ApiClient]:
        tokens = self.run_in_django_shell(_CREATE_USERS_SCRIPT.format(names=json.dumps(names), staff=staff))
        return [ApiClient(self.port, token) for token in tokens.split()]

    def find_child_process(self, command_substring: str) -> psutil.Process:
        children = psutil.Process(self.process.pid).children()
        return next(child for child in children if command_substring in " ".join([child.name(), *child.cmdline()]))

    def add_background_users(self, messages: Sequence[Message], user_count: int) -> None:
        """Creates `user_count` users with ten messages each."""
        for index, user in enumerate(self.get_or_create_users([f"other{n}" for n in range(user_count)])):
            user.send_messages(messages[10 * index : 10 * index + 10])
            if index % 100 == 99:
                user.wait_for_jobs()
            user.disconnect()


@contextmanager
def run_product(home: Path | None = None, **settings: str) -> Iterator[Product]:
    with TemporaryDirectory(prefix="openclaw-benchmark-") as temporary_directory:
        product = Product(home or Path(temporary_directory), settings)
        try:
            product.start()
            yield product
        finally:
            product.stop()
