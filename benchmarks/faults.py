"""Injects faults one at a time into two web and two worker processes under load. Fails on data loss or a leak."""

import os
import random
import re
import subprocess
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import httpx

from benchmarks import mock_model, product, report
from benchmarks.product import Product

_THINK_TIME_SECONDS, _MAX_ERROR_LATENCY_SECONDS, _RECOVERY_TIMEOUT_SECONDS = 6, 6, 120
_MODEL_FAULTS = ("hangs", "answers 429", "returns rubbish")


class _RequestRecord(NamedTuple):
    at: float
    # 0 when the connection failed.
    status: int
    seconds: float
    from_model: bool


@dataclass
class _SimulatedUser:
    number: int
    clients: list[httpx.Client]
    request_records: list[_RequestRecord]
    acknowledged: list[str] = field(default_factory=list)
    leak_count: int = 0

    def send_request(self, method: str, path: str, **body: Any) -> httpx.Response | None:
        started, response = time.monotonic(), None
        with suppress(httpx.TransportError):
            response = random.choice(self.clients).request(method, path, json=body or None)
            self.leak_count += len(set(re.findall(r"marker(\d+)x", response.text)) - {str(self.number)})
        self.request_records.append(
            _RequestRecord(
                started, response.status_code if response else 0, time.monotonic() - started, path == "/chat"
            )
        )
        return response if response and response.is_success else None

    def generate_load(self, stop: threading.Event, pause: float) -> None:
        """A message that is not acknowledged is sent again, with the same id."""
        while not stop.wait(random.uniform(0, 2 * pause)):
            text = f"I left parcel marker{self.number}x{len(self.acknowledged)} at the door."
            if self.send_request(
                "POST", "/messages", session="s", messages=[{"id": text, "role": "user", "content": text}]
            ):
                self.acknowledged.append(text)
            if random.random() < 0.2:
                self.send_request("POST", "/chat", session="chat", message="hello")
            else:
                self.send_request("POST", "/recall", query="Where did I leave the parcel?")

    def get(self, path: str) -> Any:
        return self.clients[0].get(path, params={"limit": 1000} if path != "/me" else {}).raise_for_status().json()

    def count_lost_or_duplicated(self) -> int:
        deadline = time.monotonic() + _RECOVERY_TIMEOUT_SECONDS
        while self.get("/me")["pending_jobs"]:
            assert time.monotonic() < deadline, self.get("/jobs")
            time.sleep(0.5)
        if not self.acknowledged:
            return 0
        stored = Counter(message["content"] for message in self.get("/sessions/s/messages")["results"])
        indexed = Counter(chunk["text"] for chunk in self.get("/chunks")["results"])
        missing_vector_count = self.get("/me")["awaiting_vectors"]
        return missing_vector_count + sum(
            (stored[text], indexed[text]) != (1, 1) for text in {*self.acknowledged, *stored}
        )


@contextmanager
def _mount_small_tmpfs(directory: Path) -> Iterator[bool]:
    """Yields whether the mount succeeded. It requires root; without it, the full-disk fault is skipped."""
    directory.mkdir()
    mounted = not subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=600m,mode=700", "faults", directory], check=False
    ).returncode
    try:
        yield mounted
    finally:
        if mounted:
            subprocess.run(["umount", "--lazy", directory], check=True)


def _create_fault_injectors(
    site: Product, model: mock_model.MockModelServer, disk: Path | None, seconds: float
) -> dict[str, Callable[[], None]]:
    def fill_disk() -> None:
        assert disk
        with (disk / "ballast").open("wb") as file, suppress(OSError):
            for start in count(0, 2**16):
                os.posix_fallocate(file.fileno(), start, 2**16)
        time.sleep(seconds)
        (disk / "ballast").unlink()

    def inject_model_fault(fault: str) -> None:
        model.fault = fault
        time.sleep(seconds)
        model.fault = None

    process_patterns = {
        "a worker": "worker index",
        "a web process": "manage.py web",
        "the broker": "valkey",
        "Postgres": "postgres",
    }
    faults = {name: lambda text=text: site.find_child_process(text).kill() for name, text in process_patterns.items()}
    faults |= {"full disk": fill_disk} if disk else {}
    return faults | {f"the model {fault}": lambda fault=fault: inject_model_fault(fault) for fault in _MODEL_FAULTS}


