"""Scheduled maintenance of all spaces. A run consists of one job per space, so it resumes after an interruption."""

from datetime import datetime, timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import F
from django.utils.timezone import now

from accounts import sql
from accounts.models import Installation
from memory.jobs import job_queue
from memory.models import Job, Run

_RUN_RETENTION = timedelta(days=90)


def start_run(kind: Run.Kind, *, as_of: datetime | None = None) -> Run:
    with transaction.atomic():
        run = Run.objects.create(kind=kind, as_of=as_of or now())
        [(run.spaces,)] = sql.execute_query(
            "WITH made AS (INSERT INTO memory_job (id, space_id, run_id, kind, queue, targets, load, state, attempts,"
            " failures, due_at, created_at) SELECT gen_random_uuid(), space_id, %s, %s, 'bulk', '{}', 1,"
            " 'waiting', 0, 0,"
            " now(), now() FROM (SELECT DISTINCT space_id FROM accounts_membership) spaces RETURNING 1)"
            " SELECT count(*) FROM made",
            [run.pk, kind.value],
        )
        run.save(update_fields=["spaces"])
    return run


def start_due_runs() -> list[Run]:
    """Starts each kind of run whose interval has elapsed, including intervals that elapsed during downtime."""
    hours_by_kind = {
        Run.Kind.MERGE: settings.MERGE_EVERY_HOURS,
        Run.Kind.DECAY: settings.DECAY_EVERY_HOURS,
        Run.Kind.EXPIRE: settings.EXPIRE_EVERY_HOURS,
    }
    with transaction.atomic():
        # Two Celery beat processes may call this concurrently.
        sql.execute_query("SELECT pg_advisory_xact_lock(2)")
        installed_at = Installation.objects.get().created_at
        last_started_at = dict(
            Run.objects.order_by("kind", "-started_at").distinct("kind").values_list("kind", "started_at")
        )
        due_kinds = [
            kind
            for kind, interval_hours in hours_by_kind.items()
            if interval_hours and last_started_at.get(kind, installed_at) + timedelta(hours=interval_hours) <= now()
        ]
        Run.objects.filter(kind__in=due_kinds, started_at__lt=now() - _RUN_RETENTION).delete()
        return [start_run(kind) for kind in due_kinds]


def record_job_progress(job: Job, changed_count: int, *, more: bool) -> None:
    """Must be called in the job's finishing transaction. If `more` is true, enqueues another job for the space."""
    if changed_count:
        Run.objects.filter(pk=job.run_id or 0).update(changed=F("changed") + changed_count)
    if more:
        job_queue.enqueue_job(
            job.space_id, user_id=None, kind=Job.Kind(job.kind), queue=Job.Queue.BULK, targets=[], run_id=job.run_id
        )
