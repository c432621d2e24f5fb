"""Decrypted messages, as jobs and prompts read them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache
from typing import Any
from uuid import UUID

from accounts import sql
from accounts.keys import SpaceKeys
from memory.jobs.leases import SourcesChanged
from memory.messages.expiry import build_visible_sql, get_earliest_time
from memory.models import Message, Role, Secret
from memory.text import secrets

# System prompts and tool output are stored, but no memory is derived from them.
DIALOGUE_ROLES = (Role.USER, Role.ASSISTANT)
REMEMBERED_ROLES = (*DIALOGUE_ROLES, Role.DOCUMENT)


@dataclass(frozen=True)
class DecryptedMessage:
    id: UUID
    session_id: UUID
    author_id: int
    role: Role
    name: str | None
    content: str
    tokens: int
    at: datetime
    position: int
    expires_at: datetime | None
    own_expires_at: datetime | None = None
    hidden_at: datetime | None = None
    off_the_record: bool = False

    @property
    def visible_until(self) -> datetime | None:
        return get_earliest_time(self.expires_at, self.hidden_at)


def load_messages(keys: SpaceKeys, ids: Iterable[UUID], *, verbatim: bool = False) -> list[DecryptedMessage]:
    """Returns the visible messages among `ids`, oldest first, with held secrets redacted.

    With `verbatim`, which erasure uses, returns every existing message with its stored content.
    """
    if not (ids := list(set(ids))):
        return []
    rows = sql.execute_query(
        "SELECT m.id, session_id, author_id, role, name, content, tokens, at, position, expires_at, own_expires_at,"
        f" veiled_at, off_the_record FROM {sql.build_id_lookup('memory_message', 'm')}"
        f" WHERE {'true' if verbatim else build_visible_sql('m')} ORDER BY at, position, m.id",
        [ids, keys.space_id],
    )
    messages = [_decrypt_message_row(keys, *row) for row in rows]
    if verbatim or not (secrets_by_session := load_held_secrets(keys, {message.session_id for message in messages})):
        return messages
    return [
        replace(m, content=secrets.redact_values(m.content, secrets_by_session.get(m.session_id, []))) for m in messages
    ]


def load_held_secrets(keys: SpaceKeys, session_ids: set[UUID]) -> dict[UUID, list[str]]:
    """Returns secret values by session id, because a reply can repeat a secret in a form that detection misses."""
    secrets_by_session: dict[UUID, list[str]] = {}
    for secret_id, session_id, value in sql.execute_query(
        "SELECT id, session_id, value FROM memory_secret"
        " WHERE space_id = %s AND session_id = ANY(%b::uuid[]) AND NOT released",
        [keys.space_id, list(session_ids)],
    ):
        secrets_by_session.setdefault(session_id, []).append(Secret.decrypt_value(keys, "value", secret_id, value))
    return secrets_by_session


def _decrypt_message_row(
    keys: SpaceKeys,
    message_id: UUID,
    session_id: UUID,
    author_id: int,
    role: str,
    name: bytes | None,
    content: bytes,
    *other_columns: Any,
) -> DecryptedMessage:
    speaker = Message.decrypt_value(keys, "name", message_id, name) if name else None
    return DecryptedMessage(
        message_id,
        session_id,
        author_id,
        Role(role),
        speaker,
        Message.decrypt_value(keys, "content", message_id, content),
        *other_columns,
    )


def hash_content(keys: SpaceKeys, author_id: int, content: str) -> bytes:
    return keys.compute_digest("content", str(author_id), content.strip())


def find_stored_digests(keys: SpaceKeys, digests: Iterable[bytes]) -> set[bytes]:
    """Returns the `digests` that equal the `content_digest` of a stored message."""
    rows = sql.execute_query(
        "SELECT digest FROM unnest(%b::bytea[]) digest,"
        " LATERAL (SELECT FROM memory_message WHERE space_id = %s AND content_digest = digest LIMIT 1) m",
        [list(digests), keys.space_id],
    )
    return {digest for (digest,) in rows}


def scan_messages(
    keys: SpaceKeys, predicate: Callable[[str], bool], *, author_id: int | None, role: Role | None
) -> list[UUID]:
    """Returns the ids of the messages, including hidden ones, whose content satisfies `predicate`.

    If `role` is None, a message also matches when its speaker's name satisfies `predicate`.
    """
    statement = (
        "SELECT id, content, name FROM memory_message WHERE space_id = %s"
        " AND author_id = coalesce(%s, author_id) AND role = coalesce(%s, role)"
    )
    cached_predicate = cache(predicate)
    with sql.stream_rows(statement, [keys.space_id, author_id, role and role.value]) as rows:
        return [
            message_id
            for message_id, content, name in rows
            if predicate(Message.decrypt_value(keys, "content", message_id, content))
            or (name and not role and cached_predicate(Message.decrypt_value(keys, "name", message_id, name)))
        ]


def require_unchanged_messages(keys: SpaceKeys, messages: Sequence[DecryptedMessage]) -> None:
    """Raises `SourcesChanged` if any of `messages` was edited or erased, so that a job writes no stale results."""
    if set(load_messages(keys, [message.id for message in messages])) != set(messages):
        raise SourcesChanged
