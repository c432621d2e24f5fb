import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from memory.index.snapshot import HEADER, Snapshot, quantise_vectors

ROWS = st.lists(st.tuples(st.integers(0, 3), st.integers(0, 5), st.lists(st.integers(0, 6), max_size=4)), min_size=1)


def extend_snapshot(snapshot, rows, vectors):
    headers = np.zeros(len(rows), HEADER)
    headers["serial"] = headers["place"] = np.arange(len(rows)) + len(snapshot)
    headers["thread"], headers["at"], term_lists = zip(*rows, strict=True)
    headers["terms"], headers["embedded"] = [len(row_terms) for row_terms in term_lists], True
    return snapshot.append_rows(
        headers,
        np.array([term for row_terms in term_lists for term in row_terms], np.uint32),
        quantise_vectors(vectors),
    )


@given(st.lists(ROWS, min_size=1, max_size=5), st.integers(1, 40), st.integers(2, 5))
def test_an_incrementally_built_index_matches_a_linear_scan(batches, copy_count, removal_interval):
    batches = [batch * copy_count if batch_index == 0 else batch for batch_index, batch in enumerate(batches)]
    rows = [row for batch in batches for row in batch]
    vectors = np.random.default_rng(0).normal(size=(len(rows), 64)).astype(np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    index = Snapshot()
    for batch in batches:
        index = extend_snapshot(index, batch, vectors[len(index) : len(index) + len(batch)])
    retained_indexes = [n for n in range(len(rows)) if n % removal_interval]
    index = index.retain_serials(np.array(retained_indexes, int))

    assert np.allclose(index.compute_cosines(vectors[0]), vectors @ vectors[0], atol=0.02)
    postings = sorted(zip(*index.find_term_occurrences(np.arange(7, dtype=np.uint32)), strict=True))
    assert postings == sorted((term, n, rows[n][2].count(term)) for n in retained_indexes for term in set(rows[n][2]))
    for thread in range(4):
        order = sorted((n for n in retained_indexes if rows[n][0] == thread), key=lambda n: (rows[n][1], n))
        assert index.after[order].tolist() == [*order, -1][1:] and index.before[order].tolist() == [-1, *order][:-1]
