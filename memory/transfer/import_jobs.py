"""Import jobs. Each stores one batch and enqueues the next, so imports are resumable and spaces share workers."""

import io
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from uuid import UUID

from django.db import transaction

from accounts import scope
from accounts.errors import Forbidden, Invalid, NotFound, deserialize_errors, serialize_errors
from accounts.keys import SpaceKeys
from accounts.models import Membership
from accounts.scope import Actor
from memory import blobs
from memory.extraction import extraction_jobs
from memory.ingestion import scheduling
from memory.jobs import job_queue, leases
from memory.messages import message_loader
from memory.models import File, Import, Job, Message, UploadState
from memory.transfer import deduplication, record_import
from memory.transfer.formats import UploadParser
from memory.transfer.records import Conversation, Document, Record, SharedRecord, SkippedRecord, SkipReason

UNFINISHED_STATES = (UploadState.WAITING, UploadState.RUNNING)
_MAX_BATCH_MESSAGES, _MAX_BATCH_RECORDS, _MAX_BATCH_BYTES = 1000, 150, 4 * 2**20
MAX_ERRORS = 1000
_CURSOR_IDLE_TIMEOUT_SECONDS = 300


@dataclass
class _UploadCursor:
    parser: UploadParser
    records: Iterator[Record]
    position: int = 0
    used_at: float = field(default_factory=time.monotonic)


# Per-process cursors by import id. A process without one parses from the start and skips the stored records.
_cursors: dict[UUID, _UploadCursor] = {}
_cursors_lock = threading.Lock()


def _acquire_upload_cursor(row: Import, file: File, name: str, actor: Actor) -> _UploadCursor:
    with _cursors_lock:
        for idle_id in [
            key for key, cached in _cursors.items() if cached.used_at < time.monotonic() - _CURSOR_IDLE_TIMEOUT_SECONDS
        ]:
            del _cursors[idle_id]
        cursor = _cursors.pop(row.id, None)
    if cursor is None or cursor.position > row.position:
        parser = UploadParser(actor.username, actor.zone)
        cursor = _UploadCursor(
            parser,
            parser.parse_records(name, lambda: io.BufferedReader(blobs.BlobReader(row.space_id, row.id, file.size))),
        )
    cursor.position += sum(1 for _ in islice(cursor.records, row.position - cursor.position))
    return cursor


def _read_record_batch(cursor: _UploadCursor) -> tuple[list[Record], bool]:
    """Returns the next records, and whether more may follow."""
    batch, message_count, total_size = [], 0, 0
    for item in cursor.records:
        batch.append(item)
        record = item.record if isinstance(item, SharedRecord) else item
        if isinstance(record, Conversation | Document):
            message_count += len(record.messages)
            total_size += sum(len(message.content) for message in record.messages) + len(
                getattr(record, "data", None) or b""
            )
        if len(batch) >= _MAX_BATCH_RECORDS or message_count >= _MAX_BATCH_MESSAGES or total_size >= _MAX_BATCH_BYTES:
            return batch, True
    return batch, False


def read_import_errors(keys: SpaceKeys, row: Import) -> list[str]:
    return deserialize_errors(row.decrypt_field(keys, "errors")) if row.errors else []


def run_import_job(job: Job) -> None:
    rows = Import.objects.filter(space_id=job.space_id, id=job.targets[0], state__in=UNFINISHED_STATES)
    uploads = File.objects.filter(space_id=job.space_id, id=job.targets[0])
    writers = Membership.objects.filter(space_id=job.space_id, user_id=job.user_id or 0).exclude(
        role=Membership.Role.READER
    )
    with scope.space_scope(job.space_id) as keys:
        row, file, member = rows.first(), uploads.first(), writers.select_related("user").first()
        name = file.decrypt_field(keys, "label") if file else ""
    batch, has_more, cursor = list[Record](), False, None
    if row and file and member:
        actor = replace(Actor.from_user(member.user), paused=False)
        # NotFound means that the import was cancelled concurrently.
        with suppress(NotFound):
            batch, has_more = _read_record_batch(cursor := _acquire_upload_cursor(row, file, name, actor))

    skip_counts = Counter[SkipReason]()
    for index, record in enumerate(batch):
        if isinstance(record, SharedRecord):
            batch[index], counts = deduplication.resolve_shared_record(actor, record, target_id=job.space_id)
            skip_counts += counts
    with leases.complete_job(job) as keys:
        if (row := rows.first()) is None:
            return
        if cursor and uploads.exists() and writers.exists():
            has_more = _store_batch(actor, keys, row, batch, skip_counts) and has_more
            row.progress = cursor.parser.progress if has_more else 1
        else:
            row.state, has_more = UploadState.CANCELLED, False
        if has_more:
            _enqueue_follow_up_job(job, Job.Kind.IMPORT, Job.Queue.BULK, job.targets)
        else:
            _finish_import(job, keys, row)
            uploads.delete()
        row.save()
    if has_more and cursor:
        cursor.position, cursor.used_at = row.position, time.monotonic()
        _cursors[row.id] = cursor


