"""The chat model's context window: the operator's setting, or else what its server has reported.

The reported size is stored in the database, so that workers summarise the messages that web processes omit.
"""

import hashlib
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import timedelta
from functools import lru_cache

from django.conf import settings
from django.utils.timezone import now

from accounts import sql
from accounts.models import Installation
from memory.providers import chat_server, window_probe
from memory.providers.chat_server import Server

# For prompts that this product builds, while the real size is unknown.
DEFAULT_SIZE = 32_000
_CACHE_SECONDS, _PROBE_INTERVAL_SECONDS, _SIZE_TTL = 2, 300, timedelta(hours=1)

_override: ContextVar[int | None] = ContextVar("model_window", default=None)
_probed_at: dict[Server, float] = {}
_first_probe_lock = threading.Lock()


def _hash_server(server: Server) -> bytes:
    return hashlib.sha256(f"{server.url} {server.model}".encode()).digest()


@lru_cache(maxsize=1)
def _load_size(server: Server, cache_period: int) -> int | None:
    rows = Installation.objects.filter(model_window_server=_hash_server(server), model_window_until__gt=now())
    return rows.values_list("model_window", flat=True).first()


def get_size() -> int | None:
    """Returns the window size in tokens, or None if it is unknown."""
    if size := _override.get() or settings.MODEL_WINDOW:
        return int(size)
    return (
        _load_size(server, int(time.monotonic() // _CACHE_SECONDS))
        if (server := chat_server.get_current_server())
        else None
    )


def save_size(server: Server, size: int | None) -> None:
    if size:
        columns = {"model_window_server": _hash_server(server), "model_window_until": now() + _SIZE_TTL}
        Installation.objects.update(model_window=size, **columns)
        _load_size.cache_clear()


@contextmanager
def override_size(size: int) -> Iterator[None]:
    with _override.set(size):
        yield


def refresh_size() -> None:
    """Probes the server periodically. Blocks only if the last probe is older than `_SIZE_TTL`."""
    if settings.MODEL_WINDOW or (server := chat_server.get_current_server()) is None:
        return

    def get_age_seconds() -> float:
        return time.monotonic() - _probed_at.get(server, -float("inf"))

    def probe_and_save_size() -> None:
        save_size(server, window_probe.probe_size(server))
        _probed_at[server] = time.monotonic()
        sql.release_connection()

    if get_age_seconds() > _SIZE_TTL.total_seconds():
        sql.release_connection()
        with _first_probe_lock:
            if get_age_seconds() > _SIZE_TTL.total_seconds():
                probe_and_save_size()
    elif get_age_seconds() > _PROBE_INTERVAL_SECONDS:
        _probed_at[server] = time.monotonic()
        threading.Thread(target=probe_and_save_size, name="window-probe", daemon=True).start()


def reduce_size(server: Server, *, sent_tokens: int, stated_size: int | None) -> int:
    """Returns the size to try after an overflow. `sent_tokens` is an estimate; the server's count can be higher."""
    save_size(server, stated_size)
    return stated_size if stated_size and stated_size < sent_tokens else sent_tokens * 3 // 4
