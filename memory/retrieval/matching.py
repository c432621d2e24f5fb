"""Matches every entry of a user's spaces against a query by keyword, embedding, speaker and time. Pure.

Inverse document frequency (IDF) is computed over all the spaces and shrunk toward a prior, so scores are comparable
between spaces.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from functools import partial

import numpy as np
from numpy.typing import NDArray

from accounts.keys import SpaceKeys
from memory.index import item_features
from memory.index.snapshot import Floats, Rows, Snapshot
from memory.retrieval import similarity
from memory.retrieval.query import Query
from memory.text import terms
from memory.text.scripts import is_chinese

# IDF is computed as if there were this many additional entries, and sessions, without any query term.
_PRIOR_ENTRIES, _PRIOR_THREADS = 30, 3
# A term in more than this fraction of a large index is uninformative and the most expensive to score.
_MAX_DOCUMENT_FREQUENCY = 0.2
_SECONDS_PER_DAY = 86_400
_MAX_ARCHIVE_CANDIDATES = 1000


@dataclass(frozen=True)
class Matches:
    """One space's matches. Arrays named for a signal have a value for each row."""

    keys: SpaceKeys
    index: Snapshot
    # For each occurrence of a query term: the term's index, the row, and the BM25 score.
    word: Rows
    row: Rows
    weight: Floats
    # The BM25 score of each thread.
    thread_keyword: Floats
    speaker: NDArray[np.bool_]
    mentions_period: NDArray[np.bool_]
    # The z-score of each row's similarity to the query; 0 for a row without a vector.
    meaning: Floats
    # The archived rows that no keyword or period matched, or None if no row is skipped.
    skipped_mask: NDArray[np.bool_] | None


@dataclass(frozen=True)
class MatchStatistics:
    """Query and index statistics that normalise the matches."""

    term_count: int
    # The score of a term that occurs once, and of a typical good match for this query.
    max_idf: float
    keyword_scale: float
    # The IDF-weighted fraction of the query's terms that occur in the index.
    known_term_share: float
    unknown_terms: set[str]
    entry_count: int
    names_speaker: bool
    # The query's periods, as Unix timestamps.
    time_ranges: list[tuple[float, float]]


def _compute_idf(document_frequency: NDArray[np.number] | int, document_count: float) -> NDArray[np.float64]:
    return np.asarray(np.log1p((document_count - document_frequency + 0.5) / (document_frequency + 0.5)))


def _saturate_term_frequency(
    counts: NDArray[np.number], relative_length: NDArray[np.number], b: float
) -> NDArray[np.float64]:
    return np.asarray(counts * 2.2 / (counts + 1.2 * (1 - b + b * relative_length)))


def match_query(spaces: Sequence[tuple[SpaceKeys, Snapshot]], query: Query) -> tuple[list[Matches], MatchStatistics]:
    term_count = len(query.terms)
    period_terms = [
        term for period in query.periods for term in item_features.get_period_terms(period.first, period.last)
    ]
    lookup_terms = [*query.terms, *map(item_features.format_speaker_term, query.terms), *period_terms]
    occurrences = [index.find_term_occurrences(keys.hash_terms(lookup_terms)) for keys, index in spaces]
    document_frequency = np.sum([np.bincount(term, minlength=len(lookup_terms)) for term, _, _ in occurrences], axis=0)
    entry_count = sum(len(index) for _, index in spaces)
    total_terms = max(sum(index.thread_sizes[1].sum() for _, index in spaces), 1)

    # A speaker's name in a query selects the speaker. In message text it is usually another person's greeting.
    is_name = document_frequency[term_count : 2 * term_count] > 0
    is_counted = (
        ~is_name & (document_frequency[:term_count] <= max(_MAX_DOCUMENT_FREQUENCY * entry_count, 1000))
        if not is_name.all()
        else is_name
    )
    idf = (
        _compute_idf(np.minimum(document_frequency[:term_count], entry_count), entry_count + _PRIOR_ENTRIES)
        * is_counted
    )
    max_idf = float(_compute_idf(1, entry_count + _PRIOR_ENTRIES))
    matched_idf = float(idf[document_frequency[:term_count] > 0].sum())
    keyword_scale = float(np.sqrt(max(matched_idf, max_idf) * max_idf))
    is_scored = np.concatenate([is_counted, np.zeros(len(lookup_terms) - term_count, bool)])

    keyword_occurrences = [
        (term[is_scored[term]], row[is_scored[term]], frequency[is_scored[term]])
        for term, row, frequency in occurrences
    ]
    thread_scores = _score_threads_bm25(
        [index for _, index in spaces], keyword_occurrences, term_count=term_count, total_terms=total_terms
    )

    def get_start_timestamp(day: date) -> float:
        return datetime.combine(day, time(), query.at.tzinfo).timestamp()

    time_ranges = [
        (get_start_timestamp(period.first), get_start_timestamp(period.last + timedelta(1))) for period in query.periods
    ]
    match_factories, archive_candidates = [], []
    for (keys, index), (term, row, _), (word, word_row, frequency), thread_keyword in zip(
        spaces, occurrences, keyword_occurrences, thread_scores, strict=True
    ):
        speaker, mentions_period = np.zeros(len(index), bool), np.zeros(len(index), bool)
        speaker[row[(term >= term_count) & (term < 2 * term_count)]] = True
        mentions_period[row[term >= 2 * term_count]] = True
        weight = idf[word] * _saturate_term_frequency(
            frequency, index.columns["terms"][word_row] * entry_count / total_terms, 0.5
        )
        match_factories.append(
            partial(
                Matches,
                keys,
                index,
                word,
                word_row,
                weight.astype(np.float32),
                thread_keyword,
                speaker,
                mentions_period,
            )
        )
        archive_candidates.append(_find_archive_candidates(index, word_row, weight, mentions_period, time_ranges))
    # Bigrams that span two Chinese words rarely match, even for a known topic, so they are excluded.
    chinese_words = terms.extract_chinese_words(query.text)
    word_idf = idf * [term in chinese_words or not is_chinese(term) for term in query.terms]
    known_term_share = float(word_idf[document_frequency[:term_count] > 0].sum() / (word_idf.sum() or 1))
    unknown_terms = {
        term for term, row_count in zip(query.terms, document_frequency.tolist(), strict=False) if not row_count
    }
    # Computed last, because the query embedding may still be pending.
    matches = [
        factory(*similarities)
        for factory, similarities in zip(
            match_factories, similarity.compute_similarities(spaces, query, archive_candidates), strict=True
        )
    ]
    return matches, MatchStatistics(
        term_count,
        max_idf,
        keyword_scale,
        known_term_share,
        unknown_terms,
        entry_count,
        bool(is_name.any()),
        time_ranges,
    )


