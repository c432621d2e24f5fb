"""Computes each entry's embedding similarity to a query, as a z-score. Pure.

The mean and deviation are computed over all of a user's spaces and the baseline sentences, so scores are comparable
between spaces and the best of three chunks does not get a high score.

A paraphrase that needs world knowledge is missed equally with clause vectors and with the embedder's 278m variant.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from accounts.keys import SpaceKeys
from memory.index.snapshot import Floats, Rows, Snapshot
from memory.retrieval.query import Query, QueryEmbedding

_SAMPLE_SIZE = 2000
# If an active chunk has at least this z-score, archived vectors are not scanned.
_SKIP_ARCHIVE_Z_SCORE = 5


def compute_similarities(
    spaces: Sequence[tuple[SpaceKeys, Snapshot]], query: Query, archive_candidates: list[Rows]
) -> list[tuple[Floats, NDArray[np.bool_] | None]]:
    """Returns each space's z-scores and skipped-row mask. Scans the archive only if no active row scores highly."""
    skipped_masks = [None if index.archived is None else index.archived.copy() for _, index in spaces]
    for skipped_mask, rows in zip(skipped_masks, archive_candidates, strict=True):
        if skipped_mask is not None:
            skipped_mask[rows] = False
    if query.embedding is None:
        return [
            (np.zeros(len(index), np.float32), skipped_mask)
            for (_, index), skipped_mask in zip(spaces, skipped_masks, strict=True)
        ]
    masked = [(index, keys.mask_vectors(query.embedding.vector)) for keys, index in spaces]
    if any(skipped_mask is not None for skipped_mask in skipped_masks):
        cosines = [index.compute_cosines(vector, with_archive=False) for index, vector in masked]
        active_languages = [
            index.language if index.archived is None else np.where(index.archived, 2, index.language)
            for index, _ in masked
        ]
        scores = _standardise_cosines(spaces, query.embedding, cosines, active_languages)
        if (
            max(
                score.max(initial=0, where=~index.is_low_information)
                for score, (index, _) in zip(scores, masked, strict=True)
            )
            >= _SKIP_ARCHIVE_Z_SCORE
        ):
            for values, languages, rows, (index, vector) in zip(
                cosines, active_languages, archive_candidates, masked, strict=True
            ):
                if len(rows):
                    values[rows], languages[rows] = index.get_vectors(rows) @ vector, index.language[rows]
            return list(
                zip(
                    _standardise_cosines(spaces, query.embedding, cosines, active_languages), skipped_masks, strict=True
                )
            )
    cosines = [index.compute_cosines(vector) for index, vector in masked]
    return [
        (score, None)
        for score in _standardise_cosines(spaces, query.embedding, cosines, [i.language for i, _ in masked])
    ]


def _standardise_cosines(
    spaces: Sequence[tuple[SpaceKeys, Snapshot]],
    embedding: QueryEmbedding,
    cosines: list[Floats],
    languages: list[Rows],
) -> list[Floats]:
    """Each language has its own mean, because a model scores text in the query's language higher."""
    cosines = [values - index.mean_centring[0] for values, (_, index) in zip(cosines, spaces, strict=True)]
    step = sum(map(len, cosines)) // _SAMPLE_SIZE + 1
    baseline_cosines = [rows @ embedding.vector for rows in embedding.reference.baseline]
    sample = np.concatenate([*baseline_cosines, *(values[::step] for values in cosines)])
    language = np.concatenate(
        [
            *(np.full(len(rows), n) for n, rows in enumerate(baseline_cosines)),
            *(row_languages[::step] for row_languages in languages),
        ]
    )
    means = np.bincount(language, sample, 3) / np.maximum(np.bincount(language, minlength=3), 1)
    deviation = max(float((sample - means[language])[language < 2].std()), 1e-6)
    centre, factor = means.astype(np.float32), np.array([1 / deviation, 1 / deviation, 0], np.float32)
    return [
        (values - centre.take(row_languages)) * factor.take(row_languages) * index.mean_centring[1]
        for values, row_languages, (_, index) in zip(cosines, languages, spaces, strict=True)
    ]