def _enqueue_follow_up_job(job: Job, kind: Job.Kind, queue: Job.Queue, targets: list[UUID]) -> None:
    job_queue.enqueue_job(job.space_id, user_id=job.user_id, kind=kind, queue=queue, targets=targets)


def _store_batch(
    actor: Actor, keys: SpaceKeys, row: Import, batch: list[Record], skip_counts: Counter[SkipReason]
) -> bool:
    """Returns False if the import cannot continue. `skip_counts` covers the items already removed from `batch`."""
    skipped_records = [record for record in batch if isinstance(record, SkippedRecord)]
    errors = [record.error for record in skipped_records if record.error]
    try:
        with transaction.atomic():
            result = record_import.store_records(actor, keys, batch, import_id=row.id)
    except (Invalid, Forbidden) as error:
        row.state, errors = UploadState.FAILED, [error.detail]
    else:
        row.state, row.position, row.imported = (
            UploadState.RUNNING,
            row.position + len(batch),
            row.imported + result.imported_count,
        )
        skip_counts += result.skip_counts
        for record in skipped_records:
            skip_counts[record.reason] += record.messages
        row.skipped, row.skip_counts = row.skipped + skip_counts.total(), dict(skip_counts + Counter(row.skip_counts))
        chunks = (
            c
            for item in batch
            if isinstance(item, Conversation | Document)
            for m in item.messages
            for c in m.chunks or ()
        )
        row.merges |= bool(result.imported_count) and any(chunk.merged for chunk in chunks)
        row.model_load += sum(load for _, load in scheduling.batch_for_model_extraction(result.messages))
    if errors:
        row.encrypt_fields(keys, errors=serialize_errors([*read_import_errors(keys, row), *errors][:MAX_ERRORS]))
    return row.state == UploadState.RUNNING


def _finish_import(job: Job, keys: SpaceKeys, row: Import) -> None:
    if row.state == UploadState.RUNNING:
        has_only_errors = row.errors and row.position == len(read_import_errors(keys, row))
        row.state = UploadState.FAILED if has_only_errors else UploadState.DONE
    if row.merges:
        _enqueue_follow_up_job(job, Job.Kind.MERGE, Job.Queue.BULK, [])


def run_import_extraction_job(job: Job) -> None:
    """Makes one model call for an import's next messages. `job.targets` is the import id and the last message id."""
    import_id, last_message_id = job.targets
    with scope.space_scope(job.space_id) as keys:
        is_extracting = Import.objects.filter(space_id=job.space_id, id=import_id, extracting=True).exists()
        rows = Message.objects.filter(space_id=job.space_id, import_id=import_id, id__gt=last_message_id).order_by("id")
        message_ids = list(rows.values_list("id", flat=True)[: 200 * is_extracting])
        calls = list(
            islice(
                scheduling.batch_for_model_extraction(
                    sorted(message_loader.load_messages(keys, message_ids), key=lambda message: message.id)
                ),
                2,
            )
        )
    job.targets = [message.id for message in calls[0][0]] if calls else []

    def enqueue_next_job() -> None:
        if message_ids:
            _enqueue_follow_up_job(
                job,
                Job.Kind.EXTRACT_IMPORT,
                Job.Queue.MODEL,
                [import_id, job.targets[-1] if calls[1:] else message_ids[-1]],
            )

    extraction_jobs.run_model_extraction_job(job, on_finish=enqueue_next_job)
