"""Queries for chunks and their sources."""

from collections.abc import Iterable
from datetime import datetime
from uuid import UUID

from pydantic import BaseModel, Field
from pydantic.json_schema import SkipJsonSchema

from accounts import scope, sql, users
from accounts.error_codes import ErrorCode
from accounts.errors import NotFound
from accounts.keys import SpaceKeys
from accounts.scope import Actor, Spaces
from memory import paging
from memory.messages import sources
from memory.messages.expiry import build_unexpired_filter, build_unexpired_sql, build_visible_sql
from memory.models import Chunk, Message, Role


class StoredChunk(BaseModel):
    id: UUID
    text: str
    role: Role
    name: str | None
    at: datetime
    pinned: bool
    archived: bool
    expires_at: datetime | None
    space: UUID
    author: str | None = Field(description="Whose account it came from, in a shared space.")
    sources: list[sources.Source]
    # The id of the chunk's message or, for a reply, of the preceding message, if a fact was extracted from it.
    stated_in: SkipJsonSchema[UUID | None] = Field(exclude=True)


_STATEMENT_MESSAGE_SQL = (
    "(SELECT t.message_id FROM memory_statement t WHERE t.space_id = c.space_id AND t.message_id = {} LIMIT 1)"
)
_PREVIOUS_MESSAGE_SQL = (
    "(SELECT p.id FROM memory_message p WHERE p.space_id = m.space_id AND p.session_id = m.session_id"
    " AND (p.at, p.position) < (m.at, m.position) ORDER BY p.at DESC, p.position DESC LIMIT 1)"
)


def load_chunks(keys: SpaceKeys, ids: Iterable[UUID]) -> dict[UUID, StoredChunk]:
    rows = sql.execute_query(
        "SELECT c.id, c.text, m.role, m.name, c.at, c.pinned, c.archived_at IS NOT NULL, c.expires_at,"
        f" c.represents, {users.build_author_sql(keys, 'c')},"
        f" coalesce({_STATEMENT_MESSAGE_SQL.format('m.id')},"
        f" CASE WHEN m.role = 'assistant' THEN {_STATEMENT_MESSAGE_SQL.format(_PREVIOUS_MESSAGE_SQL)} END),"
        f" {sources.SOURCE_COLUMNS} FROM {sql.build_id_lookup('memory_chunk', 'c')}"
        f" {sources.build_source_join_sql('c')}"
        f" WHERE {build_unexpired_sql('c')} AND {build_visible_sql('m')}",
        [list(ids), keys.space_id],
    )
    member_sources = _load_member_sources(keys, [row[0] for row in rows if row[8]])
    return {
        row: StoredChunk(
            id=row,
            text=Chunk.decrypt_value(keys, "text", row, text),
            role=role,
            name=Message.decrypt_value(keys, "name", source[0], name) if name else None,
            at=at,
            pinned=pinned,
            archived=archived,
            expires_at=expires_at,
            space=keys.space_id,
            author=author,
            sources=[sources.decrypt_source(keys, *source), *member_sources.get(row, ())],
            stated_in=stated_in,
        )
        for row, text, role, name, at, pinned, archived, expires_at, _, author, stated_in, *source in rows
    }


def _load_member_sources(keys: SpaceKeys, representative_ids: list[UUID]) -> dict[UUID, list[sources.Source]]:
    sources_by_group: dict[UUID, list[sources.Source]] = {}
    if representative_ids:
        for group_id, *source in sql.execute_query(
            f"SELECT c.merged_into, {sources.SOURCE_COLUMNS} FROM memory_chunk c {sources.build_source_join_sql('c')}"
            f" WHERE c.space_id = %s AND c.merged_into = ANY(%b::uuid[]) AND {build_visible_sql('m')} ORDER BY c.at",
            [keys.space_id, representative_ids],
        ):
            sources_by_group.setdefault(group_id, []).append(sources.decrypt_source(keys, *source))
    return sources_by_group


def lock_editable_chunk(spaces: Spaces, chunk_id: UUID) -> tuple[SpaceKeys, Chunk]:
    """Locks the chunk's space and returns the chunk, if the actor may edit it."""
    rows = Chunk.objects.filter(
        build_unexpired_filter(), space_id__in=spaces.get_readable_ids(), id=chunk_id, quarantined=False
    )
    if unlocked_chunk := rows.first():
        keys = spaces.get_editable_keys(unlocked_chunk.space_id, author_id=unlocked_chunk.author_id)
        scope.lock_space(keys)
        if chunk := rows.first():
            return keys, chunk
    raise NotFound(ErrorCode.CHUNK_NOT_FOUND)


def require_chunk(keys: SpaceKeys, chunk_id: UUID) -> StoredChunk:
    if chunk := load_chunks(keys, [chunk_id]).get(chunk_id):
        return chunk
    raise NotFound(ErrorCode.CHUNK_NOT_FOUND)


def get_chunk(actor: Actor, *, chunk_id: UUID) -> StoredChunk:
    with scope.user_scope(actor) as spaces:
        for keys in spaces.keys.values():
            if chunks := load_chunks(keys, [chunk_id]):
                return chunks[chunk_id]
    raise NotFound(ErrorCode.CHUNK_NOT_FOUND)


def list_chunks(
    actor: Actor, *, space: UUID | None, cursor: str | None, limit: int, archived: bool | None = None
) -> paging.Page[StoredChunk]:
    with scope.user_scope(actor) as spaces:
        rows = Chunk.objects.filter(
            build_unexpired_filter(), space_id__in=spaces.get_readable_ids(space), merged_into=None, quarantined=False
        ).only("at")
        if archived is not None:
            rows = rows.filter(archived_at__isnull=not archived)
        page = paging.paginate_queryset(rows, order_by=("at", "id"), newest_first=True, cursor=cursor, limit=limit)
        chunks: dict[UUID, StoredChunk] = {}
        for space_id in {row.space_id for row in page.results}:
            chunks |= load_chunks(spaces.keys[space_id], [row.id for row in page.results])
    return paging.Page([chunks[row.id] for row in page.results if row.id in chunks], page.cursor)
