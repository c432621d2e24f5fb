"""Operations that start, inspect, cancel and undo imports."""

import math
from datetime import datetime
from uuid import UUID

from pydantic import BaseModel, Field

from accounts import audit, scope, sql
from accounts.error_codes import ErrorCode
from accounts.errors import Conflict, NotFound, Unavailable
from accounts.keys import SpaceKeys
from accounts.scope import Actor, Spaces
from memory import blobs, paging
from memory.blobs import Upload
from memory.erasure import execution
from memory.erasure.plan import Plan
from memory.inputs import ErrorString
from memory.jobs import inline, job_queue
from memory.models import File, Import, Job, Message, Statement, UploadState
from memory.providers import chat_model
from memory.transfer import import_jobs

MAX_IMPORT_BYTES = 10 * 2**30
_MAX_UNFINISHED_IMPORTS, _ERASE_BATCH_SIZE = 20, 5000


class SkipCounts(BaseModel):
    present: int = Field(0, description="Still stored: here, or in the shared space that it came from.")
    forgotten: int = Field(0, description="Forgotten, or said off the record.")
    expired: int = Field(0, description="Past its own expiry, or older than the space's retention period.")
    excluded: int = Field(0, description="Marked as not to be remembered, or another user's.")
    invalid: int = Field(0, description="See `errors`.")


class ImportStatus(BaseModel):
    id: UUID
    space: UUID
    state: UploadState
    progress: float = Field(description="From 0 to 1. What was imported becomes searchable as its jobs finish.")
    imported: int
    skipped: int
    skipped_by_reason: SkipCounts
    errors: list[ErrorString] = Field(description=f"The first {import_jobs.MAX_ERRORS}.")
    model_calls: int = Field(description="About how many calls a model would need to take facts from it.")
    extracting: bool
    created_at: datetime


def _build_import_status(keys: SpaceKeys, row: Import) -> ImportStatus:
    columns = {
        name: getattr(row, name)
        for name in ("id", "state", "progress", "imported", "skipped", "extracting", "created_at")
    }
    return ImportStatus(
        **columns,
        skipped_by_reason=SkipCounts(**row.skip_counts),
        space=row.space_id,
        errors=import_jobs.read_import_errors(keys, row),
        model_calls=math.ceil(row.model_load),
    )


def start_import(actor: Actor, upload: Upload, *, space: UUID | None = None) -> ImportStatus:
    with scope.user_scope(actor) as spaces:
        own_imports = Import.objects.filter(space_id__in=spaces.get_readable_ids(), author_id=actor.user_id)
        if own_imports.filter(state__in=import_jobs.UNFINISHED_STATES).count() >= _MAX_UNFINISHED_IMPORTS:
            raise Conflict(ErrorCode.TOO_MANY_IMPORTS)
    with blobs.copy_upload_to_space(actor, upload, space) as upload, scope.user_scope(actor) as spaces:
        keys = spaces.get_writable_keys(upload.space_id)
        label = File.encrypt_value(keys, "label", upload.id, upload.name)
        File.objects.filter(space_id=keys.space_id, id=upload.id).update(label=label, expires_at=None)
        row = Import.objects.create(space_id=keys.space_id, id=upload.id, author_id=actor.user_id)
        job_queue.enqueue_job(
            keys.space_id, user_id=actor.user_id, kind=Job.Kind.IMPORT, queue=Job.Queue.BULK, targets=[row.id]
        )
        return _build_import_status(keys, row)


def _get_import_row(spaces: Spaces, import_id: UUID, *, locked: bool = False) -> Import:
    row = Import.objects.filter(
        space_id__in=spaces.get_readable_ids(), author_id=spaces.actor.user_id, id=import_id
    ).first()
    if row is None:
        raise NotFound(ErrorCode.IMPORT_NOT_FOUND)
    if locked:
        scope.lock_space(spaces.get_writable_keys(row.space_id))
        row.refresh_from_db()
    return row


def get_import_status(actor: Actor, *, import_id: UUID) -> ImportStatus:
    with scope.user_scope(actor) as spaces:
        row = _get_import_row(spaces, import_id)
        return _build_import_status(spaces.keys[row.space_id], row)


