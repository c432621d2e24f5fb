"""Enqueues jobs, and finds those that are ready to run."""

from collections.abc import Sequence
from datetime import timedelta
from functools import partial
from uuid import UUID, uuid4

from django.conf import settings
from django.db import transaction
from django.utils.module_loading import import_string

from accounts import sql
from memory.models import Job


def enqueue_job(
    space_id: UUID,
    *,
    user_id: int | None,
    kind: Job.Kind,
    queue: Job.Queue,
    targets: Sequence[UUID],
    load: float = 1,
    delay: timedelta = timedelta(0),
    run_id: int | None = None,
) -> UUID:
    job_id = uuid4()
    sql.execute_query(
        "INSERT INTO memory_job (id, space_id, user_id, run_id, kind, queue, targets, load, state, attempts, failures,"
        " due_at, created_at) VALUES (%s, %s, %s, %s, %s, %s, %s::uuid[], %s, 'waiting', 0, 0,"
        " clock_timestamp() + %s, clock_timestamp())",
        [job_id, space_id, user_id, run_id, kind.value, queue.value, list(targets), float(load), delay],
    )
    if not delay:
        notify_workers(space_id, queue)
    return job_id


def enqueue_unique_job(space_id: UUID, *, user_id: int | None, kind: Job.Kind, queue: Job.Queue, target: UUID) -> None:
    """Enqueues a job unless an identical one is waiting."""
    identical_jobs = Job.objects.filter(space_id=space_id, queue=queue, kind=kind, targets=[target])
    if not identical_jobs.filter(state=Job.State.WAITING).exists():
        identical_jobs.filter(state=Job.State.FAILED).delete()
        enqueue_job(space_id, user_id=user_id, kind=kind, queue=queue, targets=[target])


def release_delayed_job(job_id: UUID, *, more_targets: Sequence[UUID]) -> bool:
    """Makes a delayed job due now, and appends `more_targets`. Returns False if it has already started."""
    space_queues = sql.execute_query(
        "UPDATE memory_job SET due_at = now(), targets = targets || %s::uuid[] "
        "WHERE id = %s AND state = 'waiting' RETURNING space_id, queue",
        [list(more_targets), job_id],
    )
    for space_queue in space_queues:
        notify_workers(*space_queue)
    return bool(space_queues)


def notify_workers(space_id: UUID, queue: str) -> None:
    """Notifies the workers of the space's next job on `queue`, after the current transaction commits."""
    transaction.on_commit(partial(import_string(settings.JOB_ANNOUNCER), space_id, str(queue)))


def get_next_job_id(space_id: UUID, queue: str) -> UUID | None:
    rows = sql.execute_query(
        "SELECT id FROM memory_job WHERE space_id = %(space)s AND queue = %(queue)s AND state = 'waiting'"
        " AND due_at <= now() AND NOT EXISTS (SELECT FROM memory_job WHERE space_id = %(space)s"
        " AND queue = %(queue)s AND state = 'running') ORDER BY due_at LIMIT 1",
        {"space": space_id, "queue": queue},
    )
    return rows[0][0] if rows else None


def list_queues_with_due_jobs() -> list[tuple[UUID, str]]:
    return sql.execute_query(
        "SELECT DISTINCT space_id, queue FROM memory_job WHERE state = 'waiting' AND due_at <= now()"
    )
