"""Runs one job: claims it, renews its lease, and records any error."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from uuid import UUID

from django.db import DatabaseError, InterfaceError, OperationalError, connection
from django.db.models import QuerySet
from django.utils.timezone import now

from accounts.error_codes import ErrorCode
from accounts.errors import ErrorText, NotFound, Unavailable
from memory.attachments import attachment_jobs
from memory.erasure import anonymisation, contributions, execution
from memory.extraction import extraction_jobs
from memory.ingestion import chunk_job
from memory.jobs import inline, leases
from memory.maintenance import decay, embedding_job, expiry_job, merge_job
from memory.models import Job
from memory.moderation import flag_review
from memory.providers.connection import BadResponse
from memory.summaries import summariser
from memory.transfer import import_jobs, imports
from workers import announcing

logger = logging.getLogger(__name__)

HANDLERS: dict[str, Callable[[Job], None]] = {
    Job.Kind.INDEX: chunk_job.run_chunk_job,
    Job.Kind.EMBED: embedding_job.run_embedding_job,
    Job.Kind.APPLY_RULES: extraction_jobs.run_rule_extraction_job,
    Job.Kind.EXTRACT: extraction_jobs.run_model_extraction_job,
    Job.Kind.SUMMARISE: summariser.run_summary_job,
    Job.Kind.REVIVE: decay.run_unarchive_job,
    Job.Kind.MERGE: merge_job.run_merge_job,
    Job.Kind.EXPIRE: expiry_job.run_expiry_job,
    Job.Kind.DECAY: decay.run_decay_job,
    Job.Kind.IMPORT: import_jobs.run_import_job,
    Job.Kind.EXTRACT_IMPORT: import_jobs.run_import_extraction_job,
    Job.Kind.UNDO_IMPORT: inline.create_worker_handler(imports.run_undo_import_job),
    Job.Kind.READ_FILE: attachment_jobs.run_read_file_job,
    Job.Kind.FINISH_FILE: attachment_jobs.run_finish_file_job,
    Job.Kind.DESCRIBE_FILE: attachment_jobs.run_describe_image_job,
    Job.Kind.RETRACT: inline.create_worker_handler(execution.run_retraction_job),
    Job.Kind.WITHDRAW: inline.create_worker_handler(contributions.run_contribution_erasure_job),
    Job.Kind.ANONYMISE: inline.create_worker_handler(anonymisation.run_anonymisation_job),
    Job.Kind.ERASE_ECHOES: inline.create_worker_handler(execution.erase_private_echoes),
    Job.Kind.MODERATE: inline.create_worker_handler(flag_review.run_moderation_job),
}


def run_job(job_id: UUID) -> None:
    job = leases.claim_job(job_id)
    if job is None:
        return
    # `NotFound` means that the space was deleted, together with its jobs.
    with suppress(leases.LeaseLost, NotFound), _maintain_lease(job):
        _run_handler(job)
    announcing.send_next_job(job.space_id, job.queue)


def run_jobs_to_completion(jobs: QuerySet[Job]) -> int:
    """Runs `jobs` in this process, concurrently with any workers, until none is pending. Returns the failure count."""
    pending_jobs = jobs.exclude(state=Job.State.FAILED)
    while pending_jobs.exists():
        leases.reclaim_expired_leases()
        for job_id in list(
            pending_jobs.filter(state=Job.State.WAITING, due_at__lte=now()).values_list("id", flat=True)
        ):
            run_job(job_id)
        time.sleep(0.01)
    return jobs.count()


def _run_handler(job: Job) -> None:
    try:
        HANDLERS[job.kind](job)
    except leases.LeaseLost, NotFound:
        raise
    except leases.SourcesChanged:
        leases.requeue_job(job)
    except Unavailable as error:
        leases.postpone_job(job, reason=error.detail, retry_after=getattr(error, "retry_after", 0))
    except OperationalError, InterfaceError:
        connection.close()
        leases.postpone_job(job, reason=ErrorText(ErrorCode.JOB_DATABASE_UNAVAILABLE), retry_after=0)
    except BadResponse as error:
        reason_with_response = ErrorText(
            ErrorCode.UNUSABLE_RESPONSE, cause=error.detail, response=error.server_message[:500]
        )
        leases.record_job_failure(job, reason=reason_with_response if error.server_message else error.detail)
    except Exception as error:
        logger.exception("Job %s (%s) failed.", job.id, job.kind)
        leases.record_job_failure(job, reason=ErrorText(ErrorCode.INTERNAL_JOB_ERROR, exception=type(error).__name__))


@contextmanager
def _maintain_lease(job: Job) -> Iterator[None]:
    finished = threading.Event()

    def renew_lease() -> None:
        while not finished.wait(leases.LEASE_DURATION.total_seconds() / 4):
            with suppress(DatabaseError):
                leases.renew_lease(job)
            connection.close()

    threading.Thread(target=renew_lease, daemon=True).start()
    try:
        yield
    finally:
        finished.set()
