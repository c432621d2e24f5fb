"""Records chunk usage. Searches only enqueue; a background thread writes the counts and skips locked rows."""

import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from queue import SimpleQueue
from uuid import UUID

from django.db import DatabaseError, connection

from accounts import scope, sql
from accounts.errors import NotFound
from memory.jobs import job_queue
from memory.models import Job
from memory.retrieval.ranking import Hit

_FLUSH_INTERVAL_SECONDS = 2
_pending_uses = SimpleQueue[tuple[UUID, UUID]]()


def record_chunk_usage(user_id: int, hits: Iterable[Hit]) -> None:
    for hit in hits:
        _pending_uses.put((hit.space_id, hit.id))
        if hit.archived:
            job_queue.enqueue_unique_job(
                hit.space_id, user_id=user_id, kind=Job.Kind.REVIVE, queue=Job.Queue.INDEX, target=hit.id
            )
    _start_writer()


@cache
def _start_writer() -> None:
    threading.Thread(target=_run_flush_loop, name="usage", daemon=True).start()


def _run_flush_loop() -> None:
    while True:
        time.sleep(_FLUSH_INTERVAL_SECONDS)
        uses: dict[UUID, Counter[UUID]] = defaultdict(Counter)
        for _ in range(_pending_uses.qsize()):
            space_id, chunk_id = _pending_uses.get()
            uses[space_id][chunk_id] += 1
        for space_id, counts in uses.items():
            # Errors are ignored: a lost update only lowers a chunk's usage count slightly.
            with suppress(DatabaseError, NotFound), scope.space_scope(space_id):
                sql.execute_query(
                    "UPDATE memory_chunk c SET used_at = now(), uses = uses + given.count"
                    " FROM unnest(%(ids)b::uuid[], %(counts)b::int[]) AS given (id, count)"
                    " WHERE c.space_id = %(space)s AND c.id = given.id AND c.id = ANY(ARRAY(SELECT id FROM memory_chunk"
                    " WHERE space_id = %(space)s AND id = ANY(%(ids)b::uuid[]) FOR NO KEY UPDATE SKIP LOCKED))",
                    {"space": space_id, "ids": list(counts), "counts": list(counts.values())},
                )
        connection.close()
