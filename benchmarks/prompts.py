"""Checks the prompt with no model set: it should include planted details, and no chunks for small talk."""

from pathlib import Path

import numpy as np

from benchmarks import product, report, scoring, synthetic_data
from benchmarks.histories import History, Question
from benchmarks.product import ApiClient
from benchmarks.scoring import Result
from memory.text import tokens
from memory.text.scripts import is_chinese


def _get_prompt_memories_and_token_count(user: ApiClient, message: str, at: str) -> tuple[list[dict], int]:
    context = user.post("/context", session="new", message=message, at=at)
    return context["used"], tokens.count_tokens(context["messages"][0]["content"].partition("\n")[2])


def _get_prompt_chunks(user: ApiClient, message: str, at: str) -> list[Result]:
    used = [
        memory for memory in _get_prompt_memories_and_token_count(user, message, at)[0] if memory["kind"] == "chunk"
    ]
    return [(memory["text"], [source["message"] for source in memory["sources"]]) for memory in used]


def _measure_retention(user: ApiClient, history: History) -> list[object]:
    def has_evidence(question: Question, used: list[dict]) -> bool:
        return any(source["message"] in question.evidence for memory in used for source in memory["sources"])

    prompts = [
        (question, *_get_prompt_memories_and_token_count(user, question.text, question.at))
        for question in history.questions
    ]
    included_count = sum(has_evidence(question, used) for question, used, _ in prompts)
    has_no_chunks = [
        not _get_prompt_chunks(user, text, history.questions[0].at) for text in synthetic_data.load_near_misses(history)
    ]
    max_token_count = max(size for _, _, size in prompts)
    return [
        history.id,
        f"{included_count} of {len(prompts)}",
        max_token_count,
        f"{sum(has_no_chunks)} of {len(has_no_chunks)}" if has_no_chunks else "",
    ]


def run_benchmark(histories: list[History], filler: list[Path]) -> None:
    synthetic_histories = synthetic_data.build_all_histories(filler, fitted=False)
    combined_histories = [*synthetic_histories, *histories]
    with product.run_product() as site:
        users = site.get_or_create_users([f"user{n}" for n in range(len(combined_histories))])
        for user, history in zip(users, combined_histories, strict=True):
            user.send_messages(history.messages)
            user.wait_for_jobs()
        report.print_table(
            ["History", "Details in the prompt", "Largest block", "Near misses that draw no chunk"],
            map(_measure_retention, users, synthetic_histories, strict=False),
        )

        metrics: dict[str, tuple[list[bool], list[tuple[float, float]]]] = {}
        for user, history in zip(users, combined_histories, strict=True):
            has_no_chunks, recalls = metrics.setdefault(history.dataset, ([], []))
            language = "zh" if is_chinese(history.messages[0].content) else "en"
            at, contents = history.questions[0].at, {message.id: message.content for message in history.messages}
            has_no_chunks += [
                not _get_prompt_chunks(user, text, at)
                for text in synthetic_data.load_memory_independent_messages(language, fitted=False)
            ]
            for question in history.questions:
                result_lists = user.recall(question), _get_prompt_chunks(user, question.text, question.at)[:10]
                recalls.append(
                    tuple(scoring.compute_evidence_recall(question, results, contents) for results in result_lists)
                )
    report.print_table(
        ["Histories", "Small talk that draws no chunk", "Quality of `/recall`", "Quality of `/context`"],
        [
            [dataset, np.mean(has_no_chunks), *np.mean(recalls, axis=0)]
            for dataset, (has_no_chunks, recalls) in metrics.items()
        ],
    )
