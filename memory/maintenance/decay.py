"""Jobs that archive unused chunks and unarchive those that are needed again. Facts and pinned chunks never decay."""

from datetime import timedelta

from django.conf import settings

from accounts import sql
from memory.chunks import archive
from memory.jobs import leases
from memory.maintenance import scheduler
from memory.models import Job

_BATCH_SIZE = 20_000


def run_decay_job(job: Job) -> None:
    """Idle time is measured from `created_at`, not the message time, so importing old history archives nothing."""
    assert job.run
    with leases.complete_job(job) as keys:
        idle_rows = sql.execute_query(
            "SELECT id FROM memory_chunk WHERE space_id = %s AND archived_at IS NULL AND merged_into IS NULL"
            f" AND NOT pinned AND greatest(used_at, created_at) <= %s AND uses < %s LIMIT {_BATCH_SIZE}",
            [keys.space_id, job.run.as_of - timedelta(settings.DECAY_AFTER_DAYS), settings.DECAY_BELOW_USES],
        )
        archive.set_archived(keys, [chunk_id for (chunk_id,) in idle_rows], archived=True)
        scheduler.record_job_progress(job, len(idle_rows), more=len(idle_rows) == _BATCH_SIZE)


def run_unarchive_job(job: Job) -> None:
    with leases.complete_job(job) as keys:
        archive.unarchive_chunks(keys, job.targets)
