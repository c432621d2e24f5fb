"""Compares a client's history with stored messages, to determine which content the model may see and which is new."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple
from uuid import UUID

from accounts.keys import SpaceKeys
from accounts.scope import Actor
from memory.messages import message_loader, tombstones
from memory.models import Role
from memory.proxy import alignment, redaction, session_lookup
from memory.proxy.session_lookup import MatchedSession
from memory.text.filler import is_filler


class PromptLine(NamedTuple):
    """One message of the client's prompt."""

    role: str
    # The text that the speaker wrote. Empty for instructions, tool output and pasted context.
    content: str
    token_count: int
    # Its other text: instructions, tool arguments and output, pasted context and reasoning.
    other_texts: tuple[str, ...] = ()


@dataclass(frozen=True)
class HistoryComparison:
    session: MatchedSession
    # Each line's content, with forgotten text removed.
    contents: list[str]
    # The ids of stored messages by line index, and the indexes of the lines to store.
    stored_ids: dict[int, UUID]
    unseen_indexes: list[int]
    # The history contains a user message that was sent off the record.
    has_off_the_record_content: bool


def find_last_user_index(lines: Sequence[PromptLine]) -> int:
    return max((index for index, line in enumerate(lines) if line.role == Role.USER), default=-1)


def _find_new_message_index(lines: Sequence[PromptLine]) -> int | None:
    # After a tool's result, the user's message is history too.
    return len(lines) - 1 if lines[-1].role == Role.USER and lines[-1].content else None


def remove_forgotten_content(actor: Actor, keys: SpaceKeys, lines: Sequence[PromptLine]) -> list[str]:
    contents = [line.content for line in lines]
    if not tombstones.has_tombstones(keys):
        return contents
    history_length = _find_new_message_index(lines)
    cleaned = redaction.remove_forgotten(keys, actor.user_id, contents[:history_length])
    return cleaned + contents[len(cleaned) :]


def compare_history(
    actor: Actor, keys: SpaceKeys, lines: Sequence[PromptLine], session: str | None
) -> HistoryComparison:
    new_index, contents = _find_new_message_index(lines), remove_forgotten_content(actor, keys, lines)
    digests = {n: message_loader.hash_content(keys, actor.user_id, text) for n, text in enumerate(contents) if text}
    history_indexes = [index for index in digests if index != new_index]
    history = [digests[index] for index in history_indexes]
    distinctive_digests = {
        digest for n, digest in digests.items() if lines[n].role == Role.USER and not is_filler(contents[n])
    }
    if session:
        matched_session = session_lookup.find_session_by_name(keys, actor.user_id, session, sent_count=len(history))
    elif history or new_index is None:
        matched_session = session_lookup.find_session_by_history(keys, actor.user_id, history, distinctive_digests)
    else:
        matched_session = session_lookup.find_session_by_first_message(
            keys, actor.user_id, digests[new_index], is_distinctive=digests[new_index] in distinctive_digests
        )
    stored_indexes = dict(
        zip(history_indexes, alignment.find_stored_indexes(history, matched_session.digests), strict=True)
    )
    if new_index is not None:
        stored_indexes[new_index] = alignment.find_retried_message_index(
            history, digests[new_index], matched_session.digests
        )
    # A message sent with memory off has a marker. An expired off-the-record message has a tombstone.
    markers = {
        n: (tombstones.hash_unrecorded_content(keys, digests[n]), digests[n])
        for n in history_indexes
        if stored_indexes[n] is None
    }
    tombstone_digests = (
        tombstones.find_tombstoned_digests(keys, [marker for pair in markers.values() for marker in pair])
        if markers
        else set()
    )
    unrecorded_indexes = {
        n
        for n, (marker, digest) in markers.items()
        if marker in tombstone_digests or (digest in tombstone_digests and digest in distinctive_digests)
    }
    first_unrecorded = min((n for n in unrecorded_indexes if digests[n] in distinctive_digests), default=len(lines))
    stored_ids, unseen_indexes, follows_unseen = {}, [], not matched_session.messages
    for index, stored_index in stored_indexes.items():
        is_unseen = stored_index is None and index not in unrecorded_indexes
        # A reply to a stored message that is not stored itself was truncated, withheld, or modified by the client.
        follows_unseen = is_unseen if lines[index].role == Role.USER else follows_unseen
        # A reply could repeat earlier off-the-record content.
        may_echo = lines[index].role != Role.USER and index > first_unrecorded
        if is_unseen and follows_unseen and not may_echo:
            unseen_indexes.append(index)
        elif stored_index is not None and matched_session.messages[stored_index].visible:
            stored_ids[index] = matched_session.messages[stored_index].id
        elif stored_index is not None and matched_session.messages[stored_index].off_the_record:
            unrecorded_indexes.add(index)
        elif stored_index is not None and index != new_index:
            contents[index] = ""
    return HistoryComparison(
        matched_session,
        contents,
        stored_ids,
        unseen_indexes,
        any(digests[index] in distinctive_digests for index in unrecorded_indexes),
    )
