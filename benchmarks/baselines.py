"""Baseline retrieval methods that use the product's embedder and index terms."""

import numpy as np

from benchmarks.histories import Question
from benchmarks.offline import OfflineIndex
from benchmarks.scoring import Result

BASELINE_NAMES = ["Cosine ≥ 0.72, top 5", "Vectors alone", "BM25 alone", "Rank fusion"]
_MAX_RESULTS = 50


def search_with_baselines(store: OfflineIndex, question: Question) -> list[list[Result]]:
    query, index = store.prepare_query(question.text, question.at).query, store.index
    cosines = index.compute_cosines(store.keys.mask_vectors(query.embedding.vector))
    term_indexes, row_indexes, term_frequencies = index.find_term_occurrences(store.keys.hash_terms(query.terms))
    document_frequencies, lengths = np.bincount(term_indexes)[term_indexes], index.columns["terms"]
    idf = np.log1p((len(index) - document_frequencies + 0.5) / (document_frequencies + 0.5))
    bm25 = np.bincount(
        row_indexes,
        idf * term_frequencies * 2.2 / (term_frequencies + 1.2 * (0.25 + 0.75 * lengths[row_indexes] / lengths.mean())),
        len(index),
    )
    by_vector, by_bm25 = np.argsort(-cosines), np.argsort(-bm25, kind="stable")[: np.count_nonzero(bm25)]
    fused = np.zeros(len(index))
    for order in (by_vector, by_bm25):
        fused[order] += 1 / (61 + np.arange(len(order)))
    orders = [by_vector[:5][cosines[by_vector[:5]] >= 0.72], by_vector, by_bm25, np.argsort(-fused)]
    return [[store.results[n] for n in order[:_MAX_RESULTS]] for order in orders]
