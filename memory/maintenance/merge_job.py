"""Merges chunks that are close in time and have the same meaning, without a model.

Each chunk is compared once, with a bounded number of the chunks nearest in time, so the cost is linear in the
number of new chunks.
"""

from datetime import timedelta
from functools import cache
from typing import Any
from uuid import UUID

import numpy as np
from django.conf import settings

from accounts import sql
from accounts.keys import SpaceKeys
from memory.chunks import groups, subsumption
from memory.chunks.groups import ComparableChunk
from memory.index.item_features import Trait
from memory.jobs import leases
from memory.maintenance import scheduler
from memory.messages.expiry import build_unexpired_sql
from memory.models import Job

_BATCH_SIZE = 1000
# The number of chunks compared on each side of a batch, and the number of most similar candidates per chunk.
_NEIGHBOURS_PER_SIDE, _MAX_CANDIDATES = 1000, 8
# Removing a filler word changes a few Chinese character bigrams.
_MAX_UNSHARED_CHINESE_TERMS = 3
_CHUNKS_SQL = f"""
    SELECT c.id, c.at, e.embedder, substr(halfvec_send(e.vector), 5), e.terms, e.traits FROM (
        SELECT * FROM memory_chunk c WHERE space_id = %(space)s AND {{}}
    ) c LEFT {sql.build_lookup_join("memory_entry", "e", "c", id="c.id")}
"""
_GROUP_HEADS_SQL = f"merged_into IS NULL AND {build_unexpired_sql('c')} AND compared"


def run_merge_job(job: Job) -> None:
    with leases.complete_job(job) as keys:
        new_rows = sql.execute_query(
            _CHUNKS_SQL.format(f"NOT compared ORDER BY at, id LIMIT {_BATCH_SIZE}"), {"space": keys.space_id}
        )
        merge_targets = _find_merge_targets(keys, new_rows) if new_rows else {}
        groups.merge_chunks(keys, merge_targets)
        groups.set_compared(keys, [row[0] for row in new_rows], compared=True)
        scheduler.record_job_progress(job, len(merge_targets), more=len(new_rows) == _BATCH_SIZE)


def _find_merge_targets(keys: SpaceKeys, new_rows: list[tuple[Any, ...]]) -> dict[UUID, UUID]:
    """Returns a map from each chunk id to the id of the chunk that it is merged into."""
    window, first_at = timedelta(settings.MERGE_WITHIN_DAYS), new_rows[0][1]
    bounds = {"space": keys.space_id, "from": first_at - window, "first": first_at, "to": new_rows[-1][1] + window}
    sides = ("at >= %(from)s AND at <= %(first)s ORDER BY at DESC", "at > %(first)s AND at <= %(to)s ORDER BY at")
    old_rows = [
        row
        for side in sides
        for row in sql.execute_query(
            _CHUNKS_SQL.format(f"{_GROUP_HEADS_SQL} AND {side} LIMIT {_NEIGHBOURS_PER_SIDE}"), bounds
        )
    ]
    # A chunk without a vector is skipped, and compared again after it is embedded.
    embedder_name = next((row[2] for row in new_rows if row[3]), None)
    old_rows, new_rows = ([row for row in rows if row[3] and row[2] == embedder_name] for rows in (old_rows, new_rows))
    if not new_rows:
        return {}
    ids, datetimes, _, packed_vectors, hashed_terms, traits = sql.transpose_rows(old_rows + new_rows)
    vectors = np.frombuffer(b"".join(packed_vectors), ">f2").reshape(len(ids), -1).astype(np.float32)
    timestamps = np.array([moment.timestamp() for moment in datetimes])
    cosines = vectors[len(old_rows) :] @ vectors.T
    rows, other_indexes = np.nonzero(cosines >= settings.MERGE_SIMILARITY)
    similarities, new_indexes = cosines[rows, other_indexes], rows + len(old_rows)
    eligible_pairs = np.flatnonzero(
        (other_indexes < new_indexes)
        & (np.abs(timestamps[new_indexes] - timestamps[other_indexes]) <= window.total_seconds())
    )
    eligible_pairs = eligible_pairs[np.lexsort((-similarities[eligible_pairs], new_indexes[eligible_pairs]))]
    closest_pairs = eligible_pairs[
        np.arange(len(eligible_pairs)) - np.searchsorted(new_indexes[eligible_pairs], new_indexes[eligible_pairs])
        < _MAX_CANDIDATES
    ]
    filler_terms = set(keys.hash_terms(subsumption.IGNORED_TERMS).tolist())
    get_terms = cache(lambda index: set(np.frombuffer(hashed_terms[index], "<u4").tolist()) - filler_terms)
    candidates: dict[UUID, list[UUID]] = {}
    for new_index, other_index in zip(
        new_indexes[closest_pairs].tolist(), other_indexes[closest_pairs].tolist(), strict=True
    ):
        # Hashed terms rule most pairs out before anything is decrypted.
        unshared_term_count = min(
            len(get_terms(new_index) - get_terms(other_index)), len(get_terms(other_index) - get_terms(new_index))
        )
        if unshared_term_count <= (_MAX_UNSHARED_CHINESE_TERMS if traits[new_index] & Trait.CHINESE.value else 0):
            candidates.setdefault(ids[new_index], []).append(ids[other_index])
    return _resolve_merge_targets(
        candidates,
        groups.load_comparable_chunks(
            keys, {*candidates, *(other_id for other_ids in candidates.values() for other_id in other_ids)}
        ),
        dict(zip(ids, timestamps, strict=True)),
    )


def _resolve_merge_targets(
    candidates: dict[UUID, list[UUID]], chunks: dict[UUID, ComparableChunk], timestamps: dict[UUID, float]
) -> dict[UUID, UUID]:
    merge_targets: dict[UUID, UUID] = {}

    def find_group_head(chunk_id: UUID) -> UUID:
        while chunk_id in merge_targets:
            chunk_id = merge_targets[chunk_id]
        return chunk_id

    for chunk_id, candidate_ids in candidates.items():
        for head_id in map(find_group_head, candidate_ids):
            if (
                head_id != chunk_id
                and abs(timestamps[head_id] - timestamps[chunk_id]) <= settings.MERGE_WITHIN_DAYS * 86_400
            ):
                if chunks[head_id].can_subsume(chunks[chunk_id]):
                    merge_targets[chunk_id] = head_id
                    break
                if chunks[chunk_id].can_subsume(chunks[head_id]):
                    merge_targets[head_id] = chunk_id
    return {chunk_id: find_group_head(chunk_id) for chunk_id in merge_targets}
