"""Measures the effect of archiving and merging on recall quality."""

from datetime import UTC, datetime, timedelta

import numpy as np

from benchmarks import product, report, scoring
from benchmarks.histories import History
from benchmarks.product import ApiClient

# Gives every tenth chunk a high use count, so that decay archives the other nine.
_SET_USE_COUNTS_SCRIPT = """
from accounts import models, scope, sql
for user in models.User.objects.all():
    with scope.space_scope(user.private_space_id):
        sql.execute_query("UPDATE memory_chunk SET uses = (mod(hashtext(id::text), 10) = 0)::int * 1000000")
"""


def get_decay_arguments() -> list[str]:
    return ["decay", "--as-of", (datetime.now(UTC) + timedelta(61)).isoformat()]


def _measure_quality(users: list[ApiClient], data: list[History]) -> dict[str, float]:
    recalls_by_dataset: dict[str, list[float]] = {}
    for user, history in zip(users, data, strict=True):
        contents = {message.id: message.content for message in history.messages}
        recalls = [
            scoring.compute_evidence_recall(q, user.recall(q, browsing=True), contents) for q in history.questions
        ]
        recalls_by_dataset.setdefault(history.dataset, []).extend(recalls)
    return {dataset: float(np.mean(recalls)) for dataset, recalls in recalls_by_dataset.items()}


def run_benchmark(data: list[History]) -> None:
    with product.run_product() as site:
        users = site.get_or_create_users([f"user{n}" for n in range(len(data))])
        for user, history in zip(users, data, strict=True):
            user.send_messages(history.messages)
            user.wait_for_jobs()
        stages = [_measure_quality(users, data)]
        site.run_in_django_shell(_SET_USE_COUNTS_SCRIPT)
        for arguments in (get_decay_arguments(), ["merge"]):
            site.run_command("maintain", *arguments)
            stages.append(_measure_quality(users, data))
    header = ["Data", "Before", "Nine tenths archived", "Then merged"]
    report.print_table(header, [[dataset, *(stage[dataset] for stage in stages)] for dataset in stages[0]])
