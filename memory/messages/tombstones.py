"""Prevents erased content from being stored again when a client or an import resends its history.

Erasure stores keyed hashes of the content. They apply only to history: the same text in a new message is stored.
"""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

from django.utils.timezone import now

from accounts import sql
from accounts.keys import SpaceKeys
from memory.messages.message_loader import DecryptedMessage, find_stored_digests, hash_content
from memory.models import Role, Tombstone
from memory.text import redaction, spans
from memory.text.filler import is_filler
from memory.text.spans import Span

# A sentence that was redacted several times needs one pass per redaction.
_MAX_REDACTION_PASSES = 20

Cause = Tombstone.Cause
_ALL_CAUSES = tuple(Cause)


class IncomingMessage(NamedTuple):
    content: str
    role: Role
    # Set only if the sender supplied a message id or a timestamp.
    id_digest: bytes | None = None
    at: datetime | None = None


class TombstoneData(NamedTuple):
    spans: list[int] | None
    said_at: datetime


def _hash_sentence(keys: SpaceKeys, author_id: int, sentence: str) -> bytes:
    return keys.compute_digest("sentence", str(author_id), sentence.rstrip())


def _compute_tombstone_entries(
    keys: SpaceKeys, message: DecryptedMessage, removed_spans: list[Span]
) -> Iterator[tuple[bytes, list[int] | None]]:
    if not redaction.remove_spans(message.content, removed_spans):
        yield hash_content(keys, message.author_id, message.content), None
        return
    for start, sentence in spans.iter_sentence_offsets(message.content):
        if sentence_spans := spans.clip_spans(removed_spans, start, start + len(sentence)):
            offsets = [offset for span in sentence_spans for offset in span]
            yield (
                _hash_sentence(keys, message.author_id, sentence),
                offsets if redaction.remove_spans(sentence, sentence_spans) else None,
            )


def create_tombstones(keys: SpaceKeys, erased: Sequence[tuple[DecryptedMessage, list[Span]]], cause: Cause) -> None:
    """Call it before the messages are deleted."""
    message_ids = [message.id for message, _ in erased]
    tombstones = {
        bytes(digest): TombstoneData(None, at)
        for digest, at in sql.execute_query(
            f"SELECT client_id_digest, at FROM {sql.build_id_lookup('memory_message', 'm')}",
            [message_ids, keys.space_id],
        )
    }
    for message, removed_spans in sorted(erased, key=lambda pair: pair[0].at):
        tombstones |= {
            digest: TombstoneData(offsets, message.at)
            for digest, offsets in _compute_tombstone_entries(keys, message, removed_spans)
        }
    save_tombstones(keys, tombstones, cause)


def create_client_id_tombstones(keys: SpaceKeys, message_ids: Sequence[UUID]) -> None:
    """For corrected messages, so that an import does not store their old content as a new message."""
    statement = f"SELECT client_id_digest, at FROM {sql.build_id_lookup('memory_message', 'm')}"
    rows = sql.execute_query(statement, [list(message_ids), keys.space_id])
    save_tombstones(keys, {bytes(digest): TombstoneData(None, at) for digest, at in rows}, Cause.FORGOTTEN)


def find_tombstoned_digests(
    keys: SpaceKeys, digests: Sequence[bytes], causes: Sequence[Cause] = _ALL_CAUSES
) -> set[bytes]:
    return set(_load_tombstones(keys, digests, causes))


def has_tombstones(keys: SpaceKeys) -> bool:
    return bool(sql.execute_query("SELECT FROM memory_tombstone WHERE space_id = %s LIMIT 1", [keys.space_id]))


def save_tombstones(keys: SpaceKeys, tombstones: dict[bytes, TombstoneData], cause: Cause) -> None:
    if tombstones:
        rows = [
            (UUID(bytes=digest), offsets and f"{{{','.join(map(str, offsets))}}}", at)
            for digest, (offsets, at) in tombstones.items()
        ]
        sql.execute_query(
            "INSERT INTO memory_tombstone AS t (space_id, cause, id, spans, said_at)"
            " SELECT %s, %s, id, spans::int[], at"
            " FROM unnest(%b::uuid[], %s::text[], %b::timestamptz[]) given (id, spans, at) ON CONFLICT (space_id, id)"
            " DO UPDATE SET spans = excluded.spans, said_at = greatest(t.said_at, excluded.said_at),"
            " cause = least(t.cause, excluded.cause)",
            [keys.space_id, int(cause), *sql.transpose_rows(rows)],
        )


def _load_tombstones(keys: SpaceKeys, digests: Sequence[bytes], causes: Sequence[Cause]) -> dict[bytes, TombstoneData]:
    rows = sql.execute_query(
        f"SELECT t.id, spans, said_at FROM {sql.build_id_lookup('memory_tombstone', 't')} WHERE cause = ANY(%s::int[])",
        [[UUID(bytes=digest) for digest in set(digests)], keys.space_id, [*map(int, causes)]],
    )
    return {tombstone_id.bytes: TombstoneData(offsets, said_at) for tombstone_id, offsets, said_at in rows}


