"""Computes the ranking signals of candidates. Pure.

An answer rarely repeats its question's terms, but adjacent turns often do, so most signals use a message's neighbours
and session as well as the message.

Each of these adds at most 0.01 on LoCoMo, so it is omitted: a second pass with the first results' vectors, whitened
vectors, vectors for single sentences or words, the novelty of a message's terms, and products of signals.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from memory.index.item_features import Trait
from memory.index.snapshot import Floats, Rows
from memory.retrieval import matching, query_patterns, shortlist
from memory.retrieval.matching import Matches, MatchStatistics
from memory.retrieval.query import Query
from memory.text import speech_acts, tokens

# The weights of a term's score in the message itself, the two previous messages and the two next messages.
_NEIGHBOUR_WEIGHTS = np.array([1, 0.8, 0.6, 0.6, 0.4], np.float32)
_PASSAGE_TOKENS = 60


@dataclass(frozen=True)
class Candidates:
    matches: Matches
    rows: Rows
    vectors: Floats
    signals: dict[str, NDArray[np.floating] | NDArray[np.bool_]]


def _follow_links(links: Rows, rows: Rows) -> Rows:
    return np.where(rows >= 0, links[rows], -1)


def compute_signals(
    matches: Matches, statistics: MatchStatistics, query: Query, allowed: NDArray[np.bool_], *, min_candidates: int = 0
) -> Candidates:
    index, rows = (
        matches.index,
        shortlist.select_candidate_rows(matches, statistics, allowed, min_candidates=min_candidates),
    )
    before, after = index.before[rows], index.after[rows]
    two_before = _follow_links(index.before, before)
    neighbour_rows = np.stack([rows, before, two_before, after, _follow_links(index.after, after)])
    row_exists = neighbour_rows >= 0

    # Each term's score in the candidates and their neighbours. Column 0 is all zeros and represents a missing row.
    columns = np.zeros(len(index) + 1, np.int32)
    columns[neighbour_rows[row_exists]] = np.arange(1, row_exists.sum() + 1)
    occurrence_indexes = np.flatnonzero(columns[matches.row])
    term_scores = np.zeros((max(statistics.term_count, 1), row_exists.sum() + 1), np.float32)
    term_scores[matches.word[occurrence_indexes], columns[matches.row[occurrence_indexes]]] = matches.weight[
        occurrence_indexes
    ]
    neighbour_scores = term_scores.take(columns[neighbour_rows], axis=1)
    keyword = neighbour_scores.sum(axis=0) / statistics.keyword_scale
    keyword_nearby = (neighbour_scores * _NEIGHBOUR_WEIGHTS[:, None]).max(axis=1).sum(axis=0) / statistics.keyword_scale
    meaning = matches.meaning[neighbour_rows[:2]]

    thread = index.thread[rows]
    best_in_thread = np.full(len(index.thread_numbers), -np.inf, np.float32)
    np.maximum.at(best_in_thread, index.thread, matches.meaning)
    thread_mean = np.bincount(index.thread, matches.meaning)[thread] / (index.thread_sizes[0][thread] + 2)

    traits = index.columns["traits"][rows]

    def has_trait(trait: Trait) -> NDArray[np.bool_]:
        return np.asarray(traits & int(trait) > 0)

    # In a long passage, a single "I", "when" or "today" does not indicate the query's intent.
    is_passage = tokens.count_tokens(query.text) > _PASSAGE_TOKENS
    has_self_reference = speech_acts.detect_self_references(query.text)[0] and not (
        statistics.names_speaker or is_passage
    )
    asks_advice = query_patterns.ASKS_ADVICE.search(query.text) is not None and not is_passage
    asks_assistant = query_patterns.ASKS_ASSISTANT.search(query.text) is not None and not statistics.names_speaker
    # A named speaker is treated as a human participant, regardless of the stored role.
    by_assistant = ~has_trait(Trait.BY_USER) & (~has_trait(Trait.NAMED) | has_self_reference)
    is_in_period, period_decay = matching.match_periods(index.columns["at"][rows], statistics)
    mentions_period = matches.mentions_period[rows]
    session_score = matches.thread_keyword[thread] / (matches.thread_keyword.max() + 3)
    follows_question = (index.columns["traits"][before] & int(Trait.ASKS) > 0) & (before >= 0)
    signals = {
        "keyword": keyword[0],
        "keyword_nearby": keyword_nearby,
        "keyword_in_question_before": keyword[1] * follows_question,
        # Queries about the user's own life rarely reuse the terms of the original statement.
        "keyword_in_session": session_score * (not has_self_reference),
        "meaning_for_self": meaning[0] * has_self_reference,
        "meaning": meaning[0],
        "meaning_beyond_doubt": np.maximum(meaning[0] - 2, 0),
        # A short answer is only meaningful with the preceding question.
        "meaning_of_question_before": np.maximum(meaning[1], 0)
        * follows_question
        * (index.columns["tokens"][rows] < 16),
        "meaning_best_in_session": best_in_thread[thread],
        "meaning_of_session": thread_mean,
        "speaker_named": ~has_trait(Trait.BY_USER) if asks_assistant else matches.speaker[rows],
        "in_named_period": is_in_period | mentions_period,
        "just_after_period": period_decay * ~mentions_period,
        "speaks_of_period": mentions_period,
        "tells_when": has_trait(Trait.TELLS_TIME)
        & bool(query_patterns.ASKS_WHEN.search(query.text) and not is_passage),
        "states_preference": has_trait(Trait.PREFERENCE) & asks_advice,
        "by_assistant": by_assistant & (not asks_assistant),
        "asks": (has_trait(Trait.ASKS) * 1.0 + has_trait(Trait.MOSTLY_ASKS)) / 2,
        "only_asks": has_trait(Trait.ONLY_ASKS),
        "of_self": (has_trait(Trait.OF_SELF) * 1.0 + has_trait(Trait.MUCH_OF_SELF)) / 2,
        "statement_for_self": has_trait(Trait.BY_USER)
        & ~has_trait(Trait.ASKS | Trait.ONLY_ASKS)
        & (has_self_reference and not (asks_advice or asks_assistant)),
        "specific": has_trait(Trait.SPECIFIC),
        "opens_session": _follow_links(index.before, _follow_links(index.before, two_before)) < 0,
        "length": np.log(np.clip(index.columns["terms"][rows], 3, 40) / 12),
    }
    if is_passage:
        # Normalised, because the sum over a passage's terms would outweigh every other signal.
        max_keyword_score = signals["keyword_nearby"].max(initial=0) + 0.5
        signals |= {
            name: signals[name] / max_keyword_score
            for name in ("keyword", "keyword_nearby", "keyword_in_question_before")
        }
        disabled_signals = (
            "keyword_in_session",
            "in_named_period",
            "just_after_period",
            "speaks_of_period",
            "specific",
        )
        signals |= dict.fromkeys(disabled_signals, np.zeros(len(rows)))
    # A shared term also increases the cosine, and must not be counted twice at full weight.
    signals["meaning_from_keyword"] = np.clip(meaning[0], 0, 5 * signals["keyword_nearby"])
    return Candidates(matches, rows, index.get_vectors(rows), signals)
