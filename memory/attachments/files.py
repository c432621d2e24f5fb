"""Operations that attach, list, download and erase files."""

from collections.abc import Iterator
from datetime import datetime
from uuid import UUID

from django.db.models import Exists, OuterRef, Q, QuerySet
from pydantic import BaseModel, Field

from accounts import scope, users
from accounts.error_codes import ErrorCode
from accounts.errors import Conflict, NotFound, deserialize_errors
from accounts.scope import Actor, Spaces
from memory import blobs, paging
from memory.attachments.attachment_jobs import FileLabel
from memory.blobs import Upload
from memory.erasure import execution, planner
from memory.erasure.execution import Erased
from memory.erasure.plan_builder import PlanBuilder
from memory.inputs import ErrorString, Input, SessionName, Text
from memory.jobs import job_queue
from memory.messages.expiry import build_unexpired_filter, build_visible_filter
from memory.models import File, Job, Message, Session, UploadState

MAX_ATTACHMENT_BYTES = 50 * 2**20


class AttachmentOptions(Input):
    space: UUID | None = None
    session: SessionName | None = Field(None, description="The conversation that it belongs to, and is forgotten with.")
    caption: Text | None = Field(None, description="Words to find it by.")


class Attachment(BaseModel):
    id: UUID
    name: str | None
    size: int
    state: UploadState
    errors: list[ErrorString]
    pages: int
    original_kept: bool = Field(description="False once any of its words have been forgotten.")
    space: UUID
    author: str | None
    created_at: datetime


def attach_upload(actor: Actor, upload: Upload, options: AttachmentOptions) -> Attachment:
    """Identical content from the same user is stored once."""
    with scope.user_scope(actor) as spaces:
        keys = spaces.get_writable_keys(options.space)
        session_digest = keys.compute_digest("session", options.session) if options.session else None
        if actor.paused:
            raise Conflict(ErrorCode.MEMORY_PAUSED)
        if session_digest and Session.objects.filter(
            space_id=keys.space_id, name_digest=session_digest, off_the_record=True
        ):
            raise Conflict(ErrorCode.ATTACHMENT_OFF_THE_RECORD)
        digest = keys.compute_digest("file", str(actor.user_id), upload.sha256)
        duplicate = File.objects.filter(space_id=keys.space_id, digest=digest, attached_in=session_digest).first()
    if duplicate:
        return get_attachment(actor, attachment_id=duplicate.id)
    label = FileLabel(name=upload.name.strip()[-255:] or "file", caption=options.caption or "").model_dump_json()
    with blobs.copy_upload_to_space(actor, upload, options.space) as upload, scope.user_scope(actor) as spaces:
        File.objects.filter(space_id=upload.space_id, id=upload.id).update(
            label=File.encrypt_value(spaces.get_writable_keys(upload.space_id), "label", upload.id, label),
            state=UploadState.WAITING,
            digest=digest,
            attached_in=session_digest,
            expires_at=None,
        )
        job_queue.enqueue_job(
            upload.space_id, user_id=actor.user_id, kind=Job.Kind.READ_FILE, queue=Job.Queue.FILES, targets=[upload.id]
        )
    return get_attachment(actor, attachment_id=upload.id)


def attach_bytes(actor: Actor, data: bytes, *, name: str, options: AttachmentOptions) -> Attachment:
    with blobs.store_temporary_upload(
        actor, [data], name=name, limit=MAX_ATTACHMENT_BYTES, space=options.space
    ) as upload:
        return attach_upload(actor, upload, options)


def _build_pages_subquery() -> QuerySet[Message]:
    return Message.objects.filter(space_id=OuterRef("space_id"), session_id=OuterRef("session_id"))


def query_visible_files(spaces: Spaces, space: UUID | None = None) -> QuerySet[File]:
    """The `hidden` annotation is true if any page is expired or quarantined, which blocks download of the original."""
    readable = build_visible_filter(to_author=spaces.actor.user_id)
    rows = File.objects.filter(
        build_unexpired_filter(), space_id__in=spaces.get_readable_ids(space), state__isnull=False
    )
    rows = rows.filter(Q(session_id=None) | Exists(_build_pages_subquery().filter(readable)))
    return rows.annotate(hidden=Exists(_build_pages_subquery().exclude(readable)))


def build_attachments(spaces: Spaces, files: list[File]) -> list[Attachment]:
    sessions = Session.objects.filter(
        space_id__in=spaces.get_readable_ids(), id__in=[f.session_id for f in files if f.session_id]
    )
    titles = {row.id: row.decrypt_field(spaces.keys[row.space_id], "title") for row in sessions.exclude(title=None)}
    authors = {
        space_id: users.get_author_names(spaces.keys[space_id], {f.author_id for f in files})
        for space_id in {f.space_id for f in files}
    }

    def get_name(file: File) -> str | None:
        if file.label:
            return FileLabel.model_validate_json(file.decrypt_field(spaces.keys[file.space_id], "label")).name
        return titles.get(file.session_id or file.id)

    return [
        Attachment(
            id=file.id,
            name=get_name(file),
            size=file.size,
            state=UploadState(file.state or UploadState.WAITING),
            errors=[deserialize_errors(file.decrypt_field(spaces.keys[file.space_id], "error"))] if file.error else [],
            pages=file.pages_read,
            original_kept=file.kept and not file.hidden,  # type: ignore[attr-defined]
            space=file.space_id,
            author=authors[file.space_id].get(file.author_id),
            created_at=file.created_at,
        )
        for file in files
    ]


def _get_file_row(spaces: Spaces, attachment_id: UUID) -> File:
    if (file := query_visible_files(spaces).filter(id=attachment_id).first()) is None:
        raise NotFound(ErrorCode.FILE_NOT_FOUND)
    return file


def get_attachment(actor: Actor, *, attachment_id: UUID) -> Attachment:
    with scope.user_scope(actor) as spaces:
        return build_attachments(spaces, [_get_file_row(spaces, attachment_id)])[0]


def list_attachments(actor: Actor, *, space: UUID | None, cursor: str | None, limit: int) -> paging.Page[Attachment]:
    with scope.user_scope(actor) as spaces:
        page = paging.paginate_queryset(
            query_visible_files(spaces, space),
            order_by=("created_at", "id"),
            newest_first=True,
            cursor=cursor,
            limit=limit,
        )
        return paging.Page(build_attachments(spaces, page.results), page.cursor)


def stream_original_file(actor: Actor, *, attachment_id: UUID) -> tuple[Attachment, Iterator[bytes]]:
    if not (file := get_attachment(actor, attachment_id=attachment_id)).original_kept:
        raise NotFound(ErrorCode.ORIGINAL_ERASED)
    return file, blobs.iter_parts(actor, file.space, file.id, file.size)


def erase_attachment(actor: Actor, *, attachment_id: UUID) -> Erased:
    with scope.user_scope(actor) as spaces:
        file = _get_file_row(spaces, attachment_id)
        search = PlanBuilder(spaces.get_erasable_keys(file.space_id, author_id=file.author_id), file.author_id)
        search.plan.files.add(file.id)
        search.add_messages(Message.objects.filter(session_id=file.session_id or file.id))
    plans = planner.finalize_plans(actor, [search])
    with scope.user_scope(actor) as spaces:
        return execution.execute_plans(spaces, plans)