def _remove_tombstoned_text(
    keys: SpaceKeys, author_id: int, texts: dict[int, str], causes: Sequence[Cause]
) -> Iterator[tuple[int, str, datetime]]:
    """Runs one pass. Yields (index, redacted text, latest tombstone timestamp) for each text with erased content."""
    sentences_by_index = {
        index: [
            (start, sentence, _hash_sentence(keys, author_id, sentence))
            for start, sentence in spans.iter_sentence_offsets(text)
        ]
        for index, text in texts.items()
    }
    content_digests = {index: hash_content(keys, author_id, text) for index, text in texts.items()}
    tombstones = _load_tombstones(
        keys,
        [
            *content_digests.values(),
            *(digest for text_sentences in sentences_by_index.values() for _, _, digest in text_sentences),
        ],
        causes,
    )
    for index, text in texts.items():
        if tombstone := tombstones.get(content_digests[index]):
            yield index, "", tombstone.said_at
            continue
        removed_spans, timestamps = list[Span](), []
        for start, sentence, digest in sentences_by_index[index]:
            if tombstone := tombstones.get(digest):
                offsets = [start + offset for offset in tombstone.spans or (0, len(sentence))]
                removed_spans += zip(offsets[::2], offsets[1::2], strict=True)
                timestamps.append(tombstone.said_at)
        if removed_spans:
            yield index, redaction.remove_spans(text, removed_spans), max(timestamps)


def filter_erased_content(
    keys: SpaceKeys,
    author_id: int,
    incoming_messages: Sequence[IncomingMessage],
    *,
    is_history: bool | None,
    causes: Sequence[Cause] = _ALL_CAUSES,
) -> list[str | None]:
    """Returns the content of each of `incoming_messages` without erased text, or None if nothing remains."""
    contents: list[str | None] = [message.content for message in incoming_messages]
    is_new = is_history is False or (
        is_history is None and len(incoming_messages) == 1 and incoming_messages[0][2:] == (None, None)
    )
    if is_new or not has_tombstones(keys):
        return contents
    redacted_texts: dict[int, str] = {}
    said_at: dict[int, datetime] = {}
    pending = {index: message.content for index, message in enumerate(incoming_messages) if message.content.strip()}
    for _ in range(_MAX_REDACTION_PASSES):
        redactions = list(_remove_tombstoned_text(keys, author_id, pending, causes)) if pending else []
        redacted_texts |= {index: text for index, text, _ in redactions}
        said_at = {index: at for index, _, at in redactions} | said_at
        pending = {index: text for index, text, _ in redactions if text}
    if redacted_texts:
        for index in (
            redacted_texts.keys() if is_history else _find_resent_indexes(keys, author_id, incoming_messages, said_at)
        ):
            # Filler, such as a greeting, that was erased from one session must not be removed from another.
            if not (is_history and is_filler(incoming_messages[index].content)):
                contents[index] = redacted_texts[index] or None
    return contents


def _find_resent_indexes(
    keys: SpaceKeys, author_id: int, incoming_messages: Sequence[IncomingMessage], said_at: dict[int, datetime]
) -> Iterator[int]:
    """Yields the indexes in `said_at` that are resent history, judged by id, timestamp or the other messages."""
    erased_ids = _load_tombstones(
        keys, [message.id_digest for message in incoming_messages if message.id_digest], _ALL_CAUSES
    )
    non_filler_digests = {
        n: hash_content(keys, author_id, a.content) for n, a in enumerate(incoming_messages) if not is_filler(a.content)
    }
    stored_digests = find_stored_digests(keys, non_filler_digests.values())
    is_resent = (
        len({digest for index, digest in non_filler_digests.items() if index in said_at or digest in stored_digests})
        > 1
    )
    last_user_index = max(
        (index for index, message in enumerate(incoming_messages) if message.role == Role.USER), default=0
    )
    is_last_turn_repeated = incoming_messages[last_user_index].content in [
        message.content for message in incoming_messages[:last_user_index]
    ]
    for index, erased_message_at in said_at.items():
        message = incoming_messages[index]
        is_old = (
            message.at <= erased_message_at
            if message.at
            else is_resent and not (is_last_turn_repeated and index >= last_user_index)
        )
        if message.id_digest in erased_ids or (is_old and index in non_filler_digests):
            yield index


def hash_unrecorded_content(keys: SpaceKeys, content_digest: bytes) -> bytes:
    return keys.compute_digest("unrecorded", content_digest.hex())


def create_unrecorded_tombstones(keys: SpaceKeys, author_id: int, texts: Iterable[str]) -> None:
    """For `texts` sent with memory disabled, so that they are not stored when a later call resends them as history."""
    tombstones = {
        hash_unrecorded_content(keys, hash_content(keys, author_id, text)): TombstoneData(None, now()) for text in texts
    }
    save_tombstones(keys, tombstones, Cause.OFF_THE_RECORD)