def list_imports(actor: Actor, *, cursor: str | None, limit: int) -> paging.Page[ImportStatus]:
    with scope.user_scope(actor) as spaces:
        rows = Import.objects.filter(space_id__in=spaces.get_readable_ids(), author_id=actor.user_id)
        page = paging.paginate_queryset(
            rows, order_by=("created_at", "id"), newest_first=True, cursor=cursor, limit=limit
        )
        return paging.Page([_build_import_status(spaces.keys[row.space_id], row) for row in page.results], page.cursor)


def _stop_import(row: Import, state: str) -> None:
    File.objects.filter(space_id=row.space_id, id=row.id).delete()
    row.state, row.extracting = state, False
    row.save(update_fields=["state", "extracting"])


def cancel_import(actor: Actor, *, import_id: UUID) -> ImportStatus:
    """Stops parsing and model extraction. Data that is already imported is kept."""
    with scope.user_scope(actor) as spaces:
        row = _get_import_row(spaces, import_id, locked=True)
        _stop_import(row, UploadState.CANCELLED if row.state in import_jobs.UNFINISHED_STATES else row.state)
        return _build_import_status(spaces.keys[row.space_id], row)


def undo_import(actor: Actor, *, import_id: UUID) -> None:
    """Erases the imported data. Unlike forgetting, this allows the same file to be imported again."""
    with scope.user_scope(actor) as spaces:
        _stop_import(row := _get_import_row(spaces, import_id, locked=True), UploadState.UNDONE)
        audit.record_event(
            audit.Action.ERASED, actor_id=actor.user_id, subject_id=actor.user_id, counts={"messages": row.imported}
        )
        inline.run_job_inline(
            run_undo_import_job, row.space_id, kind=Job.Kind.UNDO_IMPORT, user_id=actor.user_id, targets=[row.id]
        )


def run_undo_import_job(job: Job) -> None:
    with scope.space_scope(job.space_id) as keys:
        scope.lock_space(keys)
        for table in ("message", "statement"):
            _drop_import_reference(keys, table, job.targets[0])
    has_more = True
    while has_more:
        with scope.space_scope(job.space_id) as keys:
            scope.lock_space(keys)
            import_filter = {"space_id": job.space_id, "import_id": job.targets[0]}
            plan = Plan(
                space=job.space_id,
                messages=set(Message.objects.filter(**import_filter).values_list("id", flat=True)[:_ERASE_BATCH_SIZE]),
            )
            if not (has_more := len(plan.messages) == _ERASE_BATCH_SIZE):
                plan.statements = set(
                    Statement.objects.filter(**import_filter, message_id=None).values_list("id", flat=True)
                )
            execution.execute_plan(keys, plan, user_id=None, cause=None)


def _drop_import_reference(keys: SpaceKeys, table: str, import_id: UUID) -> None:
    """Removes `import_id` from rows that another import also contained, and reassigns them to that import."""
    sql.execute_query(
        f"UPDATE memory_{table} SET other_import_ids = array_remove(other_import_ids, %(import)s)"
        " WHERE space_id = %(space)s AND import_id IS NOT NULL AND %(import)s = ANY(other_import_ids)",
        {"space": keys.space_id, "import": import_id},
    )
    sql.execute_query(
        f"UPDATE memory_{table} SET import_id = other_import_ids[1], other_import_ids = other_import_ids[2:]"
        " WHERE space_id = %s AND import_id = %s AND other_import_ids <> '{}'",
        [keys.space_id, import_id],
    )


def start_fact_extraction(actor: Actor, *, import_id: UUID, calls: int) -> ImportStatus:
    """Schedules fact extraction by the model. `calls` confirms that the user has seen the estimated call count."""
    with scope.user_scope(actor) as spaces:
        row = _get_import_row(spaces, import_id, locked=True)
        if not chat_model.is_memory_model_enabled():
            raise Unavailable(ErrorCode.MEMORY_MODEL_NOT_CONFIGURED)
        if row.state != UploadState.DONE or row.extracting:
            raise Conflict(ErrorCode.IMPORT_NOT_EXTRACTABLE)
        if calls < math.ceil(row.model_load):
            raise Conflict(ErrorCode.MODEL_CALL_LIMIT_TOO_LOW, call_count=math.ceil(row.model_load))
        row.extracting = True
        row.save(update_fields=["extracting"])
        targets = [row.id, UUID(int=0)]
        job_queue.enqueue_job(
            row.space_id, user_id=actor.user_id, kind=Job.Kind.EXTRACT_IMPORT, queue=Job.Queue.MODEL, targets=targets
        )
        return _build_import_status(spaces.keys[row.space_id], row)
