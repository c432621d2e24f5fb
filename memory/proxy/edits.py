"""Detects that a client has edited a message of a named session, and erases the old version."""

from collections.abc import Sequence
from itertools import takewhile
from operator import eq
from uuid import UUID

from accounts import scope
from accounts.keys import SpaceKeys
from accounts.scope import Actor
from memory.erasure import execution
from memory.messages import message_loader, tombstones
from memory.models import Message, Role
from memory.proxy.history_comparison import HistoryComparison, PromptLine
from memory.text.scripts import split_words


def hash_parents(keys: SpaceKeys, lines: Sequence[PromptLine], indexes: Sequence[int]) -> dict[int, bytes]:
    """For each of the user's lines in `indexes`, a digest of the user's message and the reply before it."""
    digests, previous, selected = dict[int, bytes](), ("", ""), set(indexes)
    for index, line in enumerate(lines):
        if line.role == Role.USER and line.content:
            digests |= {index: keys.compute_digest("parent", *previous)} if index in selected else {}
            previous = line.content, ""
        elif line.content:
            previous = previous[0], line.content
    return digests


def is_revision(old: str, new: str) -> bool:
    """Whether `old` and `new` differ in one contiguous span that is at most half of the longer text."""
    old_words, new_words = split_words(old), split_words(new)
    shared_count = sum(
        len(list(takewhile(bool, map(eq, old_words[::step], new_words[::step], strict=False)))) for step in (1, -1)
    )
    return 2 * shared_count >= max(len(old_words), len(new_words))


def find_replaced(
    actor: Actor, keys: SpaceKeys, lines: Sequence[PromptLine], comparison: HistoryComparison
) -> list[UUID]:
    """Returns the ids of stored messages replaced by an unseen message with the same parent, and of their replies."""
    stored_messages, root_digest = comparison.session.messages, keys.compute_digest("parent", "", "")
    user_messages = [message for message in stored_messages if message.role == Role.USER]
    if not user_messages:
        return []
    # A new message after the session's last one replaces nothing, even if an earlier message has the same parent.
    appended_index = len(lines) - 1 if user_messages[-1].id in comparison.stored_ids.values() else None
    if not (indexes := [index for index in comparison.unseen_indexes if index != appended_index]):
        return []
    sent_digests = {message_loader.hash_content(keys, actor.user_id, text) for text in comparison.contents if text}
    absent_indexes = {
        m.parent_digest: n
        for n, m in enumerate(stored_messages)
        if m.role == Role.USER and m.digest not in sent_digests
    }
    # A client that sends no history gives every message the root as its parent.
    may_edit_first = len(user_messages) == 1 or any(m.parent_digest not in (None, root_digest) for m in user_messages)
    replaced_ids = []
    for index, parent in hash_parents(keys, lines, indexes).items():
        if parent not in absent_indexes or (parent == root_digest and not may_edit_first):
            continue
        old_message, *later_messages = stored_messages[absent_indexes[parent] :]
        reply_ids = [message.id for message in takewhile(lambda message: message.role != Role.USER, later_messages)]
        # A first message may also begin another chat, and an unanswered one may have been dropped after an error.
        is_ambiguous = parent == root_digest or not reply_ids
        if not is_ambiguous or is_revision(
            message_loader.load_messages(keys, [old_message.id], verbatim=True)[0].content, comparison.contents[index]
        ):
            replaced_ids += [old_message.id, *reply_ids]
    return replaced_ids


def erase_replaced(actor: Actor, space_id: UUID, message_ids: list[UUID]) -> None:
    """Creates no tombstone for the user's messages, since the user can restore that version. Call outside a scope."""
    with scope.user_scope(actor) as spaces:
        messages = message_loader.load_messages(keys := spaces.get_writable_keys(space_id), message_ids, verbatim=True)
        tombstones.create_unrecorded_tombstones(
            keys, actor.user_id, [m.content for m in messages if m.role == Role.ASSISTANT]
        )
    rows = Message.objects.filter(id__in=message_ids)
    execution.find_and_erase(space_id, lambda search: search.add_messages(rows), author_id=actor.user_id, cause=None)
