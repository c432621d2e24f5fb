"""The per-user storage quota, which an administrator sets."""

import time

from accounts import sql
from accounts.error_codes import ErrorCode
from accounts.errors import Forbidden
from accounts.scope import Actor

# Computing a user's total reads all their rows, so it is cached for this long and incremented on each write.
_CACHE_TTL_SECONDS = 30
_cached_totals: dict[int, tuple[float, int]] = {}


def require_storage_quota(actor: Actor, size: int) -> None:
    """Call this in the actor's scope before storing `size` bytes."""
    if actor.storage_quota is None:
        return
    max_existing_bytes = actor.storage_quota * 2**20 - size
    counted_at, total_bytes = _cached_totals.get(actor.user_id, (-_CACHE_TTL_SECONDS, 0))
    if total_bytes > max_existing_bytes or time.monotonic() - counted_at >= _CACHE_TTL_SECONDS:
        counted_at, total_bytes = time.monotonic(), _count_stored_bytes(actor)
    if total_bytes > max_existing_bytes:
        raise Forbidden(ErrorCode.STORAGE_QUOTA_EXCEEDED)
    _cached_totals[actor.user_id] = counted_at, total_bytes + size


def _count_stored_bytes(actor: Actor) -> int:
    [(total_bytes,)] = sql.execute_query(
        "SELECT coalesce(sum(size), 0) FROM (SELECT space_id, author_id, octet_length(content) size FROM memory_message"
        " UNION ALL SELECT space_id, author_id, size FROM memory_file WHERE kept) stored WHERE author_id = %(user)s"
        " AND space_id IN (SELECT space_id FROM accounts_membership WHERE user_id = %(user)s)",
        {"user": actor.user_id},
    )
    return int(total_bytes)
