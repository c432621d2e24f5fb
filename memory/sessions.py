"""Sessions and their messages. A session is visible as long as one of its messages is."""

from datetime import datetime
from uuid import UUID

from django.db.models import Exists, OuterRef, Q, QuerySet
from pydantic import BaseModel, Field, StrictBool

from accounts import scope, sql, users
from accounts.error_codes import ErrorCode
from accounts.errors import NotFound
from accounts.keys import SpaceKeys
from accounts.scope import Actor, Spaces
from memory import paging
from memory.inputs import Input, Name
from memory.messages import message_loader, store
from memory.messages.expiry import build_visible_filter, build_visible_sql
from memory.models import Message, Role, Session
from memory.summaries import summariser, summary
from memory.text import tokens

_TITLE_TOKENS = 20


class StoredSession(BaseModel):
    session: str
    space: UUID
    title: str | None = Field(description="The one that it was given, or else its first words.")
    off_the_record: bool
    summary: summary.Summary
    created_at: datetime
    updated_at: datetime


class StoredMessage(BaseModel):
    id: str
    role: Role
    name: str | None
    content: str
    at: datetime
    expires_at: datetime | None
    off_the_record: bool
    author: str | None = Field(description="Whose account it came from, in a shared space.")
    quarantined: bool = Field(description="Held back by a moderator. Only its author sees it.")
    used: list[UUID] = Field(description="For a reply: the facts and chunks that were in its prompt.")


class SessionChanges(Input):
    """What is left out stays as it is."""

    title: Name | None = None
    off_the_record: StrictBool | None = Field(None, description="For the turns that follow.")


def _query_visible_sessions(actor: Actor, space_ids: list[UUID]) -> QuerySet[Session]:
    visible_messages = Message.objects.filter(
        build_visible_filter(to_author=actor.user_id), space_id=OuterRef("space_id"), session_id=OuterRef("id")
    )
    return Session.objects.filter(
        Exists(visible_messages.exclude(role=Role.DOCUMENT)) | Q(off_the_record=True), space_id__in=space_ids
    )


def get_session_row(actor: Actor, keys: SpaceKeys, name: str) -> Session:
    session = (
        _query_visible_sessions(actor, [keys.space_id]).filter(name_digest=keys.compute_digest("session", name)).first()
    )
    if session is None:
        raise NotFound(ErrorCode.SESSION_NOT_FOUND)
    return session


def _build_default_titles(keys: SpaceKeys, session_ids: list[UUID]) -> dict[UUID, str]:
    """Titles are computed from the first user message on every read, so there is no stored copy to erase."""
    first_message_rows = sql.execute_query(
        "SELECT (SELECT id FROM memory_message m WHERE space_id = %s AND session_id = given AND role = 'user'"
        f" AND NOT off_the_record AND {build_visible_sql('m')} ORDER BY at, position LIMIT 1)"
        f" FROM unnest(%b::uuid[]) given",
        [keys.space_id, session_ids],
    )
    first_messages = message_loader.load_messages(
        keys, [message_id for (message_id,) in first_message_rows if message_id]
    )
    return {
        message.session_id: " ".join(tokens.truncate_end(message.content.strip(), _TITLE_TOKENS).split())
        for message in first_messages
    }


def _serialize_sessions(spaces: Spaces, sessions: list[Session]) -> list[StoredSession]:
    titles: dict[UUID, str] = {}
    for space_id in {row.space_id for row in sessions}:
        titles |= _build_default_titles(spaces.keys[space_id], [row.id for row in sessions if row.space_id == space_id])
    return [
        StoredSession(
            session=row.decrypt_field(keys := spaces.keys[row.space_id], "name"),
            space=row.space_id,
            title=row.decrypt_field(keys, "title") if row.title else titles.get(row.id),
            off_the_record=row.off_the_record,
            summary=summary.render_summary(summariser.decrypt_notes(keys, row.id, row.summary)),
            created_at=row.created_at,
            updated_at=row.updated_at,
        )
        for row in sessions
    ]


def get_session(actor: Actor, *, session: str, space: UUID | None = None) -> StoredSession:
    with scope.user_scope(actor) as spaces:
        return _serialize_sessions(spaces, [get_session_row(actor, spaces.get_readable_keys(space), session)])[0]


def update_session(actor: Actor, *, session: str, changes: SessionChanges, space: UUID | None = None) -> StoredSession:
    """A session can be set off the record before it has any message."""
    with scope.user_scope(actor) as spaces:
        keys = spaces.get_writable_keys(space)
        if not changes.off_the_record:
            get_session_row(actor, keys, session)
        row = Session.objects.get(space_id=keys.space_id, id=store.reserve_positions(keys, session, 0).session_id)
        first_message = (
            Message.objects.filter(space_id=keys.space_id, session_id=row.id).order_by("at", "position").first()
        )
        spaces.get_erasable_keys(keys.space_id, author_id=first_message.author_id if first_message else actor.user_id)
        if changes.off_the_record is not None:
            row.off_the_record = changes.off_the_record
        if "title" in changes.model_fields_set:
            row.title = Session.encrypt_value(keys, "title", row.id, changes.title) if changes.title else None
        row.save(update_fields=["off_the_record", "title"])
        return _serialize_sessions(spaces, [row])[0]


def list_sessions(actor: Actor, *, space: UUID | None, cursor: str | None, limit: int) -> paging.Page[StoredSession]:
    with scope.user_scope(actor) as spaces:
        rows = _query_visible_sessions(actor, spaces.get_readable_ids(space))
        page = paging.paginate_queryset(
            rows, order_by=("created_at", "id"), newest_first=True, cursor=cursor, limit=limit
        )
        return paging.Page(_serialize_sessions(spaces, page.results), page.cursor)


def list_messages(
    actor: Actor, *, session: str, space: UUID | None, cursor: str | None, limit: int, newest_first: bool = False
) -> paging.Page[StoredMessage]:
    with scope.user_scope(actor) as spaces:
        keys = spaces.get_readable_keys(space)
        rows = Message.objects.filter(
            build_visible_filter(to_author=actor.user_id),
            space_id=keys.space_id,
            session_id=get_session_row(actor, keys, session).id,
        )
        page = paging.paginate_queryset(
            rows, order_by=("at", "position"), newest_first=newest_first, cursor=cursor, limit=limit
        )
        author_names = users.get_author_names(keys, {row.author_id for row in page.results})
    stored_messages = [
        StoredMessage(
            id=row.decrypt_field(keys, "client_id"),
            role=Role(row.role),
            name=row.decrypt_field(keys, "name") if row.name else None,
            content=row.decrypt_field(keys, "content"),
            at=row.at,
            expires_at=row.expires_at,
            off_the_record=row.off_the_record,
            author=author_names.get(row.author_id),
            quarantined=bool(row.quarantined_by),
            used=row.used or [],
        )
        for row in page.results
    ]
    return paging.Page(stored_messages, page.cursor)
