"""Moving chunks into and out of the archive."""

from collections.abc import Collection
from uuid import UUID

from accounts import sql
from accounts.keys import SpaceKeys
from memory.index import entries


def set_archived(keys: SpaceKeys, ids: Collection[UUID], *, archived: bool) -> None:
    """Also updates the members of each merged chunk in `ids`."""
    changed_rows = sql.execute_query(
        "UPDATE memory_chunk c SET archived_at = CASE WHEN %(archived)s THEN now() END,"
        " used_at = CASE WHEN %(archived)s THEN used_at ELSE now() END"
        " FROM (SELECT id FROM unnest(%(ids)b::uuid[]) id UNION SELECT m.id FROM unnest(%(ids)b::uuid[]) head,"
        " LATERAL (SELECT id FROM memory_chunk WHERE space_id = %(space)s AND merged_into = head OFFSET 0) m) chosen"
        " WHERE c.space_id = %(space)s AND c.id = chosen.id AND (archived_at IS NULL) = %(archived)s RETURNING c.id",
        {"archived": archived, "ids": list(ids), "space": keys.space_id},
    )
    entries.sync_chunk_state(keys, [chunk_id for (chunk_id,) in changed_rows])


def unarchive_chunks(keys: SpaceKeys, ids: Collection[UUID]) -> None:
    set_archived(keys, ids, archived=False)
