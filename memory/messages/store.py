"""Inserting message rows. Only `memory.ingestion.pipeline` calls it, which adds secret detection and jobs."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Annotated
from uuid import UUID, uuid4

from django.db.models import F, Func, QuerySet, UUIDField, Value
from django.db.models.functions import Cast
from django.utils.timezone import now
from pydantic import BeforeValidator, WithJsonSchema

from accounts import sql
from accounts.keys import SpaceKeys
from accounts.scope import Actor
from memory import quota
from memory.inputs import Content, Input, Name, Timestamp
from memory.messages import expiry, tombstones
from memory.messages.message_loader import DIALOGUE_ROLES, DecryptedMessage, hash_content
from memory.models import Message, Role, Session, Statement, Tombstone
from memory.text import tokens

OFF_THE_RECORD_TTL = timedelta(hours=1)


def _validate_input_role(role: object) -> object:
    role = role.strip().lower() if isinstance(role, str) else role
    if role not in _INPUT_ROLES:
        raise ValueError("must be user, assistant, system or tool")
    return role


_INPUT_ROLES = [role.value for role in Role if role != Role.DOCUMENT]
InputRole = Annotated[
    Role, BeforeValidator(_validate_input_role), WithJsonSchema({"type": "string", "enum": _INPUT_ROLES})
]


class NewMessage(Input):
    role: InputRole
    content: Content
    id: Name | None = None
    name: Name | None = None
    at: Timestamp | None = None
    expires_at: Timestamp | None = None


@dataclass(frozen=True)
class PositionReservation:
    """A session's reserved positions and retention settings. Its row is locked, which serialises its writers."""

    session_id: UUID
    first_position: int
    off_the_record: bool
    off_the_record_until: datetime | None
    retention_days: int | None


@dataclass(frozen=True)
class InsertOptions:
    # The row id of each message. By default they are generated.
    ids: Sequence[UUID] = ()
    expires_at: datetime | None = None
    # For a reply: the ids of the memories in its prompt.
    used_memory_ids: list[UUID] | None = None
    off_the_record: bool = False
    # Whether all the messages are resent history, or all are new. By default that is inferred from the messages.
    is_history: bool | None = None
    import_id: UUID | None = None
    tombstone_causes: Sequence[Tombstone.Cause] = tuple(Tombstone.Cause)
    parent_digests: Sequence[bytes | None] = ()
    # Whether off-the-record messages make the session's later replies off the record, until those messages expire.
    hides_echoes: bool = True


DEFAULT_OPTIONS = InsertOptions()


def insert_messages(
    actor: Actor, keys: SpaceKeys, *, session: str, messages: Sequence[NewMessage], options: InsertOptions
) -> list[DecryptedMessage]:
    """Stores the messages whose ids are new, without erased content, and returns those."""
    if options.used_memory_ids is None:
        quota.require_storage_quota(actor, sum(len(message.content.encode()) for message in messages))
    reservation, received_at = reserve_positions(keys, session, len(messages)), now()
    off_the_record = options.off_the_record or actor.paused or reservation.off_the_record
    echo_until = None if expiry.is_expired(reservation.off_the_record_until) else reservation.off_the_record_until
    if off_the_record and options.hides_echoes:
        sessions = Session.objects.filter(space_id=keys.space_id, id=reservation.session_id)
        sessions.update(off_the_record_until=received_at + OFF_THE_RECORD_TTL)
    ids = options.ids or [uuid4() for _ in messages]
    client_ids = [message.id or row_id.hex for message, row_id in zip(messages, ids, strict=True)]
    digests = [hash_client_id(keys, actor.user_id, session, client_id) for client_id in client_ids]
    incoming_messages = [
        tombstones.IncomingMessage(m.content, m.role, digest if m.id else None, actor.localize_time(m.at))
        for m, digest in zip(messages, digests, strict=True)
    ]
    contents = tombstones.filter_erased_content(
        keys, actor.user_id, incoming_messages, is_history=options.is_history, causes=options.tombstone_causes
    )
    batch, rows = [], []
    for index, (message, content) in enumerate(zip(messages, contents, strict=True)):
        if content is None:
            continue
        is_echo = message.role == Role.ASSISTANT and echo_until is not None and not options.import_id
        off_the_record_until = received_at + OFF_THE_RECORD_TTL if off_the_record else echo_until if is_echo else None
        at = actor.localize_time(message.at) or received_at
        own_expires_at = expiry.get_earliest_time(
            options.expires_at, off_the_record_until, actor.localize_time(message.expires_at)
        )
        decrypted_message = DecryptedMessage(
            id=ids[index],
            session_id=reservation.session_id,
            author_id=actor.user_id,
            role=message.role,
            name=message.name or (actor.username if keys.shared and message.role == Role.USER else None),
            content=content,
            tokens=tokens.count_tokens(content),
            at=at,
            position=reservation.first_position + index,
            expires_at=expiry.compute_effective_expiry(
                own_expires_at, at=at, retention_days=reservation.retention_days
            ),
            own_expires_at=own_expires_at,
            off_the_record=off_the_record_until is not None,
        )
        batch.append(decrypted_message)
        parent_digest = options.parent_digests[index] if options.parent_digests else None
        rows.append((*_build_encrypted_row(keys, decrypted_message, client_ids[index], digests[index]), parent_digest))
    if not rows:
        Session.objects.filter(
            space_id=keys.space_id, id=reservation.session_id, next_position=len(messages), off_the_record=False
        ).delete()
        return []
    inserted_rows = sql.execute_query(
        _INSERT_SQL,
        [
            keys.space_id,
            reservation.session_id,
            actor.user_id,
            options.import_id,
            options.used_memory_ids,
            *sql.transpose_rows(rows),
        ],
    )
    expiry.schedule_expiry_job(
        keys.space_id, expiry.get_earliest_time(*(decrypted_message.expires_at for decrypted_message in batch))
    )
    inserted_ids = {message_id for (message_id,) in inserted_rows}
    if len(inserted_ids) < len(batch):
        duplicates = Message.objects.filter(space_id=keys.space_id, client_id_digest__in=digests).exclude(
            id__in=inserted_ids
        )
        add_import_reference(duplicates, options.import_id)
    return [decrypted_message for decrypted_message in batch if decrypted_message.id in inserted_ids]


