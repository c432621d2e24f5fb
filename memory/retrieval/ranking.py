"""Scores candidates and orders them. Pure.

A score is a weighted sum of signals, in log odds. `benchmarks/fit.py` writes the weights.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from typing import Any, Literal
from uuid import UUID

import numpy as np
from numpy.typing import NDArray

from memory.index.item_features import Trait
from memory.retrieval.signals import Candidates

MemoryKind = Literal["fact", "chunk"]
FITTED_WEIGHTS = json.loads(files(__package__).joinpath("weights.json").read_bytes())
# Results consume the caller's token budget, so the shorter of two equally relevant results ranks higher.
_LENGTH_PENALTY = 0.4
# The penalty for each near-duplicate that is already selected, and the maximum total penalty.
_DUPLICATE_PENALTY, _MAX_DUPLICATE_PENALTY = 2.5, 7.5
# Breaks ties in favour of the newer entry: 0.001 per year.
_RECENCY_BONUS_PER_SECOND = 1e-3 / (365 * 86_400)
_POOL_SIZE = 240
# After the top results, relevance is improbable, so three short results are worth more than one long one.
_TOP_RESULT_COUNT, _TAIL_LENGTH_PENALTY = 8, 1.2


@dataclass(frozen=True)
class Hit:
    space_id: UUID
    id: UUID
    kind: MemoryKind
    score: float
    tells_time: bool
    evidence: float
    archived: bool
    score_components: Mapping[str, float] = field(default_factory=dict)


class RankedCandidates:
    """The scored candidates of all the searched spaces."""

    def __init__(
        self, spaces: Sequence[Candidates], *, now: float, weights: Mapping[str, float] = FITTED_WEIGHTS["ranking"]
    ) -> None:
        self._spaces = spaces
        self.space = np.repeat(np.arange(len(spaces)), [len(space.rows) for space in spaces])
        self.rows = np.concatenate([space.rows for space in spaces])
        self.signal_names = list(spaces[0].signals)
        self.signals = np.concatenate([np.array(list(s.signals.values()), np.float32) for s in spaces], axis=1)
        self.tokens, self.traits, at = (self._get_column(name) for name in ("tokens", "traits", "at"))
        self.is_fact = self.traits & int(Trait.FACT) > 0
        self.archived = self.traits & int(Trait.ARCHIVED) > 0
        self._weights = np.array([weights.get(name, 0) for name in self.signal_names], np.float32)
        self._fixed_components = {
            "cost": -_LENGTH_PENALTY * np.log(np.maximum(self.tokens, 15) / 15),
            "newer": _RECENCY_BONUS_PER_SECOND * (at - now),
        }
        self.scores = self._weights @ self.signals + sum(self._fixed_components.values())
        # The absolute strength of the match in or near each candidate, independent of its rank.
        self.evidence = np.maximum.reduce(
            [
                self.get_signal("meaning"),
                self.get_signal("meaning_of_question_before") - 1,
                3 * self.get_signal("keyword_nearby"),
                2 * self.get_signal("in_named_period"),
                self.get_signal("speaker_named"),
            ]
        )

    def _get_column(self, name: str) -> NDArray[Any]:
        return np.concatenate([space.matches.index.columns[name][space.rows] for space in self._spaces])

    def get_signal(self, name: str) -> NDArray[np.float32]:
        return np.asarray(self.signals[self.signal_names.index(name)])

    def iter_best_hits(
        self,
        mask: NDArray[np.bool_],
        *,
        duplicate_threshold: float | None,
        budget: float = np.inf,
        overhead: int = 0,
        prefer_short: bool = False,
        explain: bool = False,
    ) -> Iterator[Hit]:
        """Yields hits, best first. Skips a hit whose tokens plus `overhead` exceed the remaining `budget`."""
        pool = np.flatnonzero(mask & (self.tokens <= budget))
        pool = pool[np.argsort(-self.scores[pool])[:_POOL_SIZE]]
        scores, tokens, penalties = self.scores[pool], self.tokens[pool] + overhead, np.zeros(len(pool))
        vectors = np.concatenate([space.vectors for space in self._spaces])[pool] if duplicate_threshold else None
        # A fact is not a duplicate of its source chunk, and vectors of different spaces are not comparable.
        group = self.space[pool] * 2 + self.is_fact[pool]
        # Merged chunks share an id and produce one result.
        ids = np.concatenate([space.matches.index.short_ids[space.rows] for space in self._spaces])[pool]
        for rank in range(len(pool)):
            if prefer_short and rank == _TOP_RESULT_COUNT:
                scores -= _TAIL_LENGTH_PENALTY * np.log(tokens)
            if scores[best_index := (scores - penalties).argmax()] == -np.inf:
                return
            yield self._build_hit(pool[best_index], float(penalties[best_index]), explain)
            budget -= tokens[best_index]
            scores[(ids == ids[best_index]) | (tokens > budget)] = -np.inf
            if vectors is not None:
                is_duplicate = (vectors @ vectors[best_index] > duplicate_threshold) & (group == group[best_index])
                penalties = np.minimum(penalties + _DUPLICATE_PENALTY * is_duplicate, _MAX_DUPLICATE_PENALTY)

    def _build_hit(self, candidate_index: int, duplicate_penalty: float, explain: bool) -> Hit:
        matches, components = self._spaces[int(self.space[candidate_index])].matches, {}
        if explain:
            components = dict(
                zip(self.signal_names, (self._weights * self.signals[:, candidate_index]).tolist(), strict=True)
            )
            components |= {name: float(values[candidate_index]) for name, values in self._fixed_components.items()} | {
                "repeat": -duplicate_penalty
            }
        return Hit(
            space_id=matches.keys.space_id,
            id=UUID(bytes=matches.index.columns["id"][self.rows[candidate_index]].tobytes()),
            kind="fact" if self.is_fact[candidate_index] else "chunk",
            score=float(self.scores[candidate_index]) - duplicate_penalty,
            tells_time=bool(int(self.traits[candidate_index]) & Trait.TELLS_TIME.value),
            evidence=float(self.evidence[candidate_index]),
            archived=bool(self.archived[candidate_index]),
            score_components=components,
        )
