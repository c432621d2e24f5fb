"""Chunks in the export format."""

from collections import defaultdict
from collections.abc import Sequence
from uuid import UUID

from pydantic import BaseModel, Field

from accounts.keys import SpaceKeys
from memory.inputs import StoredTimestamp
from memory.messages.expiry import build_unexpired_filter
from memory.models import Chunk


class ChunkRecord(BaseModel):
    text: str = Field(min_length=1, max_length=20_000)
    pinned: bool = False
    archived: bool = False
    # It is one of a merged group.
    merged: bool = False
    uses: int = Field(0, ge=0, le=10**9)
    used_at: StoredTimestamp | None = None
    expires_at: StoredTimestamp | None = None


def export_chunks(keys: SpaceKeys, message_ids: Sequence[UUID]) -> dict[UUID, list[ChunkRecord]]:
    """Returns the unexpired chunks by message id."""
    records = defaultdict(list)
    for chunk in Chunk.objects.filter(
        build_unexpired_filter(), space_id=keys.space_id, message_id__in=message_ids
    ).order_by("part"):
        records[chunk.message_id].append(
            ChunkRecord.model_construct(
                text=chunk.decrypt_field(keys, "text"),
                pinned=chunk.pinned,
                archived=chunk.archived_at is not None,
                merged=chunk.represents or chunk.merged_into is not None,
                uses=chunk.uses,
                used_at=chunk.used_at,
                expires_at=chunk.own_expires_at,
            )
        )
    return records
