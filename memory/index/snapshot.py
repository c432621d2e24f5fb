"""A space's index as arrays, for vectorised scoring. Pure, and immutable after construction.

Like the table, it contains masked vectors and hashed terms, and no plaintext.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from uuid import UUID

import numkong
import numpy as np
from numpy.typing import NDArray

from memory.index.item_features import Trait

Floats = NDArray[np.float32]
Rows = NDArray[np.intp]

# One entry's fixed-size columns, as Postgres sends them. Times are seconds since 1970. A merged chunk has
# the id and token count of its group's representative.
HEADER = np.dtype(
    [
        ("id", "V16"),
        ("serial", ">i8"),
        ("thread", ">i8"),
        ("at", ">f8"),
        ("place", ">i8"),
        ("tokens", ">i4"),
        ("traits", ">i4"),
        ("valid_to", ">f8"),
        ("expires_at", ">f8"),
        ("terms", ">i4"),
        ("embedded", "?"),
    ]
)
# A masked unit vector's coordinates are normally distributed with deviation 1/sqrt(dimension). This many
# deviations fit in a signed byte.
_QUANTISATION_DEVIATIONS = 4.5


def _get_quantisation_scale(dimension: int) -> float:
    return 127 * max(1.0, math.sqrt(dimension) / _QUANTISATION_DEVIATIONS)


def quantise_vectors(vectors: NDArray[np.floating]) -> NDArray[np.int8]:
    scaled = vectors.astype(np.float32) * np.float32(_get_quantisation_scale(vectors.shape[-1]))
    return np.asarray(np.rint(scaled, out=scaled).clip(-127, 127), np.int8)


@dataclass(frozen=True)
class Block:
    """The vectors and postings of consecutive rows. New rows get a new block, so existing rows are not copied."""

    vectors: NDArray[np.int8]
    # Sorted, one per occurrence: the term's hash in the high 32 bits and the row in the low 32 bits.
    postings: NDArray[np.uint64]
    archived: NDArray[np.bool_]

    @cached_property
    def _active_rows_and_vectors(self) -> tuple[Rows, NDArray[np.int8]]:
        return (rows := np.flatnonzero(~self.archived)), self.vectors[rows]

    def compute_dot_products(self, query: NDArray[np.int8], *, with_archive: bool) -> Floats:
        if with_archive or not self.archived.any():
            return _compute_dot_products(query, self.vectors)
        products, (rows, vectors) = np.zeros(len(self.vectors), np.float32), self._active_rows_and_vectors
        products[rows] = _compute_dot_products(query, vectors) if len(rows) else 0
        return products


def _compute_dot_products(query: NDArray[np.int8], vectors: NDArray[np.int8]) -> Floats:
    return np.asarray(np.asarray(numkong.cdist(query, vectors, metric="dot", out_dtype="float32"))[0], np.float32)


def _create_empty_columns() -> dict[str, NDArray]:  # type: ignore[type-arg]
    return {name: np.empty(0, HEADER[name].newbyteorder("=")) for name in HEADER.names or ()}


@dataclass(frozen=True)
class Snapshot:
    columns: dict[str, NDArray] = field(default_factory=_create_empty_columns)  # type: ignore[type-arg]
    blocks: tuple[Block, ...] = ()
    # False for rows that have been removed or replaced.
    present: NDArray[np.bool_] = field(default_factory=lambda: np.empty(0, bool))
    # Threads numbered from 0, each row's thread, and its neighbours there (-1 for none).
    thread_numbers: dict[int, int] = field(default_factory=dict)
    thread: Rows = field(default_factory=lambda: np.empty(0, np.intp))
    before: Rows = field(default_factory=lambda: np.empty(0, np.intp))
    after: Rows = field(default_factory=lambda: np.empty(0, np.intp))

    def __len__(self) -> int:
        return len(self.present)

    @cached_property
    def size_bytes(self) -> int:
        return 150 * len(self) + sum(block.vectors.nbytes + block.postings.nbytes for block in self.blocks)

    def append_rows(self, headers: NDArray[np.void], terms: NDArray[np.uint32], vectors: NDArray[np.int8]) -> Snapshot:
        """Returns a new snapshot with the rows appended. `vectors` has one row for each `embedded` header."""
        rows = np.arange(len(self), len(self) + len(headers))
        postings = terms.astype(np.uint64) << np.uint64(32) | np.repeat(rows, headers["terms"]).astype(np.uint64)
        padded_vectors = np.zeros((len(headers), vectors.shape[1]), np.int8)
        padded_vectors[headers["embedded"]] = vectors
        thread_numbers = dict(self.thread_numbers)
        threads = np.array(
            [thread_numbers.setdefault(key, len(thread_numbers)) for key in headers["thread"].tolist()], np.intp
        )
        unlinked = np.full(len(headers), -1)
        return Snapshot(
            columns={
                name: np.concatenate([column, headers[name]], dtype=column.dtype)
                for name, column in self.columns.items()
            },
            blocks=_merge_blocks(
                [*self.blocks, Block(padded_vectors, np.sort(postings), headers["traits"] & int(Trait.ARCHIVED) > 0)]
            ),
            present=np.concatenate([self.present, np.ones(len(headers), bool)]),
            thread_numbers=thread_numbers,
            thread=np.concatenate([self.thread, threads]),
            before=np.concatenate([self.before, unlinked]),
            after=np.concatenate([self.after, unlinked]),
        )._link_neighbours(threads)

    def retain_serials(self, serials: NDArray[np.integer]) -> Snapshot:
        """Returns a new snapshot in which only the rows with these `serials` are present."""
        present = self.present & np.isin(self.columns["serial"], serials)
        changed_threads = self.thread[present != self.present]
        return replace(self, present=present, before=self.before.copy(), after=self.after.copy())._link_neighbours(
            changed_threads
        )

    def _link_neighbours(self, threads: Rows) -> Snapshot:
        is_changed = np.zeros(len(self.thread_numbers), bool)
        is_changed[threads] = True
        rows = np.flatnonzero(is_changed[self.thread])
        self.before[rows] = self.after[rows] = -1
        rows = rows[self.present[rows]]
        rows = rows[np.lexsort((self.columns["place"][rows], self.columns["at"][rows], self.thread[rows]))]
        adjacent = self.thread[rows[:-1]] == self.thread[rows[1:]]
        self.after[rows[:-1][adjacent]] = rows[1:][adjacent]
        self.before[rows[1:][adjacent]] = rows[:-1][adjacent]
        return self

    def get_thread_rows(self, thread: UUID) -> Rows:
        return np.flatnonzero(self.thread == self.thread_numbers.get(int.from_bytes(thread.bytes[8:], signed=True), -1))

    def get_ids(self, rows: Rows) -> list[UUID]:
        return [UUID(bytes=row) for row in self.columns["id"][rows].tolist()]

    @property
    def short_ids(self) -> NDArray[np.int64]:
        """The first 8 bytes of each id, which are sufficient to distinguish rows and faster to compare."""
        return self.columns["id"].view(np.int64)[::2]

    def compute_cosines(self, vector: Floats, *, with_archive: bool = True) -> Floats:
        """Returns each row's dot product with the masked `vector`; 0 for an excluded row or one without a vector."""
        scale = 127 / (float(np.abs(vector).max()) or 1)
        query = np.rint(vector * scale).astype(np.int8)[None]
        products = [block.compute_dot_products(query, with_archive=with_archive) for block in self.blocks]
        return np.asarray(np.concatenate(products) / (scale * _get_quantisation_scale(len(vector))), np.float32)

    def get_vectors(self, rows: Rows) -> Floats:
        dimension = self.blocks[0].vectors.shape[1]
        vectors = np.empty((len(rows), dimension), np.float32)
        starts = np.cumsum([0, *(len(block.vectors) for block in self.blocks)])
        for block, (start, end) in zip(self.blocks, pairwise(starts), strict=True):
            in_block = (rows >= start) & (rows < end)
            vectors[in_block] = block.vectors[rows[in_block] - start]
        return vectors * np.float32(1 / _get_quantisation_scale(dimension))

    def find_term_occurrences(self, hashes: NDArray[np.uint32]) -> tuple[Rows, Rows, Rows]:
        """Returns three parallel arrays: the index into `hashes`, the row, and the term frequency."""
        lower_bounds = hashes.astype(np.uint64) << np.uint64(32)
        runs = []
        for block in self.blocks:
            starts = block.postings.searchsorted(lower_bounds).tolist()
            ends = block.postings.searchsorted(lower_bounds | np.uint64(2**32 - 1), "right").tolist()
            runs += [block.postings[start:end] for start, end in zip(starts, ends, strict=True)]
        postings = np.concatenate([np.empty(0, np.uint64), *runs])
        term_indexes = np.repeat(
            np.tile(np.arange(len(hashes)), len(self.blocks)), np.array([len(run) for run in runs], int)
        )
        first_indexes = np.flatnonzero(np.diff(postings, prepend=~postings[:1]))
        rows, counts = (
            postings[first_indexes].astype(np.uint32).astype(np.intp),
            np.diff(first_indexes, append=len(postings)),
        )
        is_present = self.present[rows]
        return term_indexes[first_indexes][is_present], rows[is_present], counts[is_present]

    @cached_property
    def thread_sizes(self) -> tuple[NDArray[np.number], NDArray[np.number]]:
        """Each thread's row count and term count."""
        return np.bincount(self.thread, self.present), np.bincount(self.thread, self.columns["terms"] * self.present)

    @cached_property
    def is_fact(self) -> NDArray[np.bool_]:
        return np.asarray(self.columns["traits"] & int(Trait.FACT) > 0)

    @cached_property
    def archived(self) -> NDArray[np.bool_] | None:
        """The mask of archived rows, or None if there are none."""
        archived = self.present & (self.columns["traits"] & int(Trait.ARCHIVED) > 0)
        return archived if archived.any() else None

    @cached_property
    def is_low_information(self) -> NDArray[np.bool_]:
        """The mask of rows that contain only questions or are assistant replies."""
        traits = self.columns["traits"]
        return np.asarray((traits & int(Trait.ONLY_ASKS) > 0) | (traits & int(Trait.BY_USER | Trait.NAMED) == 0))

    @cached_property
    def language(self) -> Rows:
        """0 for English and other alphabets, 1 for Chinese, and 2 for a row with no vector to compare."""
        return np.where(self.columns["embedded"] & self.present, self.columns["traits"] & int(Trait.CHINESE) > 0, 2)

    @cached_property
    def mean_centring(self) -> tuple[Floats, Floats]:
        """Each row's offset and factor for centring cosines on the space's mean vector.

        The offset is the row's above-average similarity to the mean; the factor is high for rows near the mean.
        Centring prevents features common to all of a user's messages, such as tone, from counting as a match. Both
        values are shrunk in a small space, whose mean is unreliable.
        """
        rows = np.flatnonzero(self.language < 2)[:: len(self) // 500 + 1]
        if not len(rows):
            return np.zeros(len(self), np.float32), np.ones(len(self), np.float32)
        mean = self.get_vectors(rows).mean(axis=0)
        mean_similarity, shrinkage = float(mean @ mean), len(rows) / (len(rows) + 50)
        offsets = (self.compute_cosines(mean) - mean_similarity) * (self.language < 2) * np.float32(shrinkage)
        return offsets, np.sqrt(
            (1.05 - mean_similarity) / np.maximum(1.05 - mean_similarity - 2 * offsets, np.float32(0.05))
        )

    @cached_property
    def _expiring_rows(self) -> Rows:
        return np.flatnonzero(np.minimum(self.columns["expires_at"], self.columns["valid_to"]) < np.inf)

    def get_live_mask(self, *, now: float, query_time: float) -> NDArray[np.bool_]:
        """Masks the rows that are unexpired at `now` and, for plans, still valid at `query_time`."""
        live_mask, rows = self.present.copy(), self._expiring_rows
        live_mask[rows] &= (self.columns["expires_at"][rows] > now) & (self.columns["valid_to"][rows] > query_time)
        return live_mask


def _merge_blocks(blocks: Sequence[Block]) -> tuple[Block, ...]:
    """Keeps each block over twice the size of the next, so that blocks are few and rows are rarely copied."""
    merged = list(blocks)
    while len(merged) > 1 and len(merged[-2].vectors) <= max(2 * len(merged[-1].vectors), 256):
        new, old = merged.pop(), merged.pop()
        postings = np.sort(np.concatenate([old.postings, new.postings]))
        merged.append(
            Block(np.concatenate([old.vectors, new.vectors]), postings, np.concatenate([old.archived, new.archived]))
        )
    return tuple(merged)
