"""A user's view of their unfinished jobs."""

from datetime import datetime
from typing import NamedTuple
from uuid import UUID

from django.db.models import QuerySet
from django.utils.timezone import now
from pydantic import BaseModel

from accounts import scope, sql
from accounts.error_codes import ErrorCode
from accounts.errors import NotFound, deserialize_errors
from accounts.scope import Actor
from memory import paging
from memory.inputs import ErrorString
from memory.jobs import job_queue
from memory.models import Job, JobError


class UnfinishedJob(BaseModel):
    id: UUID
    kind: Job.Kind
    state: Job.State
    space: UUID
    attempts: int
    error: ErrorString | None
    created_at: datetime


def list_unfinished_jobs(
    actor: Actor, *, state: Job.State | None, cursor: str | None, limit: int
) -> paging.Page[UnfinishedJob]:
    with scope.user_scope(actor) as spaces:
        jobs = Job.objects.filter(user_id=actor.user_id, space_id__in=spaces.get_readable_ids()).defer("targets")
        if state:
            jobs = jobs.filter(state=state)
        page = paging.paginate_queryset(
            jobs, order_by=("created_at", "id"), newest_first=False, cursor=cursor, limit=limit
        )
        errors = JobError.objects.filter(
            space_id__in=spaces.get_readable_ids(), id__in=[job.id for job in page.results]
        )
        reasons = {
            error.id: deserialize_errors(error.decrypt_field(spaces.keys[error.space_id], "text")) for error in errors
        }
    unfinished_jobs = [
        UnfinishedJob(
            id=job.id,
            kind=Job.Kind(job.kind),
            state=Job.State(job.state),
            space=job.space_id,
            attempts=job.attempts,
            error=reasons.get(job.id),
            created_at=job.created_at,
        )
        for job in page.results
    ]
    return paging.Page(unfinished_jobs, page.cursor)


def retry_job(actor: Actor, *, job_id: UUID) -> None:
    actor.require_write_access()
    with scope.user_scope(actor) as spaces:
        if not requeue_jobs(
            Job.objects.filter(id=job_id, user_id=actor.user_id, space_id__in=spaces.get_readable_ids())
        ):
            raise NotFound(ErrorCode.JOB_NOT_FOUND)


def requeue_jobs(jobs: QuerySet[Job]) -> int:
    space_queues = list(jobs.values_list("space_id", "queue"))
    jobs.exclude(state=Job.State.RUNNING).update(state=Job.State.WAITING, failures=0, due_at=now())
    for space_queue in set(space_queues):
        job_queue.notify_workers(*space_queue)
    return len(space_queues)


class QueueHealth(NamedTuple):
    name: str
    waiting: int = 0
    failed: int = 0
    # The waiting time of the oldest due job.
    seconds: float = 0


def get_queue_health() -> list[QueueHealth]:
    rows = sql.execute_query(
        "SELECT queue, count(*) FILTER (WHERE state <> 'failed'), count(*) FILTER (WHERE state = 'failed'),"
        " greatest(date_part('epoch', now() - min(due_at) FILTER (WHERE state = 'waiting')), 0)"
        " FROM memory_job GROUP BY queue"
    )
    return list(
        ({name: QueueHealth(name) for name in Job.Queue.values} | {row[0]: QueueHealth(*row) for row in rows}).values()
    )
