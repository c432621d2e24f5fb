"""Times every operation at each data size. Interactive ones are compared with a recall at 10,000 messages."""

import re
import sys
from contextlib import ExitStack
from dataclasses import replace
from itertools import cycle
from statistics import median

from benchmarks import batches, histories, interactive, mock_model, product, report
from benchmarks.histories import History, Message
from benchmarks.interactive import InteractiveClient
from benchmarks.product import Product, measure_seconds

_MESSAGE_COUNTS, _FACT_COUNT, _TURN_COUNT, _OTHER_USER_COUNT = (10_000, 100_000), 5000, 1000, 1000
_REPEAT_COUNT = 7


def _populate_multi_user_site(site: Product, messages: list[Message]) -> None:
    site.add_background_users(messages, _OTHER_USER_COUNT)
    small_user, fact_user, long_session_user = site.get_or_create_users(["small", "knowing", "talker"], staff=True)
    small_user.send_messages(messages[:100])
    fact_user.send_messages(messages[:100])
    for index, message in enumerate(messages[:_FACT_COUNT]):
        fact_user.post("/facts", subject=f"friend {index % 250}", predicate=f"n_{index}", object=message.content[:80])
    roles = cycle(["user", "assistant"])
    long_session_user.send_messages(
        [replace(m, session="long", role=next(roles), name=None) for m in messages[: 2 * _TURN_COUNT]]
    )
    for user in (small_user, fact_user, long_session_user):
        user.wait_for_jobs()


def _create_clients(
    data: list[History], multi_user_site: Product, sites: list[Product], session: str
) -> dict[str, InteractiveClient]:
    """Returns a client for each scenario. The first and the last two share a site with 1,000 other users."""
    scenarios = {
        "100": (multi_user_site, "small", session),
        **{f"{size:,}": (site, "main", session) for size, site in zip(_MESSAGE_COUNTS, sites, strict=True)},
        f"{_FACT_COUNT:,} facts": (multi_user_site, "knowing", session),
        f"{_TURN_COUNT:,} turns": (multi_user_site, "talker", "long"),
    }
    return {
        title: InteractiveClient(site, name, histories.generate_questions(data), session_name)
        for title, (site, name, session_name) in scenarios.items()
    }


def _measure_interactive_operations(clients: dict[str, InteractiveClient], name_pattern: str = "") -> None:
    operations_by_scenario = {title: interactive.build_operations(client) for title, client in clients.items()}

    def measure_milliseconds(title: str, name: str) -> float:
        action = operations_by_scenario[title][name]()
        clients[title].api.wait_for_jobs()
        seconds = measure_seconds(action)
        clients[title].api.wait_for_jobs()
        return seconds * 1000

    rows, recalls = [], []
    for name in [name for name in operations_by_scenario["100"] if re.search(name_pattern, name)]:
        samples = [
            [measure_milliseconds(title, name) for title in operations_by_scenario] for _ in range(_REPEAT_COUNT)
        ]
        rows.append([name, *map(median, zip(*samples, strict=True))])
        print(*rows[-1], file=sys.stderr)
        recalls += [measure_milliseconds(f"{_MESSAGE_COUNTS[0]:,}", "REST recall") for _ in range(_REPEAT_COUNT)]
    median_recall_ms = median(recalls)
    rows = [[name, *(f"{ms:.0f}" for ms in times), f"{max(times) / median_recall_ms:.1f}"] for name, *times in rows]
    report.print_table(["Median, ms", *operations_by_scenario, f"Worst, in recalls of {median_recall_ms:.1f} ms"], rows)


def run_benchmark(data: list[History]) -> None:
    messages, settings = (
        histories.generate_messages(data, _MESSAGE_COUNTS[-1]),
        mock_model.MockModelServer().settings,
    )
    with ExitStack() as stack:
        multi_user_site, *sites = (
            stack.enter_context(
                product.run_product(**settings, OPENCLAW_MEMORY_MODEL="none", OPENCLAW_RATE_LIMIT="99999")
            )
            for _ in range(3)
        )
        _populate_multi_user_site(multi_user_site, messages)
        results = [
            batches.measure_import(site, messages[:size]) for site, size in zip(sites, _MESSAGE_COUNTS, strict=True)
        ]
        _measure_interactive_operations(_create_clients(data, multi_user_site, sites, messages[0].session))
        for result, site, size in zip(results, sites, _MESSAGE_COUNTS, strict=True):
            result |= batches.measure_batch_operations(site, messages[:size])
    small, large = results
    rows = [[name, f"{small[name]:.1f}", f"{large[name]:.1f}", f"{large[name] / small[name]:.1f}"] for name in small]
    report.print_table(["Batch", *(f"{size:,}" for size in _MESSAGE_COUNTS), "Ratio"], rows)
