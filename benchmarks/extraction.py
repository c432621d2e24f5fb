"""Precision and recall of fact extraction on model-labelled messages, half of which hold no fact.

The rules were written without access to these messages. This calls the product's extraction directly. With
OPENCLAW_LLM_URL and OPENCLAW_LLM_MODEL set, it also evaluates that model: alone, and together with the rules.
"""

import json
from dataclasses import dataclass
from datetime import UTC, datetime
from uuid import uuid4
from zoneinfo import ZoneInfo

from django.conf import settings

from benchmarks import report, synthetic_data
from memory.extraction import by_model, by_rules
from memory.facts import claims, predicates
from memory.facts.claims import Claim
from memory.messages.message_loader import DecryptedMessage
from memory.models import Role
from memory.providers import chat_model
from memory.providers.connection import BadResponse
from memory.text import tokens

_TIMEZONE = ZoneInfo("UTC")


@dataclass(frozen=True)
class LabelledMessage:
    message: DecryptedMessage
    labels: list[dict[str, str]]


def load_cases(language: str) -> list[LabelledMessage]:
    lines = (synthetic_data.DATA_DIRECTORY / f"facts.{language}.jsonl").read_text(encoding="utf-8").splitlines()
    now = datetime.now(UTC)
    return [
        LabelledMessage(
            DecryptedMessage(
                uuid4(), uuid4(), 0, Role.USER, None, line["text"], tokens.count_tokens(line["text"]), now, 0, None
            ),
            line["facts"],
        )
        for line in map(json.loads, lines)
    ]


def is_label_match(claim: Claim, label: dict[str, str]) -> bool:
    """Whether subject and predicate are equal and one object contains the other.

    Labels do not distinguish elder from younger siblings.
    """
    wording = claims.build_wording(label["subject"], label["predicate"], label["object"])
    expected = Claim(**dict(wording), at=claim.at, confidence=1)
    is_custom_predicate = (
        expected.predicate == "other" and predicates.resolve_predicate(claim.predicate).is_single_valued is None
    )
    same_predicate = (
        is_custom_predicate or claim.predicate.removeprefix("elder_").removeprefix("younger_") == expected.predicate
    )
    return (
        claim.slot[0] == expected.slot[0]
        and same_predicate
        and (claim.value in expected.value or expected.value in claim.value)
    )


def _build_report_row(name: str, results: list[tuple[LabelledMessage, list[Claim]]]) -> list[object]:
    asserted = [(case, [claim for claim in extracted if not claim.retracts]) for case, extracted in results]
    correct = [
        any(is_label_match(claim, label) for label in case.labels)
        for case, extracted in asserted
        for claim in extracted
    ]
    recalled = [
        any(is_label_match(claim, label) for claim in extracted)
        for case, extracted in asserted
        for label in case.labels
    ]
    return [
        name,
        len(results),
        len(correct),
        sum(correct) / len(correct) if correct else "-",
        sum(recalled) / len(recalled),
    ]


def run_benchmark(*, messages_for_model: int) -> None:
    rows = []
    for language in synthetic_data.LANGUAGES:
        held_out = load_cases(language)
        rows.append(
            _build_report_row(
                f"Rules, {language}", [(case, by_rules.propose(case.message, _TIMEZONE)) for case in held_out]
            )
        )
        # Without `LLM_URL`, the model's address would be read from a database, and this benchmark starts none.
        if not (settings.LLM_URL and chat_model.is_memory_model_enabled()):
            continue
        model_results, combined_results, failure_count = [], [], 0
        for case in held_out[:messages_for_model]:
            try:
                proposed = by_model.request_grounded_claims([case.message], _TIMEZONE)
            except BadResponse:
                proposed, failure_count = [], failure_count + 1
            model_results.append((case, [claim for _, claim in proposed]))
            added = [claim for _, claim in by_model.drop_rule_duplicates(proposed, _TIMEZONE)]
            combined_results.append((case, by_rules.propose(case.message, _TIMEZONE) + added))
        rows += [
            _build_report_row(f"Model, {language} ({failure_count} unreadable)", model_results),
            _build_report_row(f"Both, {language}", combined_results),
        ]
    report.print_table(["Extractor", "Messages", "Facts taken", "Precision", "Recall"], rows)
