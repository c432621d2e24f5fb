"""Forgetting by description, and recognising requests to forget. The cases are model-labelled, in `data/`.

Most descriptions share no word with what they describe, which is the hard case.
"""

import json
from pathlib import Path

import numpy as np

from benchmarks import product, report, synthetic_data
from benchmarks.product import ApiClient
from memory.chat import forget_parser


def _evaluate_case(user: ApiClient, case: dict) -> list[bool]:
    """Whether each of a case's sentences is in the preview, and whether anything else is."""
    preview = user.post("/forget", query=case["description"])
    matched_texts = [match["text"] for match in preview["matches"] if match["kind"] == "message"]
    case_sentences = [case["said"], *case["reveals"]]
    false_positives = [
        text
        for text in matched_texts
        if not any(part in sentence for sentence in case_sentences for part in text.split(" … "))
    ]
    return [
        *(any(text in sentence or sentence in text for text in matched_texts) for sentence in case_sentences),
        bool(false_positives),
    ]


def run_benchmark(filler: list[Path]) -> None:
    rows, requests = [], []
    with product.run_product() as site:
        for language, user in zip(
            synthetic_data.LANGUAGES, site.get_or_create_users(list(synthetic_data.LANGUAGES)), strict=True
        ):
            data = json.loads((synthetic_data.DATA_DIRECTORY / f"forget.{language}.json").read_bytes())
            user.send_messages(synthetic_data.build_history(language, filler, fitted=False).messages)
            for index, case in enumerate(data["cases"]):
                (echo, paraphrase), (near, general, unrelated) = case["reveals"], case["bystanders"]
                turns = [("user", f"{case['said']} {near}"), ("assistant", f"{general} {paraphrase} {unrelated}")]
                for session, messages in ((f"told-{index}", turns), (f"later-{index}", [("assistant", echo)])):
                    user.post(
                        "/messages", session=session, messages=[{"role": r, "content": text} for r, text in messages]
                    )
            user.wait_for_jobs()
            rows.append([language, *np.mean([_evaluate_case(user, case) for case in data["cases"]], axis=0)])
            true_positive_rate = np.mean(
                [forget_parser.parse_request(request["text"]) is not None for request in data["requests"]]
            )
            false_positive_rate = np.mean(
                [forget_parser.parse_request(text) is not None for text in data["not_requests"]]
            )
            requests.append([language, true_positive_rate, false_positive_rate])
    report.print_table(["Language", "The statement", "Its echo", "Its paraphrase", "Anything else"], rows)
    report.print_table(["Language", "Requests recognised", "Others taken for one"], requests)
