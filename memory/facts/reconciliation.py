"""Pure computation of facts and their versions from all claims in one slot.

The result depends on the claims' timestamps and never on their arrival order. A late message, an edit and the
erasure of a source are therefore all handled by recomputation.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from uuid import UUID

from memory.facts.claims import Claim, normalize_value

_MAX_CONFIDENCE = 0.99


@dataclass
class VersionSpan:
    """One version of a fact: a value and its validity interval."""

    wording: Claim
    confidence: float
    valid_from: datetime
    valid_to: datetime | None
    supported_by: list[UUID]
    retracted_by: list[UUID] = field(default_factory=list)
    is_current: bool = True

    def close_interval(self, at: datetime) -> None:
        self.is_current = False
        self.valid_to = max(self.valid_from, min(at, self.valid_to or at))

    def add_supporting_claim(self, claim_id: UUID, claim: Claim) -> None:
        self.supported_by.append(claim_id)
        combined_confidence = 1 - (1 - self.confidence) * (1 - claim.confidence)
        self.confidence = max(self.confidence, claim.confidence, min(combined_confidence, _MAX_CONFIDENCE))
        if claim.by_hand:
            self.wording = claim


History = list[VersionSpan]


def reconcile_claims(claims: Mapping[UUID, Claim]) -> list[History]:
    """Returns each fact's versions, oldest first. Only the last version can be current."""
    histories: list[History] = []
    current_by_value: dict[str, list[History]] = {}
    latest_by_value: dict[str, History] = {}

    for claim_id, claim in sorted(claims.items(), key=lambda item: (*_get_sort_key(item[1]), item[0])):
        same_value = current_by_value.get(claim.value, [])
        if claim.retracts:
            for history in [h for h in same_value if h[-1].wording.predicate == claim.predicate]:
                history[-1].close_interval(claim.at)
                history[-1].retracted_by.append(claim_id)
                same_value.remove(history)
            continue

        repeated = next(
            (h for h in same_value if claim.corrects is None and _has_same_predicate_and_period(h[-1].wording, claim)),
            None,
        )
        superseded = [h for h in _find_superseded_histories(claim, current_by_value) if h is not repeated]
        for history in superseded:
            history[-1].close_interval(claim.at)
            current_by_value[history[-1].wording.value].remove(history)
            if not current_by_value[history[-1].wording.value]:
                del current_by_value[history[-1].wording.value]
        if repeated:
            repeated[-1].add_supporting_claim(claim_id, claim)
            continue

        history = _find_history_to_extend(claim, superseded, latest_by_value, histories)
        if not history:
            histories.append(history)
        valid_from = min(claim.since or claim.at, claim.at)
        history.append(
            VersionSpan(claim, claim.confidence, valid_from, claim.until and max(claim.until, valid_from), [claim_id])
        )
        current_by_value.setdefault(claim.value, []).append(history)
        latest_by_value[claim.value] = history
    return histories


def _get_sort_key(claim: Claim) -> tuple[datetime, bool, int]:
    return claim.at, claim.by_hand, claim.place


def _has_same_predicate_and_period(first: Claim, second: Claim) -> bool:
    return (first.predicate, first.since, first.until) == (second.predicate, second.since, second.until)


def _find_superseded_histories(claim: Claim, current_by_value: dict[str, list[History]]) -> list[History]:
    if claim.is_exclusive:
        return [history for same_value in current_by_value.values() for history in same_value]
    # The same object with the opposite predicate, or with another date if the speaker rescheduled it.
    superseded = [
        history
        for history in current_by_value.get(claim.value, [])
        if history[-1].wording.predicate != claim.predicate
        or claim.replaces
        or _has_same_predicate_and_period(history[-1].wording, claim)
    ]
    if claim.corrects is not None and normalize_value(claim.corrects) != claim.value:
        superseded += [
            h for h in current_by_value.get(normalize_value(claim.corrects), []) if h[-1].wording.since == claim.since
        ]
    return superseded


def _find_history_to_extend(
    claim: Claim, superseded: list[History], latest_by_value: dict[str, History], histories: list[History]
) -> History:
    """Returns the history of which `claim` is the next version, or an empty history for a new fact."""
    if claim.kind.is_single_valued and histories:
        return histories[0]
    corrected = latest_by_value.get(normalize_value(claim.corrects)) if claim.corrects is not None else None
    for history in (corrected, *superseded[::-1], latest_by_value.get(claim.value)):
        if history and not history[-1].is_current:
            return history
    return []
