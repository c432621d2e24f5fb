from uuid import UUID

from rest_framework.views import APIView

from accounts.scope import Actor
from memory.chunks import queries
from memory.chunks.queries import StoredChunk
from memory.editing import chunks
from memory.editing.chunks import ChunkChanges
from memory.erasure import requests
from memory.erasure.planner import Selection
from memory.paging import Page
from openclaw_site.api.operations import PageResponse, SpacePageQuery, declare_operation


class ChunkFilter(SpacePageQuery):
    archived: bool | None = None


class ChunkListView(APIView):
    @declare_operation("list_chunks", query=ChunkFilter, response_model=PageResponse[StoredChunk])
    def get(self, actor: Actor, query: ChunkFilter) -> Page[StoredChunk]:
        """Your chunks, newest first."""
        return queries.list_chunks(actor, **dict(query))


class ChunkDetailView(APIView):
    @declare_operation("get_chunk", response_model=StoredChunk)
    def get(self, actor: Actor, chunk_id: UUID) -> StoredChunk:
        """One chunk."""
        return queries.get_chunk(actor, chunk_id=chunk_id)

    @declare_operation("change_chunk", body=ChunkChanges, response_model=StoredChunk)
    def patch(self, actor: Actor, chunk_id: UUID, body: ChunkChanges) -> StoredChunk:
        """Correct, pin or set an expiry."""
        return chunks.edit_chunk(actor, chunk_id=chunk_id, changes=body)

    @declare_operation("erase_chunk", status=204)
    def delete(self, actor: Actor, chunk_id: UUID) -> None:
        """Erase a chunk, its words from its message, the facts that they stated and the replies' echoes of them."""
        requests.erase_selection(actor, Selection(chunks=[chunk_id]))
