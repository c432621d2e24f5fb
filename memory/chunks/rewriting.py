"""Keeping chunks consistent with edited or erased messages. Callers hold the space's lock."""

import re
from collections import defaultdict
from collections.abc import Sequence
from uuid import UUID

from accounts import sql
from accounts.keys import SpaceKeys
from memory.chunks import groups, indexing
from memory.index import entries
from memory.messages import message_loader
from memory.messages.edits import MessageEdit
from memory.messages.message_loader import DecryptedMessage
from memory.models import Chunk, Secret
from memory.text import redaction, secrets, spans
from memory.text.spans import Span


def locate_chunks(keys: SpaceKeys, messages: Sequence[DecryptedMessage]) -> dict[UUID, list[tuple[Chunk, Span]]]:
    """Returns each message's chunks with their spans in its content. A placeholder matches any held secret."""
    messages_by_id, located = (
        {message.id: message for message in messages},
        defaultdict[UUID, list[tuple[Chunk, Span]]](list),
    )
    for chunk in Chunk.objects.filter(space_id=keys.space_id, message_id__in=messages_by_id).order_by("part"):
        message, text = messages_by_id[chunk.message_id], chunk.decrypt_field(keys, "text")
        start = located[message.id][-1][1][1] if located[message.id] else 0
        if (offset := message.content.find(text, start)) >= 0:
            located[message.id].append((chunk, (offset, offset + len(text))))
            continue
        held_secrets = Secret.objects.filter(space_id=keys.space_id, session_id=message.session_id)
        values = sorted(
            [secrets.PLACEHOLDER, *(secret.decrypt_field(keys, "value") for secret in held_secrets)],
            key=len,
            reverse=True,
        )
        secret_pattern = f"(?>{'|'.join(map(re.escape, values))})"
        match = re.compile(secret_pattern.join(map(re.escape, text.split(secrets.PLACEHOLDER)))).search(
            message.content, start
        )
        located[message.id].append((chunk, match.span() if match else (start, len(message.content))))
    return located


def rewrite_chunks(keys: SpaceKeys, edits: Sequence[MessageEdit], user_id: int | None) -> int:
    """Returns the number of chunks that were changed or deleted."""
    remaining_texts = {edit.message.id: edit.new_content for edit in edits}
    rows = Chunk.objects.filter(space_id=keys.space_id)
    deleted_ids = list(
        rows.filter(
            message_id__in=[message_id for message_id, text in remaining_texts.items() if not text]
        ).values_list("id", flat=True)
    )
    partial_edits = [edit for edit in edits if remaining_texts[edit.message.id]]
    located = locate_chunks(keys, [edit.message for edit in partial_edits])
    secrets_by_session = message_loader.load_held_secrets(keys, {edit.message.session_id for edit in partial_edits})
    changed = []
    for edit in partial_edits:
        for chunk, (start, end) in located[edit.message.id]:
            if removed_spans := spans.clip_spans(edit.removed_spans, start, end):
                text = redaction.remove_spans(edit.message.content[start:end], removed_spans, edit.replacement)
                if text := secrets.redact_values(text, secrets_by_session.get(edit.message.session_id, [])):
                    chunk.encrypt_fields(keys, text=text)
                    changed.append((edit.message, chunk))
                else:
                    deleted_ids.append(chunk.id)
    groups.remove_from_groups(keys, [*deleted_ids, *(chunk.id for _, chunk in changed)])
    sql.execute_query(
        "DELETE FROM memory_chunk WHERE space_id = %s AND id = ANY(%b::uuid[])", [keys.space_id, deleted_ids]
    )
    for _, chunk in changed:
        rows.filter(id=chunk.id).update(text=chunk.text, compared=False)
    changed_ids = [chunk.id for _, chunk in changed]
    entries.remove_entries(keys, changed_ids)
    entries.add_entries(
        keys, entries.prepare_entries(keys, indexing.create_items(keys, changed), embed=False), user_id=user_id
    )
    entries.sync_chunk_state(keys, changed_ids)
    return len(deleted_ids) + len(changed)
