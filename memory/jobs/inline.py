"""Inline jobs: a caller waits for the result, but the caller's scope cannot write to the job's space.

The process that enqueues the job runs it as soon as its transaction commits. The job row lets a worker run it if that
process crashes, so the job function must be idempotent.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import timedelta
from uuid import UUID

from django.db import transaction

from accounts.errors import NotFound
from accounts.models import Membership
from memory.jobs import job_queue, leases
from memory.models import Job

JobFunction = Callable[[Job], None]
_WORKER_FALLBACK_DELAY = timedelta(seconds=30)


def run_job_inline(
    job_function: JobFunction, space_id: UUID, *, kind: Job.Kind, user_id: int | None, targets: Sequence[UUID] = ()
) -> None:
    if not Membership.objects.filter(space_id=space_id).exists():
        return
    job_id = job_queue.enqueue_job(
        space_id, user_id=user_id, kind=kind, queue=Job.Queue.BULK, targets=targets, delay=_WORKER_FALLBACK_DELAY
    )

    def run_and_delete_job() -> None:
        with suppress(NotFound):
            job_function(Job(id=job_id, space_id=space_id, user_id=user_id, kind=kind, targets=list(targets)))
        Job.objects.filter(id=job_id).delete()

    transaction.on_commit(run_and_delete_job)


def create_worker_handler(job_function: JobFunction) -> JobFunction:
    def run_and_complete_job(job: Job) -> None:
        job_function(job)
        with leases.complete_job(job):
            pass

    return run_and_complete_job
