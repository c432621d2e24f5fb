"""Secrets that are excluded from memory and from later prompts until their owner releases them.

The stored message is unchanged. `load_messages` replaces each held secret with a placeholder.
"""

import re
from collections.abc import Collection, Sequence
from datetime import datetime
from uuid import UUID

from pydantic import BaseModel

from accounts import scope
from accounts.error_codes import ErrorCode
from accounts.errors import Invalid, NotFound
from accounts.keys import SpaceKeys
from accounts.scope import Actor, Spaces
from memory import paging
from memory.messages import message_loader
from memory.messages.message_loader import REMEMBERED_ROLES, DecryptedMessage
from memory.models import Message, Role, Secret, Session
from memory.text import secrets

MAX_PER_MESSAGE = 1000
# A command to remember, earlier in the secret's sentence. "I can't remember if my PIN is 1234" does not match.
_REMEMBER_COMMAND = re.compile(
    r"(?:^|[.!?。！？\n])\s{0,20}(?:(?:please|also|and|ok|can you|could you),? |请|麻烦|你|帮我"
    r"|替我)*(?:remember\b|记住|记一下|记下)"
    r"[^.!?。！？\n]{0,60}\Z",
    re.IGNORECASE,
)


class HeldSecret(BaseModel):
    id: UUID
    kind: Secret.Kind
    session: str
    space: UUID
    created_at: datetime


def _build_held_secret(secret: Secret, session: str) -> HeldSecret:
    kind = Secret.Kind(secret.kind)
    return HeldSecret(id=secret.id, kind=kind, session=session, space=secret.space_id, created_at=secret.created_at)


def detect_secrets(keys: SpaceKeys, messages: Sequence[DecryptedMessage], *, session: str) -> list[HeldSecret]:
    """Records the secrets in one session's new `messages` as held, except those that the user asks to remember."""
    rows: dict[bytes, Secret] = {}
    released_digests = set()
    for message in (message for message in messages if message.role in REMEMBERED_ROLES):
        detected_secrets = secrets.find_secrets(message.content)
        if len(detected_secrets) > MAX_PER_MESSAGE:
            raise Invalid(ErrorCode.TOO_MANY_SECRETS, limit=MAX_PER_MESSAGE)
        for kind, value, start in detected_secrets:
            digest = keys.compute_digest("secret", str(message.author_id), value)
            rows[digest] = Secret(
                space_id=keys.space_id,
                session_id=message.session_id,
                author_id=message.author_id,
                kind=kind,
                value_digest=digest,
            )
            rows[digest].encrypt_fields(keys, value=value)
            if message.role == Role.USER and _REMEMBER_COMMAND.search(message.content[max(start - 200, 0) : start]):
                released_digests.add(digest)
    if not rows:
        return []
    Secret.objects.bulk_create(rows.values(), ignore_conflicts=True)
    matching_secrets = Secret.objects.filter(space_id=keys.space_id, value_digest__in=rows)
    # A secret that its owner has released stays released when a reply repeats it.
    released_digests |= set(map(bytes, matching_secrets.filter(released=True).values_list("value_digest", flat=True)))
    session_secrets = matching_secrets.filter(session_id=messages[0].session_id)
    session_secrets.filter(value_digest__in=released_digests).update(released=True)
    return [_build_held_secret(secret, session) for secret in session_secrets.filter(released=False)]


def list_held_secrets(actor: Actor, *, cursor: str | None, limit: int) -> paging.Page[HeldSecret]:
    with scope.user_scope(actor) as spaces:
        rows = Secret.objects.filter(space_id__in=spaces.get_readable_ids(), author_id=actor.user_id, released=False)
        page = paging.paginate_queryset(
            rows, order_by=("created_at", "id"), newest_first=True, cursor=cursor, limit=limit
        )
        sessions = Session.objects.filter(
            space_id__in=spaces.get_readable_ids(), id__in=[row.session_id for row in page.results]
        )
        session_names = {
            session.id: session.decrypt_field(spaces.keys[session.space_id], "name") for session in sessions
        }
    return paging.Page([_build_held_secret(row, session_names[row.session_id]) for row in page.results], page.cursor)


def get_secret_for_update(spaces: Spaces, secret_id: UUID) -> tuple[SpaceKeys, Secret]:
    secret = Secret.objects.filter(
        space_id__in=spaces.get_readable_ids(), author_id=spaces.actor.user_id, id=secret_id
    ).first()
    if secret is None:
        raise NotFound(ErrorCode.SECRET_NOT_FOUND)
    keys = spaces.get_writable_keys(secret.space_id)
    scope.lock_space(keys)
    return keys, secret


def _load_verbatim_messages(keys: SpaceKeys, session_id: UUID) -> list[DecryptedMessage]:
    message_ids = Message.objects.filter(space_id=keys.space_id, session_id=session_id).values_list("id", flat=True)
    return message_loader.load_messages(keys, message_ids, verbatim=True)


def find_messages_containing(keys: SpaceKeys, session_id: UUID, value: str) -> list[DecryptedMessage]:
    return [message for message in _load_verbatim_messages(keys, session_id) if value in message.content]


def delete_unused_secrets(keys: SpaceKeys, session_ids: Collection[UUID]) -> None:
    """Deletes the secrets that no message of their session contains. Call it after erasing content."""
    stored_secrets = list(Secret.objects.filter(space_id=keys.space_id, session_id__in=session_ids))
    content_by_session = {
        session_id: "\n".join(message.content for message in _load_verbatim_messages(keys, session_id))
        for session_id in {secret.session_id for secret in stored_secrets}
    }
    unused_ids = [
        secret.id
        for secret in stored_secrets
        if secret.decrypt_field(keys, "value") not in content_by_session[secret.session_id]
    ]
    Secret.objects.filter(space_id=keys.space_id, id__in=unused_ids).delete()
