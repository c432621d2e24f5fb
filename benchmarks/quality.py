"""Quality by data set and category: the product over HTTP, mem0 and the plain baselines."""

from collections import defaultdict

import numpy as np

from benchmarks import baselines, peer, product, report, scoring
from benchmarks.histories import History
from benchmarks.offline import OfflineIndex

PRODUCT_NAME, PEER_NAME = "OpenClaw Memory", "mem0"


def run_benchmark(histories: list[History]) -> dict[str, dict[str, float]]:
    """Every method gets 10 results, which is the product's default, and then as many as fit."""
    recalls: dict[tuple[str, str], dict[str, list[tuple[float, float]]]] = defaultdict(lambda: defaultdict(list))
    with product.run_product() as site, peer.run_mem0("quality") as mem0:
        for history, user in zip(
            histories, site.get_or_create_users([f"user{n}" for n in range(len(histories))]), strict=True
        ):
            user.send_messages(history.messages)
            user.wait_for_jobs()
            store, peer_user = OfflineIndex(history), mem0.get_or_create_user(history.messages)
            for question in history.questions:
                results_by_method = {PRODUCT_NAME: user.recall(question, limit=50)}
                results_by_method[PEER_NAME] = [
                    (store.contents[m], [m]) for m in mem0.search(peer_user, question.text, 50)[0]
                ]
                results_by_method |= zip(
                    baselines.BASELINE_NAMES, baselines.search_with_baselines(store, question), strict=True
                )
                for method, results in results_by_method.items():
                    recall_pair = tuple(
                        scoring.compute_evidence_recall(question, subset, store.contents)
                        for subset in (results[:10], results)
                    )
                    recalls[history.dataset, ""][method].append(recall_pair)
                    recalls[history.dataset, question.category][method].append(recall_pair)

    def format_cell(pairs: list[tuple[float, float]]) -> str:
        return "{:.2f} ({:.2f})".format(*np.mean(pairs, axis=0))

    methods = [PRODUCT_NAME, PEER_NAME, *baselines.BASELINE_NAMES]
    report.print_table(
        ["Data", "Questions", *methods],
        [
            [" ".join(group), len(by_method[PRODUCT_NAME]), *(format_cell(by_method[method]) for method in methods)]
            for group, by_method in sorted(recalls.items())
        ],
    )
    return {
        dataset: {method: float(np.mean(pairs, axis=0).max()) for method, pairs in by_method.items()}
        for (dataset, category), by_method in recalls.items()
        if not category
    }