def hash_client_id(keys: SpaceKeys, author_id: int, session: str, client_id: str) -> bytes:
    return keys.compute_digest("message", str(author_id), session, client_id)


def add_import_reference(rows: QuerySet[Message] | QuerySet[Statement], import_id: UUID | None) -> None:
    """For rows that were sent again, by `import_id` or directly, so that undoing their first import keeps them."""
    imported = rows.filter(import_id__isnull=False)
    if import_id is None:
        imported.update(import_id=None, other_import_ids=None)
    else:
        appended = Func(F("other_import_ids"), Cast(Value(str(import_id)), UUIDField()), function="array_append")
        imported.exclude(import_id=import_id).update(other_import_ids=appended)


_INSERT_SQL = """
    INSERT INTO memory_message (space_id, session_id, author_id, import_id, used, created_at, id,
        client_id, client_id_digest, role, name, content, content_digest, tokens, at, position, unfolded,
        own_expires_at, expires_at, off_the_record, parent_digest)
    SELECT %s, %s, %s, %s, %s::uuid[], now(), * FROM unnest(%b::uuid[], %b::bytea[], %b::bytea[], %b::text[],
        %s::bytea[], %b::bytea[], %b::bytea[], %b::int[], %b::timestamptz[], %b::bigint[], %b::bool[],
        %s::timestamptz[], %s::timestamptz[], %b::bool[], %s::bytea[])
    ON CONFLICT (space_id, client_id_digest) DO NOTHING RETURNING id
"""


def _build_encrypted_row(
    keys: SpaceKeys, message: DecryptedMessage, client_id: str, client_id_digest: bytes
) -> tuple[object, ...]:
    return (
        message.id,
        Message.encrypt_value(keys, "client_id", message.id, client_id),
        client_id_digest,
        message.role.value,
        Message.encrypt_value(keys, "name", message.id, message.name) if message.name else None,
        Message.encrypt_value(keys, "content", message.id, message.content),
        hash_content(keys, message.author_id, message.content),
        message.tokens,
        message.at,
        message.position,
        message.role in DIALOGUE_ROLES and not message.off_the_record,
        message.own_expires_at,
        message.expires_at,
        message.off_the_record,
    )


def reserve_positions(keys: SpaceKeys, session: str, count: int) -> PositionReservation:
    """Creates the session if it does not exist, and reserves its next `count` positions."""
    new_id = uuid4()
    [row] = sql.execute_query(
        "INSERT INTO memory_session AS s (space_id, id, name, name_digest, next_position, created_at, updated_at)"
        " VALUES (%(space)s, %(id)s, %(name)s, %(digest)s, %(count)s, now(), now())"
        " ON CONFLICT (space_id, name_digest) DO UPDATE"
        " SET next_position = s.next_position + excluded.next_position, updated_at = now()"
        " RETURNING id, next_position - %(count)s, off_the_record, off_the_record_until,"
        " (SELECT retention_days FROM accounts_space WHERE id = %(space)s)",
        {
            "space": keys.space_id,
            "id": new_id,
            "name": Session.encrypt_value(keys, "name", new_id, session),
            "digest": keys.compute_digest("session", session),
            "count": count,
        },
    )
    return PositionReservation(*row)
