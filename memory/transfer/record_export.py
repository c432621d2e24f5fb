"""Reads a user's contributions to a space as records. Each batch is read in its own short transaction.

Records are built without validation, so that any stored value can be exported.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from uuid import UUID

from accounts import scope
from accounts.keys import SpaceKeys
from accounts.scope import Actor
from memory import blobs, paging
from memory.attachments import files
from memory.index.derived_type import ExportFields
from memory.messages.expiry import build_visible_filter
from memory.messages.message_loader import DIALOGUE_ROLES
from memory.models import Message, Role, Secret, Session
from memory.registry import DERIVED_TYPES
from memory.transfer.records import Conversation, ConversationHeader, Document, MessageRecord

_SESSION_PAGE_SIZE, _MAX_BATCH_MESSAGES, _MAX_BATCH_TOKENS = 200, 500, 1_000_000


def _merge_fields(all_fields: Iterable[ExportFields]) -> ExportFields:
    merged: ExportFields = {}
    for fields in all_fields:
        merged |= {row_id: merged.get(row_id, {}) | values for row_id, values in fields.items()}
    return merged


def _build_message_records(keys: SpaceKeys, rows: list[Message]) -> Iterator[tuple[UUID, MessageRecord]]:
    message_ids = [row.id for row in rows]
    derived = _merge_fields(derived_type.export_message_fields(keys, message_ids) for derived_type in DERIVED_TYPES)
    for row in rows:
        # A message without derived data is filler or has pending jobs. An import extracts its facts again.
        fields = {"statements": [], **derived[row.id]} if row.id in derived else {}
        message = MessageRecord.model_construct(
            id=row.decrypt_field(keys, "client_id"),
            role=Role(row.role),
            content=row.decrypt_field(keys, "content"),
            name=row.decrypt_field(keys, "name") if row.name else None,
            at=row.at,
            expires_at=row.own_expires_at,
            folded=row.role in DIALOGUE_ROLES and not row.unfolded,
            quarantined=bool(row.quarantined_by),
            **fields,
        )
        yield row.session_id, message


def _build_conversation_headers(
    actor: Actor, keys: SpaceKeys, sessions: list[Session]
) -> dict[UUID, ConversationHeader]:
    released = Secret.objects.filter(
        space_id=keys.space_id, session_id__in=[row.id for row in sessions], author_id=actor.user_id, released=True
    )
    derived = _merge_fields(derived_type.export_session_fields(keys, sessions) for derived_type in DERIVED_TYPES)
    return {
        row.id: ConversationHeader.model_construct(
            session=row.decrypt_field(keys, "name"),
            # In a shared space, the title is also derived from other users' messages.
            title=row.decrypt_field(keys, "title") if row.title and not keys.shared else None,
            released_secrets=[
                secret.decrypt_field(keys, "value") for secret in released if secret.session_id == row.id
            ],
            **derived.get(row.id, {}),
        )
        for row in sessions
    }


def _batch_message_ids(token_counts: Iterable[tuple[UUID, int]]) -> Iterator[list[UUID]]:
    batch, token_total = list[UUID](), 0
    for message_id, token_count in token_counts:
        batch.append(message_id)
        if (token_total := token_total + token_count) >= _MAX_BATCH_TOKENS or len(batch) == _MAX_BATCH_MESSAGES:
            yield batch
            batch, token_total = [], 0
    if batch:
        yield batch


def export_conversations(actor: Actor, space: UUID) -> Iterator[Conversation]:
    """Yields conversations oldest first, without off-the-record messages."""
    own_messages = Message.objects.filter(space_id=space, author_id=actor.user_id, off_the_record=False).exclude(
        role=Role.DOCUMENT
    )
    cursor, has_more = None, True
    while has_more:
        with scope.contributor_scope(actor, space) as spaces:
            sessions = Session.objects.filter(space_id=space)
            page = paging.paginate_queryset(
                sessions, order_by=("created_at", "id"), newest_first=False, cursor=cursor, limit=_SESSION_PAGE_SIZE
            )
            headers = _build_conversation_headers(actor, spaces.get_readable_keys(space), page.results)
            page_messages = own_messages.filter(session_id__in=headers).order_by("at", "position")
            session_order = {session_id: index for index, session_id in enumerate(headers)}
            token_counts = sorted(
                page_messages.values_list("session_id", "id", "tokens"), key=lambda row: session_order[row[0]]
            )
        for message_ids in _batch_message_ids(row[1:] for row in token_counts):
            with scope.contributor_scope(actor, space) as spaces:
                rows = {
                    row.id: row
                    for row in own_messages.filter(build_visible_filter(to_author=actor.user_id), id__in=message_ids)
                }
                messages = list(
                    _build_message_records(
                        spaces.get_readable_keys(space), [rows[row_id] for row_id in message_ids if row_id in rows]
                    )
                )
            for session_id, group in groupby(messages, key=lambda pair: pair[0]):
                yield Conversation.model_construct(**dict(headers[session_id]), messages=[m for _, m in group])
        cursor, has_more = page.cursor, bool(page.cursor)


def export_documents(actor: Actor, space: UUID) -> Iterator[tuple[Document, Iterator[bytes]]]:
    """Yields each document record with an iterator over the original file's bytes."""
    with scope.contributor_scope(actor, space) as spaces:
        own_files = files.query_visible_files(spaces, space).filter(author_id=actor.user_id).exclude(session_id=None)
        file_ids = list(own_files.order_by("created_at").values_list("id", flat=True))
    for file_id in file_ids:
        with scope.contributor_scope(actor, space) as spaces:
            if (row := own_files.filter(id=file_id).first()) is None:
                continue
            [file] = files.build_attachments(spaces, [row])
            pages = Message.objects.filter(
                build_visible_filter(to_author=actor.user_id),
                space_id=space,
                session_id=row.session_id or row.id,
                role=Role.DOCUMENT,
            )
            messages = [
                message
                for _, message in _build_message_records(
                    spaces.get_readable_keys(space), list(pages.order_by("position"))
                )
            ]
        name = re.sub(r'[\x00-\x1f<>:"/\\|?*]', "_", file.name or "").strip(". ") or "file"
        archive_path = f"files/{file.id}/{name}" if file.original_kept else None
        record = Document.model_construct(
            id=file.id,
            name=file.name,
            file=archive_path,
            pages=file.pages,
            created_at=file.created_at,
            messages=messages,
        )
        yield record, blobs.iter_parts(actor, space, file.id, file.size if archive_path else 0)
