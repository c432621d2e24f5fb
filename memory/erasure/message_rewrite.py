"""Changing the content of stored messages, together with everything derived from them."""

from collections import Counter
from collections.abc import Collection, Sequence
from uuid import UUID

from accounts import sql
from accounts.keys import SpaceKeys
from memory.index import entries
from memory.messages import expiry, held_secrets, message_loader
from memory.messages.edits import MessageEdit
from memory.models import Message
from memory.registry import DERIVED_TYPES
from memory.text import tokens


def apply_message_edits(
    keys: SpaceKeys, edits: Sequence[MessageEdit], *, spared: Collection[UUID] = (), user_id: int | None
) -> Counter[str]:
    """Deletes the messages that become empty, and returns counts by field name of `Erased`.

    The caller holds the space's lock. Derived items whose ids are in `spared` are kept.
    """
    counts = Counter[str](messages=len(edits))
    for derived_type in DERIVED_TYPES:
        counts.update(derived_type.erase_for_messages(keys, edits, spared_ids=spared, user_id=user_id))
    deleted_ids = [edit.message.id for edit in edits if not edit.new_content]
    sql.execute_query(
        "DELETE FROM memory_message WHERE space_id = %s AND id = ANY(%b::uuid[])", [keys.space_id, deleted_ids]
    )
    updates = [(edit.message, edit.new_content) for edit in edits if edit.new_content]
    for message, content in updates:
        Message.objects.filter(space_id=keys.space_id, id=message.id).update(
            content=Message.encrypt_value(keys, "content", message.id, content),
            content_digest=message_loader.hash_content(keys, message.author_id, content),
            tokens=tokens.count_tokens(content),
        )
    expiry.update_hidden_at(keys, [message.id for message, _ in updates])
    entries.record_removal(keys)
    held_secrets.delete_unused_secrets(keys, {edit.message.session_id for edit in edits})
    return counts
