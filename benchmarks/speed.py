"""Latency, ingest, memory and start-up, each as a ratio within one run."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

import numpy as np
import psutil

from benchmarks import histories, mock_model, peer, product, report
from benchmarks.histories import History, Message
from benchmarks.product import ApiClient, Product, measure_seconds

_MESSAGE_COUNT, _QUESTION_COUNT, _OTHER_USER_COUNT = 10_000, 200, 1000
_PEER_INGEST_SAMPLE_SIZE = 300
# The delay that lets a turn's background jobs finish.
_PAUSE_SECONDS = 0.2
Timer = Callable[[str], float]


def _measure_ingestion(user: ApiClient, messages: list[Message]) -> float:
    return measure_seconds(lambda: (user.send_messages(messages), user.wait_for_jobs()))


def _create_recall_timer(user: ApiClient) -> Timer:
    return lambda question: measure_seconds(partial(user.post, "/recall", query=question))


def _create_idle_recall_timer(user: ApiClient) -> Timer:
    """Pauses after each recall, so that recalls and chats both start on an idle system.

    The trailing space stops the chat from reusing the cached vector of the question.
    """
    return lambda question: (_create_recall_timer(user)(f"{question} "), time.sleep(_PAUSE_SECONDS))[0]


def _create_first_token_timer(user: ApiClient, *, relayed: bool) -> Timer:
    """Continues one conversation: through `/v1`, resending the last 15 turns, if `relayed`, else through `/chat`."""
    history: list[dict[str, str]] = []

    def measure_first_token(question: str) -> float:
        history.append({"role": "user", "content": question + "  " * relayed})
        payload = {"messages": history[-31:]} if relayed else {"session": "chat", "message": question}
        body, started = json.dumps(payload | {"stream": True}).encode(), time.perf_counter()
        events = user.request("POST", "/v1/chat/completions" if relayed else "/api/v1/chat", body, user.headers)
        next(line for line in events if b"Okay" in line and b'"used"' not in line)
        seconds = time.perf_counter() - started
        events.read()
        history.append({"role": "assistant", "content": "Okay."})
        time.sleep(_PAUSE_SECONDS)
        return seconds

    return measure_first_token


def _measure_interleaved(questions: Iterator[str], *timers: Timer, count: int = _QUESTION_COUNT) -> np.ndarray:
    """Each timer's median and 95th percentile, in milliseconds. No question is asked twice of one user."""
    for timer in timers:
        timer("warming up")
    seconds = [[timer(question) for timer in timers] for question in (next(questions) for _ in range(count))]
    return np.percentile(seconds, [50, 95], axis=0).T * 1000


def _measure_pss_megabytes(processes: list[psutil.Process]) -> float:
    total = 0
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            total += process.memory_full_info().pss
    return total / 2**20


def _list_processes(site: Product) -> list[psutil.Process]:
    return [parent := psutil.Process(site.process.pid), *parent.children(recursive=True)]


def _build_report_row(
    measure: str, product_value: float, baseline_value: float, baseline_name: str, *, more_is_better: bool = False
) -> list[object]:
    ratio = (
        baseline_value / product_value
        if baseline_name == "mem0" and not more_is_better
        else product_value / baseline_value
    )
    return [measure, f"{product_value:.1f}", f"{baseline_value:.1f}", baseline_name, f"{ratio:.2f}"]


def run_benchmark(sources: list[History], *, growth: bool) -> dict[str, float]:
    messages, questions, rows = (
        histories.generate_messages(sources, _MESSAGE_COUNT),
        histories.generate_questions(sources),
        [],
    )
    with product.run_product() as site:
        [user] = site.get_or_create_users(["main"])
        rate = _MESSAGE_COUNT / _measure_ingestion(user, messages)
        with peer.run_mem0("ingest") as mem0:
            mem0.add("warm-up", messages[:5])
            sample = messages[:: _MESSAGE_COUNT // _PEER_INGEST_SAMPLE_SIZE]
            rows.append(
                _build_report_row(
                    "Messages a second until searchable",
                    rate,
                    len(sample) / mem0.add("sample", sample),
                    "mem0",
                    more_is_better=True,
                )
            )
        with peer.run_mem0("speed") as mem0:
            peer_user = mem0.get_or_create_user(messages)
            product_latency, peer_latency = _measure_interleaved(
                questions, _create_recall_timer(user), lambda question: mem0.search(peer_user, question)[1]
            )
            rows += [
                _build_report_row(f"Recall {name}, ms", product_latency[n], peer_latency[n], "mem0")
                for n, name in enumerate(["p50", "p95"])
            ]
            rows.append(
                _build_report_row(
                    "Memory (PSS), MB",
                    _measure_pss_megabytes(_list_processes(site)),
                    _measure_pss_megabytes(mem0.list_processes()),
                    "mem0",
                )
            )

        site.stop()
        started = time.perf_counter()
        with peer.run_mem0("speed") as mem0:
            mem0.search(peer_user, next(questions))
            peer_start = time.perf_counter() - started
        user.disconnect()
        start = measure_seconds(lambda: (site.start(), _create_recall_timer(user)(next(questions))))
        rows.append(_build_report_row("Restart to first answer, s", start, peer_start, "mem0"))

        site.stop()
        site.environment |= mock_model.MockModelServer().settings | {"OPENCLAW_MEMORY_MODEL": "none"}
        site.start()
        user.disconnect()
        chats = (_create_first_token_timer(user, relayed=relayed) for relayed in (False, True))
        recall, *first_token_latencies = _measure_interleaved(
            questions, _create_idle_recall_timer(user), *chats, count=100
        )
        for endpoint, latency in zip(["/chat", "/v1"], first_token_latencies, strict=True):
            rows.append(
                _build_report_row(f"Time to the first token by {endpoint}, ms", latency[0], recall[0], "one recall")
            )
        if growth:
            rows += _measure_scaling(site, user, sources, questions)
    report.print_table(["Measure", "OpenClaw Memory", "Against", "", "Ratio"], rows)
    return {"OpenClaw Memory": product_latency[0], "mem0": peer_latency[0]}


def _measure_scaling(
    site: Product, user: ApiClient, sources: list[History], questions: Iterator[str]
) -> list[list[object]]:
    messages = histories.generate_messages(sources, 10 * _MESSAGE_COUNT)
    site.add_background_users(messages, _OTHER_USER_COUNT)
    with product.run_product() as empty_site:
        [only_user] = empty_site.get_or_create_users(["main"])
        _measure_ingestion(only_user, messages[:_MESSAGE_COUNT])
        multi_user_latency, single_user_latency = _measure_interleaved(
            questions, _create_recall_timer(user), _create_recall_timer(only_user)
        )
    [large_user] = site.get_or_create_users(["large"])
    _measure_ingestion(large_user, messages)
    cold_latency = _create_recall_timer(large_user)(next(questions)) * 1000
    small_latency, large_latency = _measure_interleaved(
        questions, _create_recall_timer(user), _create_recall_timer(large_user)
    )
    return [
        _build_report_row(
            "Recall p50 with 1,000 other users, ms", multi_user_latency[0], single_user_latency[0], "alone"
        ),
        _build_report_row("Recall p50 at 100,000 messages, ms", large_latency[0], small_latency[0], "10,000"),
        _build_report_row("First recall at 100,000 after a start, ms", cold_latency, large_latency[0], "later ones"),
    ]
