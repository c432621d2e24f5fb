"""Writes the index. Every change increments the space's counters, which readers use to detect it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import batched, groupby
from typing import Any
from uuid import UUID

import numpy as np
from django.db import connection
from pgvector import HalfVector
from pgvector.psycopg import register_vector

from accounts import sql
from accounts.keys import KeysChanged, SpaceKeys
from memory.index import item_features
from memory.index.item_features import IndexItem, Trait
from memory.jobs import job_queue
from memory.models import Entry, Job
from memory.providers import embedder
from memory.providers.connection import BadResponse, ProviderUnavailable
from memory.text import tokens

EMBED_BATCH_SIZE = 200
# The maximum time for which a remote embedder can delay keyword indexing.
_FIRST_ATTEMPT_TIMEOUT_SECONDS = 10


@dataclass(frozen=True)
class PreparedEntry:
    item: IndexItem
    tokens: int
    traits: Trait
    terms: bytes
    vector: HalfVector | None
    embedder: str
    keys: SpaceKeys


def _mask_vectors(keys: SpaceKeys, vectors: embedder.Vectors) -> list[HalfVector]:
    return [HalfVector(row) for row in keys.mask_vectors(vectors.rows)]


def _to_array_parameter(vectors: Sequence[HalfVector | None]) -> Any:
    """Returns `vectors` as one binary parameter. The halfvec OID differs between databases, so it is looked up."""
    if connection.connection.adapters.types.get("halfvec") is None:
        register_vector(connection.connection)
    return list(vectors) if any(vector is not None for vector in vectors) else None


def prepare_entries(keys: SpaceKeys, items: Sequence[IndexItem], *, embed: bool) -> list[PreparedEntry]:
    """Computes terms, traits and vectors. This is the slow phase of indexing and needs no transaction."""
    vectors: Sequence[HalfVector | None] = [None] * len(items)
    embedder_name = ""
    if embed and items:
        with suppress(
            ProviderUnavailable, BadResponse
        ):  # `add_entries` schedules a job for missing vectors, which reports the error.
            texts = [item_features.format_embedding_text(item.text, item.speaker) for item in items]
            embedded = embedder.embed_texts(texts, timeout_seconds=_FIRST_ATTEMPT_TIMEOUT_SECONDS)
            vectors, embedder_name = _mask_vectors(keys, embedded), embedded.embedder
    prepared = []
    for item, vector in zip(items, vectors, strict=True):
        terms, traits = item_features.extract_terms_and_traits(item)
        hashes = np.sort(keys.hash_terms(terms)).tobytes()
        prepared.append(
            PreparedEntry(item, tokens.count_tokens(item.text), traits, hashes, vector, embedder_name, keys)
        )
    return prepared


def _advance_counters(keys: SpaceKeys, *, serial_count: int = 0, is_removal: bool = False) -> int:
    """Reserves `serial_count` serials and returns the preceding one. The row lock makes them commit in order."""
    [(last_serial,)] = sql.execute_query(
        "INSERT INTO memory_indexstate AS s (space_id, last_serial, removals) VALUES (%s, %s, %s)"
        " ON CONFLICT (space_id) DO UPDATE SET last_serial = s.last_serial + excluded.last_serial,"
        " removals = s.removals + excluded.removals RETURNING last_serial",
        [keys.space_id, serial_count, int(is_removal)],
    )
    return int(last_serial) - serial_count


def add_entries(
    keys: SpaceKeys, prepared: Sequence[PreparedEntry], *, user_id: int | None, queue: Job.Queue = Job.Queue.INDEX
) -> None:
    if not prepared:
        return
    if prepared[0].keys.material.index != keys.material.index:
        raise KeysChanged
    for owner_column, group in groupby(prepared, key=lambda entry: entry.item.owner_column):
        _insert_entries(keys, owner_column, list(group))
    schedule_embedding(keys, [p.item.id for p in prepared if p.vector is None], user_id=user_id, queue=queue)


def _insert_entries(keys: SpaceKeys, owner_column: str, prepared: Sequence[PreparedEntry]) -> None:
    rows = [
        (
            entry.item.id,
            entry.item.thread,
            entry.item.at.timestamp(),
            entry.item.position,
            entry.tokens,
            int(entry.traits),
            entry.terms,
            entry.embedder,
            entry.item.valid_to and entry.item.valid_to.timestamp(),
            entry.item.expires_at and entry.item.expires_at.timestamp(),
        )
        for entry in prepared
    ]
    sql.execute_query(
        f"INSERT INTO memory_entry (space_id, serial, id, {owner_column}, thread, at, place, tokens, traits,"
        " terms, embedder, valid_to, expires_at, vector) SELECT %s, %s + n, id, id,"
        " thread, to_timestamp(at), place, tokens, traits, terms, embedder, to_timestamp(valid_to),"
        " to_timestamp(expires_at), vector FROM unnest(%b::uuid[], %b::uuid[], %b::float8[], %b::bigint[], %b::int[],"
        " %b::int[], %b::bytea[], %b::text[], %s::float8[], %s::float8[], %b::halfvec[]) WITH ORDINALITY"
        " AS given (id, thread, at, place, tokens, traits, terms, embedder, valid_to, expires_at, vector, n)",
        [
            keys.space_id,
            _advance_counters(keys, serial_count=len(rows)),
            *sql.transpose_rows(rows),
            _to_array_parameter([entry.vector for entry in prepared]),
        ],
    )


def schedule_embedding(
    keys: SpaceKeys, ids: Sequence[UUID], *, user_id: int | None, queue: Job.Queue = Job.Queue.INDEX
) -> None:
    queue = Job.Queue.BULK if len(ids) > EMBED_BATCH_SIZE else queue
    for batch in batched(ids, EMBED_BATCH_SIZE, strict=False):
        load = len(batch) / EMBED_BATCH_SIZE
        job_queue.enqueue_job(
            keys.space_id, user_id=user_id, kind=Job.Kind.EMBED, queue=queue, targets=batch, load=load
        )


def set_vectors(keys: SpaceKeys, ids: Sequence[UUID], vectors: embedder.Vectors) -> None:
    sql.execute_query(
        "UPDATE memory_entry e SET vector = given.vector, embedder = %(embedder)s, serial = %(before)s + n"
        " FROM unnest(%(ids)b::uuid[], %(vectors)b::halfvec[]) WITH ORDINALITY AS given (id, vector, n),"
        f" {sql.build_update_lookup('memory_entry', 'e')}",
        {
            "embedder": vectors.embedder,
            "before": _advance_counters(keys, serial_count=len(ids), is_removal=True),
            "ids": list(ids),
            "vectors": _to_array_parameter(_mask_vectors(keys, vectors)),
            "space": keys.space_id,
        },
    )


def sync_chunk_state(keys: SpaceKeys, chunk_ids: Sequence[UUID]) -> None:
    """Copies the chunks' expiry, group and archive state to their entries. Quarantined chunks count as expired."""
    if chunk_ids:
        sql.execute_query(
            f"UPDATE memory_entry e SET serial = %s + n, merged_into = c.merged_into,"
            " expires_at = CASE WHEN c.quarantined THEN 'epoch' ELSE c.expires_at END,"
            f" traits = traits & ~{Trait.ARCHIVED:d} | (c.archived_at IS NOT NULL)::int * {Trait.ARCHIVED:d}"
            " FROM unnest(%b::uuid[]) WITH ORDINALITY given (id, n),"
            " LATERAL (SELECT * FROM memory_chunk WHERE space_id = %s AND id = given.id OFFSET 0) c"
            " WHERE e.space_id = c.space_id AND e.id = c.id",
            [_advance_counters(keys, serial_count=len(chunk_ids), is_removal=True), list(chunk_ids), keys.space_id],
        )


def remove_entries(keys: SpaceKeys, ids: Sequence[UUID]) -> None:
    if Entry.objects.filter(space_id=keys.space_id, id__in=ids).delete()[0]:
        record_removal(keys)


def record_removal(keys: SpaceKeys) -> None:
    """Must be called after deleting rows whose entries were deleted by cascade."""
    _advance_counters(keys, is_removal=True)
