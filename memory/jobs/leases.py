"""Exactly-once job effects: a worker claims a job with a lease, and its completion is fenced by that lease."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from uuid import UUID

from django.db import IntegrityError, transaction
from django.db.models import F, QuerySet
from django.db.models.functions import Greatest
from django.utils.timezone import now

from accounts import scope
from accounts.error_codes import ErrorCode
from accounts.errors import ErrorText, serialize_errors
from accounts.keys import SpaceKeys
from memory.jobs import job_queue
from memory.models import Job, JobError

LEASE_DURATION = timedelta(seconds=20)
MAX_FAILURES = 5
_MAX_BACKOFF_SECONDS = 30
_MAX_RETRY_AFTER_SECONDS = 3600
_MAX_MERGED_JOBS = 200


class LeaseLost(Exception):
    """The lease expired, so this worker no longer owns the job."""


class SourcesChanged(Exception):
    """The job's input was edited or erased after it was read, so the job must restart."""


def _query_leased_job(job: Job) -> QuerySet[Job]:
    return Job.objects.filter(id=job.id, state=Job.State.RUNNING, attempts=job.attempts)


def claim_job(job_id: UUID) -> Job | None:
    """Leases the job. Returns None if it is finished or not due, or its space has a running job on that queue."""
    try:
        with transaction.atomic():
            due_jobs = Job.objects.select_for_update(skip_locked=True).filter(
                state=Job.State.WAITING, due_at__lte=now()
            )
            job = due_jobs.filter(id=job_id).first()
            if job is None:
                return None
            # A job that has failed is not merged, so that it cannot make other jobs fail.
            if job.user_id and job.load < 1 and not job.failures:
                similar_jobs = due_jobs.filter(
                    space_id=job.space_id, queue=job.queue, kind=job.kind, user_id=job.user_id
                )
                _merge_jobs(job, similar_jobs.filter(attempts=0).exclude(id=job.id))
            job.state, job.attempts, job.due_at = Job.State.RUNNING, job.attempts + 1, now() + LEASE_DURATION
            job.save(update_fields=["state", "attempts", "due_at", "targets", "load"])
            return job
    except IntegrityError:
        return None


def _merge_jobs(job: Job, candidates: QuerySet[Job]) -> None:
    merged_ids = []
    for other_id, targets, load in candidates.order_by("due_at").values_list("id", "targets", "load")[
        :_MAX_MERGED_JOBS
    ]:
        if job.load + load > 1:
            break
        job.targets, job.load = job.targets + targets, job.load + load
        merged_ids.append(other_id)
    Job.objects.filter(id__in=merged_ids).delete()


def renew_lease(job: Job) -> None:
    _query_leased_job(job).update(due_at=now() + LEASE_DURATION)


@contextmanager
def complete_job(job: Job) -> Iterator[SpaceKeys]:
    """Opens the only transaction in which a job writes. The job is complete exactly when it commits."""
    with scope.space_scope(job.space_id) as keys:
        scope.lock_space(keys)
        if not _query_leased_job(job).delete()[0]:
            raise LeaseLost
        if job.attempts > 1:
            JobError.objects.filter(space_id=job.space_id, id=job.id).delete()
        yield keys


def requeue_job(job: Job) -> None:
    _query_leased_job(job).update(state=Job.State.WAITING, due_at=now())


def postpone_job(job: Job, *, reason: str, retry_after: float) -> None:
    """Reschedules `job` after an outage, without a retry limit.

    Waiting jobs of the same space, queue and kind are delayed too.
    """
    delay_seconds = max(_compute_backoff_seconds(job.attempts), min(retry_after, _MAX_RETRY_AFTER_SECONDS))
    due_at = now() + timedelta(seconds=delay_seconds)
    with scope.space_scope(job.space_id) as keys:
        similar_jobs = Job.objects.filter(
            space_id=job.space_id, queue=job.queue, kind=job.kind, state=Job.State.WAITING
        )
        similar_jobs.update(due_at=Greatest("due_at", due_at + timedelta(milliseconds=1)))
        if _query_leased_job(job).update(state=Job.State.WAITING, due_at=due_at):
            _save_job_error(keys, job, reason)


def record_job_failure(job: Job, *, reason: str) -> None:
    """Schedules a retry with backoff. After `MAX_FAILURES` failures, marks the job failed for its owner to retry."""
    with scope.space_scope(job.space_id) as keys:
        if _query_leased_job(job).update(
            state=Job.State.WAITING if job.failures + 1 < MAX_FAILURES else Job.State.FAILED,
            failures=F("failures") + 1,
            due_at=now() + timedelta(seconds=_compute_backoff_seconds(job.failures)),
        ):
            _save_job_error(keys, job, reason)


def _compute_backoff_seconds(attempt_count: int) -> int:
    return min(1 << min(attempt_count, 10), _MAX_BACKOFF_SECONDS)


def _save_job_error(keys: SpaceKeys, job: Job, reason: str) -> None:
    error = JobError(space_id=job.space_id, id=job.id)
    error.encrypt_fields(keys, text=serialize_errors(reason))
    error.save()


def reclaim_expired_leases() -> None:
    """Records a failure for each running job whose worker stopped renewing its lease."""
    for job in Job.objects.filter(state=Job.State.RUNNING, due_at__lt=now()):
        record_job_failure(job, reason=ErrorText(ErrorCode.WORKER_STOPPED))


def recover_lost_jobs() -> None:
    """Notifies the workers again of jobs that a worker or the broker lost."""
    reclaim_expired_leases()
    for space_queue in job_queue.list_queues_with_due_jobs():
        job_queue.notify_workers(*space_queue)