def _wait_until_ready(ports: list[int]) -> None:
    deadline = time.monotonic() + _RECOVERY_TIMEOUT_SECONDS
    for port in ports:
        while not product.is_ready(port):
            assert time.monotonic() < deadline, f"Port {port} was not ready within {_RECOVERY_TIMEOUT_SECONDS} seconds."
            time.sleep(0.1)


def _check_errors_and_build_row(name: str, records: list[_RequestRecord], started: float) -> list[object]:
    errors = [record for record in records if not 200 <= record.status < 300]
    for error in errors:
        expected = {503, 502} if error.from_model else {503}
        assert error.status in expected | ({0} if name == "a web process" else set()), (name, error)
    slowest = max((error.seconds for error in errors), default=0)
    assert slowest < _MAX_ERROR_LATENCY_SECONDS, (name, slowest)
    statuses = ", ".join(
        f"{error_count} × {status or 'refused'}"
        for status, error_count in sorted(Counter(e.status for e in errors).items())
    )
    last_error_seconds = max((error.at + error.seconds - started for error in errors), default=0)
    return [name, len(records), statuses or "none", f"{slowest:.1f}", f"{last_error_seconds:.1f}"]


def run_benchmark(*, users: int, seconds: float, only: list[str] | None = None) -> None:
    model, records, stop, rows = mock_model.MockModelServer(), list[_RequestRecord](), threading.Event(), []
    with ExitStack() as stack:
        home = Path(stack.enter_context(TemporaryDirectory(prefix="openclaw-faults-")))
        disk = home / "data" if not only and stack.enter_context(_mount_small_tmpfs(home / "data")) else None
        site = stack.enter_context(product.run_product(home, **model.settings, OPENCLAW_LLM_TIMEOUT="3"))
        ports = [site.port, product.find_free_port()]
        stack.enter_context(site.run_extra_process("web", OPENCLAW_PORT=str(ports[1])))
        _wait_until_ready(ports)
        simulated_users = []
        for number, user in enumerate(site.get_or_create_users([f"user{n}" for n in range(users)])):
            # Without keep-alive connections, only requests in flight fail when a process is killed.
            options = {
                "headers": user.headers,
                "timeout": 30,
                "verify": False,
                "limits": httpx.Limits(max_keepalive_connections=0),
            }
            simulated_users.append(
                _SimulatedUser(
                    number,
                    [httpx.Client(base_url=f"http://127.0.0.1:{port}/api/v1", **options) for port in ports],
                    records,
                )
            )
        pause = _THINK_TIME_SECONDS * users / 200
        threads = [
            threading.Thread(target=simulated_user.generate_load, args=(stop, pause))
            for simulated_user in simulated_users
        ]
        stack.callback(stop.set)
        for thread in threads:
            thread.start()
        periods = []
        for name, fault in ({"nothing": lambda: None} | _create_fault_injectors(site, model, disk, seconds)).items():
            if not only or name in only:
                periods.append((name, time.monotonic()))
                fault()
                time.sleep(seconds)
                _wait_until_ready(ports)
                time.sleep(seconds)
        stop.set()
        for thread in threads:
            thread.join()
        for (name, start), (_, end) in zip(periods, [*periods[1:], ("", time.monotonic())], strict=True):
            rows.append(
                _check_errors_and_build_row(
                    name, [record for record in records if start <= record.at + record.seconds < end], start
                )
            )
        lost_or_duplicated_count = sum(simulated_user.count_lost_or_duplicated() for simulated_user in simulated_users)
    report.print_table(["What failed", "Requests", "Errors", "Slowest error, s", "Last error after, s"], rows)
    totals = [
        sum(len(simulated_user.acknowledged) for simulated_user in simulated_users),
        lost_or_duplicated_count,
        sum(simulated_user.leak_count for simulated_user in simulated_users),
    ]
    report.print_table(["Messages acknowledged", "Lost or doubled", "Seen by another user"], [totals])
    assert totals[0] and totals[1:] == [0, 0]
