"""Selects a few hundred rows for full scoring, using an approximate score. Pure."""

import numpy as np
from numpy.typing import NDArray

from memory.index.item_features import Trait
from memory.index.snapshot import Floats, Rows
from memory.retrieval.matching import Matches, MatchStatistics

# The number of top entries by approximate score, and how many of those also add their neighbours.
_SEED_COUNT, _EXPANDED_SEED_COUNT = 150, 30


def select_top_rows(scores: Floats, allowed: NDArray[np.bool_], count: int) -> Rows:
    """Returns the top `count` allowed rows, best first. Large inputs are prefiltered by a sampled threshold."""
    step = len(scores) // (8 * count)
    if step > 1 and len(sample := scores[::step][allowed[::step]]) > (rank := 2 * count // step + 8):
        allowed = allowed & (scores >= np.partition(sample, -rank)[-rank])
    rows = np.flatnonzero(allowed)
    return rows[np.argsort(-scores[rows])[:count]]


def select_candidate_rows(
    matches: Matches, statistics: MatchStatistics, allowed: NDArray[np.bool_], *, min_candidates: int
) -> Rows:
    if matches.skipped_mask is not None:
        allowed = allowed & ~matches.skipped_mask
    index, seed_count = matches.index, max(_SEED_COUNT, min_candidates)
    approximate_scores = matches.meaning + matches.speaker - index.is_low_information
    np.add.at(approximate_scores, matches.row, matches.weight * np.float32(3 / statistics.keyword_scale))
    for start, end in statistics.time_ranges:
        approximate_scores += np.float32(2) * (
            matches.mentions_period | (index.columns["at"] >= start) & (index.columns["at"] < end)
        )
    chunk_rows = select_top_rows(approximate_scores, allowed & ~index.is_fact, seed_count)
    fact_rows = np.flatnonzero(allowed & index.is_fact)
    always_included_rows = fact_rows[index.columns["traits"][fact_rows] & Trait.ALWAYS > 0]
    before, after = index.before[chunk_rows[:_EXPANDED_SEED_COUNT]], index.after[chunk_rows[:_EXPANDED_SEED_COUNT]]
    rows = np.unique(
        np.concatenate(
            [
                chunk_rows,
                before,
                after,
                index.after[after[after >= 0]],
                fact_rows[np.argsort(-approximate_scores[fact_rows])[:seed_count]],
                always_included_rows,
            ]
        )
    )
    return np.asarray(rows[(rows >= 0) & allowed[rows]])
