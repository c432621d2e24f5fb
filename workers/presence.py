"""Worker heartbeats: each worker refreshes an expiring Valkey key for every queue that it serves."""

import threading
import time
from collections.abc import Sequence
from contextlib import suppress

from redis import RedisError

from memory.models import Job
from workers import broker

_HEARTBEAT_TTL_SECONDS = 10


def start_heartbeat(queues: Sequence[str]) -> None:
    def send_heartbeats() -> None:
        while True:
            with suppress(RedisError):
                for queue in queues:
                    broker.get_client().set(f"worker:{queue}", 1, ex=_HEARTBEAT_TTL_SECONDS)
            time.sleep(_HEARTBEAT_TTL_SECONDS / 5)

    threading.Thread(target=send_heartbeats, daemon=True).start()


def get_served_queues() -> set[str]:
    return {queue for queue in Job.Queue.values if broker.get_client().exists(f"worker:{queue}")}
