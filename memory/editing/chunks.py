"""Correcting, pinning and setting an expiry on a chunk."""

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from uuid import UUID

from django.utils.timezone import now
from pydantic import StrictBool

from accounts import scope
from accounts.error_codes import ErrorCode
from accounts.errors import Invalid
from accounts.keys import SpaceKeys
from accounts.scope import Actor
from memory.chunks import archive, groups, queries
from memory.chunks.queries import StoredChunk
from memory.chunks.rewriting import locate_chunks
from memory.editing import retention
from memory.erasure import message_rewrite
from memory.facts import versions
from memory.flags import quarantine, review_queue
from memory.ingestion import scheduling
from memory.inputs import Input, Phrase, Timestamp
from memory.messages import held_secrets, message_loader, tombstones
from memory.messages.edits import MessageEdit
from memory.messages.expiry import build_unexpired_filter, get_earliest_time
from memory.models import Chunk, Flag, Statement
from memory.text import chunking, tokens

# Corrected text may be longer than the chunk that it replaces.
_MAX_TOKENS = 2 * chunking.MAX_TOKENS


class ChunkChanges(Input):
    """What is left out stays as it is. A new `text` corrects the message too. A merged chunk changes as a whole."""

    text: Phrase | None = None
    pinned: StrictBool | None = None
    expires_at: Timestamp | None = None


def edit_chunk(actor: Actor, *, chunk_id: UUID, changes: ChunkChanges) -> StoredChunk:
    text, expires_at = changes.text, actor.localize_time(changes.expires_at)
    if text and tokens.count_tokens(text) > _MAX_TOKENS:
        raise Invalid(ErrorCode.CHUNK_TOO_LONG, limit=_MAX_TOKENS)
    if text and not re.search(r"\w", text):
        raise Invalid(ErrorCode.CHUNK_EMPTY)
    if expires_at and expires_at <= now():
        raise Invalid(ErrorCode.EXPIRY_IN_PAST)
    with scope.user_scope(actor) as spaces:
        keys, chunk = queries.lock_editable_chunk(spaces, chunk_id)
        group = groups.get_group_members(keys, [chunk.id])
        chunk_ids = [row.id for row in group]
        if changes.pinned is not None:
            Chunk.objects.filter(space_id=keys.space_id, id__in=chunk_ids).update(pinned=changes.pinned)
        if changes.pinned:
            archive.unarchive_chunks(keys, chunk_ids)
        if "expires_at" in changes.model_fields_set:
            retention.set_expiry(
                actor, keys, expires_at, chunks=group, statements=_find_statements_to_expire(keys, group, expires_at)
            )
        if text:
            _replace_text(keys, group, text, user_id=actor.user_id)
        return queries.require_chunk(keys, chunk_id)


def _find_statements_to_expire(keys: SpaceKeys, group: list[Chunk], expires_at: datetime | None) -> list[Statement]:
    """Returns the statements extracted from the chunks in `group`, except those with an earlier expiry."""
    statements = Statement.objects.filter(
        build_unexpired_filter(), space_id=keys.space_id, message_id__in=[c.message_id for c in group]
    )
    return [
        statement
        for statement in statements
        for chunk in group
        if statement.message_id == chunk.message_id
        and versions.decrypt_claim(keys, statement).quote in chunk.decrypt_field(keys, "text")
        and (
            statement.own_expires_at == chunk.own_expires_at
            or (expires_at and get_earliest_time(expires_at, statement.own_expires_at) == expires_at)
        )
    ]


def _replace_text(keys: SpaceKeys, chunks: Sequence[Chunk], text: str, *, user_id: int) -> None:
    """Replaces the text of `chunks` with `text`, in the chunks and in their source messages."""
    messages, chunk_ids = (
        message_loader.load_messages(keys, [chunk.message_id for chunk in chunks], verbatim=True),
        {c.id for c in chunks},
    )
    chunk_spans = locate_chunks(keys, messages)
    edits = [
        MessageEdit(m, [span for chunk, span in chunk_spans[m.id] if chunk.id in chunk_ids], text) for m in messages
    ]
    quarantine.require_unblocked_text(keys, user_id, text)
    tombstones.create_client_id_tombstones(keys, [message.id for message in messages])
    # Detect secrets before the chunks are rewritten, because chunk text omits held secrets.
    for edit in edits:
        held_secrets.detect_secrets(keys, [replace(edit.message, content=edit.new_content)], session="")
    message_rewrite.apply_message_edits(keys, edits, user_id=user_id)
    scheduling.schedule_fact_reextraction(
        keys, message_loader.load_messages(keys, [message.id for message in messages])
    )
    review_queue.flag_suspicious_items(keys, Flag.Kind.CHUNK, [(chunk.id, chunk.author_id, text) for chunk in chunks])
