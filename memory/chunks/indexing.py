"""The index item of a chunk."""

from collections.abc import Sequence
from uuid import UUID
from zoneinfo import ZoneInfo

from accounts import users
from accounts.keys import SpaceKeys
from memory.index.item_features import MAX_CHUNKS_PER_MESSAGE, IndexItem
from memory.messages.message_loader import DecryptedMessage
from memory.models import Chunk


def create_item(message: DecryptedMessage, *, chunk_id: UUID, part: int, text: str, zone: ZoneInfo) -> IndexItem:
    return IndexItem(
        id=chunk_id,
        owner_column="chunk_id",
        text=text,
        speaker=message.name,
        role=message.role,
        thread=message.session_id,
        at=message.at.astimezone(zone),
        position=message.position * MAX_CHUNKS_PER_MESSAGE + part,
        expires_at=message.expires_at,
    )


def create_items(keys: SpaceKeys, chunks: Sequence[tuple[DecryptedMessage, Chunk]]) -> list[IndexItem]:
    """Takes each stored chunk with its message."""
    zones = {author_id: users.get_timezone(author_id) for author_id in {message.author_id for message, _ in chunks}}
    return [
        create_item(
            message,
            chunk_id=chunk.id,
            part=chunk.part,
            text=chunk.decrypt_field(keys, "text"),
            zone=zones[message.author_id],
        )
        for message, chunk in chunks
    ]