def _score_threads_bm25(
    indexes: list[Snapshot], occurrences: list[tuple[Rows, Rows, Rows]], *, term_count: int, total_terms: float
) -> list[Floats]:
    """BM25 with each whole thread as one document."""
    thread_count, thread_occurrences = sum(len(index.thread_numbers) for index in indexes), []
    for index, (word, row, frequency) in zip(indexes, occurrences, strict=True):
        size = len(index.thread_numbers)
        pairs, pair = np.unique(word * size + index.thread[row], return_inverse=True)
        thread_occurrences.append((pairs // size, pairs % size, np.bincount(pair, frequency)))
    idf = _compute_idf(
        sum(np.bincount(word, minlength=term_count) for word, _, _ in thread_occurrences), thread_count + _PRIOR_THREADS
    )
    scores = []
    for index, (word, thread, thread_frequency) in zip(indexes, thread_occurrences, strict=True):
        lengths = index.thread_sizes[1]
        weights = idf[word] * _saturate_term_frequency(
            thread_frequency, lengths[thread] * thread_count / total_terms, 0.75
        )
        scores.append(np.bincount(thread, weights, len(lengths)).astype(np.float32))
    return scores


def _find_archive_candidates(
    index: Snapshot,
    rows: Rows,
    weights: NDArray[np.floating],
    mentions_period: NDArray[np.bool_],
    time_ranges: list[tuple[float, float]],
) -> Rows:
    """Returns the archived rows that match a keyword or a query period, or are adjacent to a row that does."""
    if index.archived is None:
        return np.empty(0, np.intp)
    scores = np.bincount(rows, weights, len(index)) + mentions_period
    for start, end in time_ranges:
        scores += (index.columns["at"] >= start) & (index.columns["at"] < end)
    candidate_rows = np.flatnonzero(scores)
    candidate_rows = candidate_rows[np.argsort(-scores[candidate_rows])[:_MAX_ARCHIVE_CANDIDATES]]
    candidate_rows = np.unique(
        np.concatenate([candidate_rows, index.before[candidate_rows], index.after[candidate_rows]])
    )
    return np.asarray(candidate_rows[(candidate_rows >= 0) & index.archived[candidate_rows]])


def match_periods(
    timestamps: NDArray[np.floating], statistics: MatchStatistics
) -> tuple[NDArray[np.bool_], NDArray[np.floating]]:
    """Returns whether each timestamp is in a query period, and a score that decays with the time after one.

    Events are often reported a few days after they occur.
    """
    is_inside, decay = np.zeros(len(timestamps), bool), np.zeros(len(timestamps))
    for start, end in statistics.time_ranges:
        is_inside |= (timestamps >= start) & (timestamps < end)
        decay = np.maximum(decay, (timestamps >= end) / (1 + np.square((timestamps - end) / (5 * _SECONDS_PER_DAY))))
    return is_inside, decay
