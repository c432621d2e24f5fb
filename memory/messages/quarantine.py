"""The `quarantined_by` column, which lists the items for which a row is hidden."""

from collections.abc import Collection
from uuid import UUID

from accounts import sql
from accounts.keys import SpaceKeys


def set_quarantine_holders(keys: SpaceKeys, table: str, item_id: UUID, ids: Collection[UUID]) -> list[UUID]:
    """Quarantines exactly the rows in `ids` for `item_id`. Returns the ids that were or now are quarantined for it."""
    changed_rows = sql.execute_query(
        f"UPDATE memory_{table} SET quarantined_by = nullif(array_remove(quarantined_by, %(item)s)"
        " || CASE WHEN id = ANY(%(ids)b::uuid[]) THEN ARRAY[%(item)s] END, '{}') WHERE space_id = %(space)s"
        " AND (id = ANY(%(ids)b::uuid[]) OR %(item)s = ANY(quarantined_by)) RETURNING id",
        {"space": keys.space_id, "item": item_id, "ids": list(ids)},
    )
    return [row_id for (row_id,) in changed_rows]
