"""Throughput of one installation under continuous load. The clients run on the same machine."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from benchmarks import histories, mock_model, product, report
from benchmarks.histories import History
from benchmarks.product import ApiClient, measure_seconds

_USER_COUNT, _MESSAGES_PER_USER, _DURATION_SECONDS = 8, 1000, 15
_WORKLOADS: dict[str, Callable[[ApiClient, str], object]] = {
    "Recall": lambda user, text: user.post("/recall", query=text),
    "Context": lambda user, text: user.post("/context", session="chat", message=text),
    "Chat turn, stored and indexed": lambda user, text: user.post("/chat", session="chat", message=text),
}


def run_benchmark(data: list[History]) -> None:
    messages, rows = histories.generate_messages(data, _USER_COUNT * _MESSAGES_PER_USER), []
    settings = mock_model.MockModelServer().settings | {
        "OPENCLAW_MEMORY_MODEL": "none",
        "OPENCLAW_RATE_LIMIT": "99999",
    }
    with product.run_product(**settings) as site, ThreadPoolExecutor(_USER_COUNT) as pool:
        users = {
            user: histories.generate_questions(data)
            for user in site.get_or_create_users([f"user{n}" for n in range(_USER_COUNT)])
        }
        for index, user in enumerate(users):
            user.send_messages(messages[index * _MESSAGES_PER_USER : (index + 1) * _MESSAGES_PER_USER])
            user.wait_for_jobs()

        def generate_load(user: ApiClient, name: str, deadline: float) -> list[float]:
            seconds = []
            while time.monotonic() < deadline:
                seconds.append(measure_seconds(lambda: _WORKLOADS[name](user, next(users[user]))))
            user.wait_for_jobs()
            return seconds

        for name in _WORKLOADS:
            started = time.monotonic()
            futures = [pool.submit(generate_load, user, name, started + _DURATION_SECONDS) for user in users]
            seconds = np.concatenate([future.result() for future in futures])
            rate = len(seconds) / (time.monotonic() - started)
            rows.append(
                [name, f"{rate:.0f}", *(f"{1000 * percentile:.0f}" for percentile in np.percentile(seconds, [50, 95]))]
            )
    report.print_table(["Request", "A second", "Median, ms", "95th percentile, ms"], rows)
