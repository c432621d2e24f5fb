"""Sends the next job in a space's queue to the workers from a background thread, so no request waits on the broker."""

import logging
import time
from concurrent.futures import ThreadPoolExecutor
from uuid import UUID

from django.db import DatabaseError, connection
from kombu.exceptions import OperationalError

from memory.jobs import job_queue
from workers.app import app

logger = logging.getLogger(__name__)

# Lets the request that created the job proceed first, and coalesces a burst of jobs into one message.
_SEND_DELAY_SECONDS = 0.03

_executor = ThreadPoolExecutor(1, thread_name_prefix="announcer")
_pending_announcements: set[tuple[UUID, str]] = set()


def announce_job(space_id: UUID, queue: str) -> None:
    if (space_id, queue) not in _pending_announcements:
        _pending_announcements.add((space_id, queue))
        _executor.submit(_send_next_job_at, time.monotonic() + _SEND_DELAY_SECONDS, space_id, queue)


def flush_announcements() -> None:
    """Blocks until all pending announcements have been sent."""
    _executor.submit(lambda: None).result()


def _send_next_job_at(send_time: float, space_id: UUID, queue: str) -> None:
    time.sleep(max(send_time - time.monotonic(), 0))
    _pending_announcements.discard((space_id, queue))
    send_next_job(space_id, queue)


def send_next_job(space_id: UUID, queue: str) -> None:
    try:
        try:
            job_id = job_queue.get_next_job_id(space_id, queue)
        finally:
            connection.close()
        if job_id:
            app.send_task("run_job", [str(job_id)], queue=queue, ignore_result=True)
    except OperationalError, DatabaseError:
        logger.info("A job could not be announced. The sweep will send it.")
