"""The per-user limit on requests per minute, counted in Valkey so that it applies across processes."""

import threading
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass

from django.conf import settings
from redis import RedisError

from accounts.error_codes import ErrorCode
from accounts.errors import OverLimit
from workers import broker

# A process flushes its count to Valkey this many times per RATE_LIMIT requests, rather than on every request.
# While Valkey is down, the process's local count applies.
_FLUSHES_PER_LIMIT = 100


@dataclass
class _RequestCounter:
    total: int = 0
    unflushed: int = 0


_counters_by_minute: dict[int, defaultdict[int, _RequestCounter]] = {}
_lock = threading.Lock()


def count_request(user_id: int) -> None:
    minute = int(time.time() // 60)
    with _lock:
        if minute not in _counters_by_minute:
            _counters_by_minute.clear()
        counter = _counters_by_minute.setdefault(minute, defaultdict(_RequestCounter))[user_id]
        counter.total += 1
        counter.unflushed += 1
        increment = counter.unflushed if counter.unflushed >= settings.RATE_LIMIT // _FLUSHES_PER_LIMIT else 0
        counter.unflushed -= increment
    if increment:
        with suppress(RedisError):
            key = f"rate:{user_id}:{minute}"
            counter.total = max(counter.total, broker.get_client().incrby(key, increment))
            broker.get_client().expire(key, 120)
    if counter.total > settings.RATE_LIMIT:
        raise OverLimit(ErrorCode.RATE_LIMIT_EXCEEDED, wait=60 - time.time() % 60)
