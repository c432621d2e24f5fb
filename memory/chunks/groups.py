"""Groups of merged chunks. Callers hold the space's lock.

Searches return a group's representative with the sources of all members. The members keep their text and entries.
"""

from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass
from uuid import UUID

from django.db.models import Q

from accounts import sql, users
from accounts.keys import SpaceKeys
from memory.chunks import subsumption
from memory.index import entries
from memory.models import Chunk, Message


@dataclass(frozen=True)
class ComparableChunk:
    id: UUID
    # The speaker, role and retention state, which must be equal for two chunks to merge.
    merge_key: Hashable
    text: subsumption.ComparableText

    def can_subsume(self, other: ComparableChunk) -> bool:
        return self.merge_key == other.merge_key and self.text.can_subsume(other.text)


def load_comparable_chunks(keys: SpaceKeys, ids: Collection[UUID]) -> dict[UUID, ComparableChunk]:
    rows = sql.execute_query(
        "SELECT c.id, c.text, c.at, m.id, m.name, c.author_id, m.role, c.pinned, c.expires_at, c.archived_at IS NULL,"
        f" CASE WHEN c.quarantined THEN c.id END FROM {sql.build_id_lookup('memory_chunk', 'c')}"
        f" {sql.build_lookup_join('memory_message', 'm', 'c', id='c.message_id')}",
        [list(ids), keys.space_id],
    )
    zones = {author_id: users.get_timezone(author_id) for author_id in {row[5] for row in rows}}
    return {
        row: ComparableChunk(
            row,
            (name and Message.decrypt_value(keys, "name", message_id, name), author_id, *rest),
            subsumption.ComparableText(
                Chunk.decrypt_value(keys, "text", row, text), at.astimezone(zones[author_id]).date()
            ),
        )
        for row, text, at, message_id, name, author_id, *rest in rows
    }


def set_compared(keys: SpaceKeys, ids: list[UUID], *, compared: bool) -> None:
    """Sets whether the merge job has processed the chunks. A chunk merged into another remains compared."""
    sql.execute_query(
        "UPDATE memory_chunk c SET compared = %(compared)s FROM unnest(%(ids)b::uuid[]) given (id),"
        f" {sql.build_update_lookup('memory_chunk', 'c')} AND compared <> %(compared)s"
        " AND (%(compared)s OR merged_into IS NULL)",
        {"space": keys.space_id, "ids": ids, "compared": compared},
    )


def get_group_members(keys: SpaceKeys, chunk_ids: Collection[UUID]) -> list[Chunk]:
    """Returns the chunks in `chunk_ids` and all other members of their groups."""
    rows = Chunk.objects.filter(space_id=keys.space_id)
    representative_ids = {
        representative_id or chunk_id
        for chunk_id, representative_id in rows.filter(id__in=chunk_ids).values_list("id", "merged_into")
    }
    # Two queries, because a single query with OR would scan the whole space.
    return [*rows.filter(id__in=representative_ids), *rows.filter(merged_into__in=representative_ids)]


def merge_chunks(keys: SpaceKeys, targets: Mapping[UUID, UUID]) -> None:
    """Merges each key of `targets`, with its members, into the mapped chunk, which inherits its usage statistics."""
    if not targets:
        return
    parameters = {"space": keys.space_id, "members": list(targets), "heads": list(targets.values())}
    pairs_sql = "unnest(%(members)b::uuid[], %(heads)b::uuid[]) given (member, head)"
    member_sql = "SELECT * FROM memory_chunk WHERE space_id = %(space)s AND {} = given.member OFFSET 0"
    sql.execute_query(
        "UPDATE memory_chunk c SET represents = true, uses = c.uses + total, used_at = greatest(c.used_at, latest)"
        " FROM (SELECT head, sum(uses) total, max(coalesce(used_at, created_at)) latest"
        f" FROM {pairs_sql}, LATERAL ({member_sql.format('id')}) m GROUP BY head) summed"
        " WHERE c.space_id = %(space)s AND c.id = summed.head",
        parameters,
    )
    moved_rows = sql.execute_query(
        "UPDATE memory_chunk c SET merged_into = head, represents = false, uses = 0 FROM (SELECT member, head"
        f" FROM {pairs_sql} UNION ALL SELECT m.id, head FROM {pairs_sql},"
        f" LATERAL ({member_sql.format('merged_into')}) m) moving"
        " WHERE c.space_id = %(space)s AND c.id = moving.member RETURNING c.id",
        parameters,
    )
    entries.sync_chunk_state(keys, [chunk_id for (chunk_id,) in moved_rows])


def remove_from_groups(keys: SpaceKeys, chunk_ids: Collection[UUID]) -> None:
    """Removes `chunk_ids` from their groups before an update or deletion, and re-merges the remaining members."""
    rows = Chunk.objects.filter(space_id=keys.space_id)
    merged = rows.filter(Q(represents=True) | Q(merged_into__isnull=False), id__in=chunk_ids)
    if not (group := get_group_members(keys, list(merged.values_list("id", flat=True)))):
        return
    ids = [chunk.id for chunk in group]
    rows.filter(id__in=ids).update(merged_into=None, represents=False, compared=False)
    entries.sync_chunk_state(keys, ids)
    previous_group_ids = {chunk.id: chunk.merged_into or chunk.id for chunk in group}
    remaining = load_comparable_chunks(keys, set(ids) - set(chunk_ids))
    representatives: dict[UUID, list[ComparableChunk]] = {}
    targets = {}
    for member in sorted(remaining.values(), key=lambda member: -len(member.text.clauses)):
        if representative := next(
            (
                representative
                for representative in representatives.setdefault(previous_group_ids[member.id], [])
                if representative.can_subsume(member)
            ),
            None,
        ):
            targets[member.id] = representative.id
        else:
            representatives[previous_group_ids[member.id]].append(member)
    merge_chunks(keys, targets)
