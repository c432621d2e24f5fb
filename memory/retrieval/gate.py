"""Decides whether a message needs earlier conversations, and selects the relevant chunks. Pure.

The best match's score is not sufficient: "what is the capital of Peru" matches a holiday chat better than "what
insurance do I still need" matches the trip that it depends on. The gate therefore also uses the message's phrasing and
its similarity to reference examples. `benchmarks/fit.py` writes the weights.
"""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from memory.retrieval import query_patterns
from memory.retrieval.matching import MatchStatistics
from memory.retrieval.query import Query
from memory.retrieval.ranking import FITTED_WEIGHTS, Hit, RankedCandidates
from memory.text import speech_acts, terms
from memory.text.filler import is_filler

# A chunk that scores this much below the best is about 1,000 times less likely to be relevant.
_SCORE_MARGIN = 7
_MIN_EVIDENCE = 0.6
_KEYWORD_THRESHOLD = 0.8
# The evidence required to unarchive a chunk, and the maximum number of results recorded as used.
_MIN_UNARCHIVE_EVIDENCE, _MAX_USED_CHUNKS = 1.5, 3
# The tokens of a chunk's date and speaker label in a prompt.
_LABEL_TOKENS = 6


def compute_gate_signals(query: Query, ranked: RankedCandidates, statistics: MatchStatistics) -> dict[str, float]:
    has_self_reference, has_possessive = speech_acts.detect_self_references(query.text)
    personal_similarity = 0.0
    if embedding := query.embedding:
        personal, impersonal = (
            embedding.reference.personal @ embedding.vector,
            embedding.reference.impersonal @ embedding.vector,
        )
        deviation = np.concatenate([personal, impersonal]).std() + 1e-6
        top_difference = np.sort(personal)[-3:].mean() - np.sort(impersonal)[-3:].mean()
        personal_similarity = float((top_difference / 2 + personal.mean() - impersonal.mean()) / deviation)
    user_mask = ranked.get_signal("by_assistant") == 0
    # The expected maximum of this many random z-scores, which grows with the entry count.
    expected_max = np.sqrt(2 * np.log(statistics.entry_count + 1))
    return {
        "constant": 1,
        "of_self": has_self_reference,
        "of_own": has_possessive,
        "trigger": bool(
            query_patterns.RECALL_TRIGGER.search(query.text) or query_patterns.ASKS_ASSISTANT.search(query.text)
        ),
        "names_speaker": statistics.names_speaker,
        "names_known": bool(name_terms := terms.extract_name_terms(query.text))
        and name_terms.isdisjoint(statistics.unknown_terms),
        "asks_to_choose": bool(query_patterns.ASKS_TO_CHOOSE.search(query.text)),
        "general": bool(query_patterns.GENERAL_KNOWLEDGE.search(query.text)),
        "resembles_personal": personal_similarity,
        "best_meaning": float(ranked.get_signal("meaning").max(initial=0, where=user_mask) - expected_max)
        if embedding
        else 0,
        "best_keyword": float(ranked.get_signal("keyword").max(initial=0, where=user_mask)),
        "words_known": statistics.known_term_share,
        "chance": float(expected_max) - 3,
    }


def is_open(
    query: Query,
    ranked: RankedCandidates,
    statistics: MatchStatistics,
    weights: Mapping[str, float] = FITTED_WEIGHTS["gate"],
) -> bool:
    if is_filler(query.text):
        return False
    gate_signals = compute_gate_signals(query, ranked, statistics)
    if not gate_signals["general"] and _has_decisive_keyword_match(query, gate_signals, statistics):
        return True
    return sum(weights[name] * value for name, value in gate_signals.items()) > 0


def _has_decisive_keyword_match(query: Query, gate_signals: dict[str, float], statistics: MatchStatistics) -> bool:
    """Returns whether the keyword match alone opens the gate, regardless of the embedding signals."""
    rare_term_count = gate_signals["best_keyword"] * statistics.keyword_scale / statistics.max_idf
    if gate_signals["of_own"] or query.embedding is None:
        return rare_term_count > _KEYWORD_THRESHOLD / 2
    # The query is only an identifier or topic, and one chunk contains nearly all of its terms.
    return statistics.known_term_share > _KEYWORD_THRESHOLD and rare_term_count > _KEYWORD_THRESHOLD * max(
        (statistics.term_count - len(statistics.unknown_terms)) / 1.5, 1
    )


def select_relevant_chunks(query: Query, ranked: RankedCandidates, *, budget: int) -> Iterator[Hit]:
    """Yields the chunks that have at least `_MIN_EVIDENCE` and score within `_SCORE_MARGIN` of the best."""
    mask = ~ranked.is_fact & (ranked.evidence >= _MIN_EVIDENCE)
    min_score = ranked.scores.max(initial=-np.inf, where=mask) - _SCORE_MARGIN
    mask &= ranked.scores >= min_score
    hits = ranked.iter_best_hits(
        mask, duplicate_threshold=query.duplicate_threshold, budget=budget, overhead=_LABEL_TOKENS, prefer_short=True
    )
    return (hit for hit in hits if hit.score >= min_score)


def get_excluded_archive_mask(ranked: RankedCandidates, *, is_open: bool) -> NDArray[np.bool_]:
    """Masks archived chunks, except keyword matches, period matches and, if `is_open`, semantic matches."""
    direct_match_mask = (ranked.get_signal("keyword_nearby") > 0) | (ranked.get_signal("in_named_period") > 0)
    return np.asarray(ranked.archived & ~direct_match_mask & ~(is_open & (ranked.evidence >= _MIN_EVIDENCE)))


def select_used_chunks(hits: Sequence[Hit]) -> list[Hit]:
    """Returns the chunks to record as used. `hits` are the results of a query that opened the gate."""
    chunks = [hit for hit in hits if hit.kind == "chunk"][:_MAX_USED_CHUNKS]
    return [
        hit
        for hit in chunks
        if hit.evidence >= (_MIN_UNARCHIVE_EVIDENCE if hit.archived else _MIN_EVIDENCE)
        and hit.score >= chunks[0].score - _SCORE_MARGIN
    ]
