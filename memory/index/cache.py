"""Per-process cache of recently searched indexes.

Every access validates the cached index against Postgres inside the caller's scope, so it is never stale and is never
returned to a user whom row-level security would deny.
"""

import threading
from collections import OrderedDict
from dataclasses import dataclass, field
from uuid import UUID

import numpy as np
from django.conf import settings

from accounts import sql
from memory.index.snapshot import HEADER, Snapshot, quantise_vectors

_PAGE_SIZE = 10_000
_NEW_ROWS_SQL = f"""
    SELECT string_agg(header, ''), string_agg(terms, ''), coalesce(string_agg(vector, ''), '') FROM (
        SELECT uuid_send(coalesce(merged_into, id)) || int8send(serial) || substr(uuid_send(thread), 9)
            || float8send(date_part('epoch', at)) || int8send(place) || int4send(coalesce(
                (SELECT tokens FROM memory_entry r WHERE e.merged_into IS NOT NULL AND r.space_id = e.space_id
                    AND r.id = e.merged_into), tokens))
            || int4send(traits)
            || float8send(coalesce(date_part('epoch', valid_to), 'Infinity'))
            || float8send(coalesce(date_part('epoch', expires_at), 'Infinity'))
            || int4send(length(terms) / 4) || boolsend(embedder = %(embedder)s AND vector IS NOT NULL) AS header,
            terms, CASE WHEN embedder = %(embedder)s THEN substr(halfvec_send(vector), 5) END AS vector
        FROM memory_entry e WHERE space_id = %(space)s AND serial > %(after)s
        ORDER BY serial LIMIT {_PAGE_SIZE}
    ) page
"""


@dataclass
class _CachedIndex:
    embedder: tuple[str, int]
    snapshot: Snapshot = field(default_factory=Snapshot)
    last_serial: int = 0
    removals: int = 0
    lock: threading.Lock = field(default_factory=threading.Lock)


_cached_indexes: OrderedDict[UUID, _CachedIndex] = OrderedDict()
_cache_lock = threading.Lock()


def get_current_snapshots(space_ids: list[UUID], embedder: tuple[str, int] | None) -> dict[UUID, Snapshot]:
    """Returns the non-empty indexes of `space_ids`, with only the vectors of `embedder` (name, dimension).

    If `embedder` is None, any cached index is valid, because only its terms are used.
    """
    states = sql.execute_query(
        "SELECT space_id, last_serial, removals FROM memory_indexstate WHERE space_id = ANY(%b::uuid[])",
        [space_ids],
    )
    snapshots = {}
    for space_id, last_serial, removals in states:
        cached = _get_cached_index(space_id, embedder)
        with cached.lock:
            if last_serial > cached.last_serial or removals > cached.removals:
                _refresh_cached_index(cached, space_id, last_serial, removals)
                _evict_least_recently_used()
            if cached.snapshot.present.any():
                snapshots[space_id] = cached.snapshot
    return snapshots


def _get_cached_index(space_id: UUID, embedder: tuple[str, int] | None) -> _CachedIndex:
    with _cache_lock:
        cached = _cached_indexes.get(space_id)
        if cached is None or embedder not in (None, cached.embedder):
            cached = _cached_indexes[space_id] = _CachedIndex(embedder or ("", 0))
        _cached_indexes.move_to_end(space_id)
        return cached


def _refresh_cached_index(cached: _CachedIndex, space_id: UUID, last_serial: int, removals: int) -> None:
    embedder, dimension = cached.embedder
    snapshot, after_serial = cached.snapshot, cached.last_serial
    if removals > cached.removals and len(snapshot):
        [(serials,)] = sql.execute_query(
            "SELECT coalesce(string_agg(int8send(serial), ''), '') FROM memory_entry WHERE space_id = %s",
            [space_id],
        )
        snapshot = snapshot.retain_serials(np.frombuffer(serials, ">i8"))
        if snapshot.present.mean() < 0.75:
            snapshot, after_serial = Snapshot(), 0
    # Reads beyond `last_serial`, because a concurrently updated entry has been assigned a higher serial.
    has_more = True
    while has_more:
        parameters = {"space": space_id, "embedder": embedder, "after": after_serial}
        [(header_bytes, terms, vector_bytes)] = sql.execute_query(_NEW_ROWS_SQL, parameters)
        if header_bytes is None:
            break
        headers = np.frombuffer(header_bytes, HEADER)
        vectors = np.frombuffer(vector_bytes, ">f2").reshape(int(headers["embedded"].sum()), dimension)
        snapshot = snapshot.append_rows(headers, np.frombuffer(terms, "<u4"), quantise_vectors(vectors))
        after_serial, has_more = int(headers["serial"].max()), len(headers) == _PAGE_SIZE
    cached.snapshot = snapshot
    cached.last_serial, cached.removals = (
        max(last_serial, cached.last_serial, after_serial),
        max(removals, cached.removals),
    )


def _evict_least_recently_used() -> None:
    with _cache_lock:
        excess_bytes = (
            sum(cached.snapshot.size_bytes for cached in _cached_indexes.values()) - settings.INDEX_CACHE_MB * 2**20
        )
        while excess_bytes > 0 and len(_cached_indexes) > 1:
            excess_bytes -= _cached_indexes.popitem(last=False)[1].snapshot.size_bytes
