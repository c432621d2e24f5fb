"""Chunks as a derived type."""

from collections.abc import Collection, Iterable, Sequence
from uuid import UUID

from django.db.models import Exists, OuterRef

from accounts.keys import SpaceKeys
from memory.chunks import export, groups, indexing, queries, rewriting
from memory.index import entries, item_features
from memory.index.derived_type import DerivedType, ExportFields, QuarantineChange
from memory.index.item_features import IndexItem
from memory.messages import expiry, message_loader
from memory.messages.edits import MessageEdit
from memory.models import Chunk, Message


def refresh_chunk_expiry(keys: SpaceKeys, chunk_ids: Sequence[UUID] | None = None) -> None:
    """Limits each chunk's expiry to its message's. If `chunk_ids` is None, updates the whole space."""
    limit_sql = expiry.MESSAGE_COLUMN_SQL.format("expires_at")
    entries.sync_chunk_state(keys, expiry.recompute_expiry(keys, "memory_chunk", limit_sql, chunk_ids))


class ChunkType(DerivedType):
    models = (Chunk,)

    def load_index_items(self, keys: SpaceKeys, entry_ids: Sequence[UUID]) -> Iterable[IndexItem]:
        chunks = list(Chunk.objects.filter(space_id=keys.space_id, id__in=entry_ids))
        loaded = message_loader.load_messages(keys, [chunk.message_id for chunk in chunks], verbatim=True)
        messages = {message.id: message for message in loaded}
        return indexing.create_items(keys, [(messages[chunk.message_id], chunk) for chunk in chunks])

    def sync_entries(self, keys: SpaceKeys, entry_ids: Sequence[UUID]) -> None:
        chunks = Chunk.objects.filter(space_id=keys.space_id, id__in=entry_ids)
        with_state = chunks.exclude(archived_at=None, merged_into=None, own_expires_at=None, quarantined=False)
        entries.sync_chunk_state(keys, list(with_state.values_list("id", flat=True)))

    def load_embedding_texts(self, keys: SpaceKeys, entry_ids: Sequence[UUID]) -> dict[UUID, str]:
        chunks = queries.load_chunks(keys, entry_ids).values()
        return {chunk.id: item_features.format_embedding_text(chunk.text, chunk.name) for chunk in chunks}

    def handle_new_vectors(self, keys: SpaceKeys, entry_ids: Sequence[UUID]) -> None:
        groups.set_compared(keys, list(entry_ids), compared=False)

    def erase_for_messages(
        self, keys: SpaceKeys, edits: Sequence[MessageEdit], *, spared_ids: Collection[UUID], user_id: int | None
    ) -> dict[str, int]:
        return {"chunks": rewriting.rewrite_chunks(keys, edits, user_id)}

    def find_source_messages(self, keys: SpaceKeys, item_id: UUID) -> set[UUID]:
        return {chunk.message_id for chunk in groups.get_group_members(keys, [item_id])}

    def apply_quarantine(self, keys: SpaceKeys, change: QuarantineChange) -> None:
        chunks = Chunk.objects.filter(space_id=keys.space_id, message_id__in=change.changed_message_ids)
        chunk_ids = list(chunks.values_list("id", flat=True))
        groups.remove_from_groups(keys, chunk_ids)
        message = Message.objects.filter(space_id=keys.space_id, id=OuterRef("message_id"))
        chunks.update(quarantined=Exists(message.exclude(quarantined_by=None)), compared=False)
        entries.sync_chunk_state(keys, chunk_ids)

    def apply_retention(self, keys: SpaceKeys, changed_message_ids: Collection[UUID], *, user_id: int | None) -> None:
        refresh_chunk_expiry(keys)

    def export_message_fields(self, keys: SpaceKeys, message_ids: Sequence[UUID]) -> ExportFields:
        records = export.export_chunks(keys, message_ids)
        return {message_id: {"chunks": chunks} for message_id, chunks in records.items()}
