"""Database circuit breaker. During an outage, one request at a time probes it and the others fail immediately."""

import threading
from contextlib import suppress

from django.db import DatabaseError, connection

from accounts import sql
from accounts.error_codes import ErrorCode
from accounts.errors import Unavailable

_outage_suspected, _probe_lock = threading.Event(), threading.Lock()


def record_database_error(error: Exception) -> None:
    """Marks the database as down on a connection or shutdown error. Other SQLSTATEs, such as disk full, do not."""
    if (getattr(error.__cause__, "sqlstate", None) or "08").startswith(("08", "57P")):
        _outage_suspected.set()


def require_database_available() -> None:
    if _outage_suspected.is_set() and _probe_lock.acquire(blocking=False):
        try:
            # The pool's other connections are probably broken too, and each would fail one more request.
            connection.pool.check()  # type: ignore[attr-defined]
            with suppress(DatabaseError):
                sql.execute_query("SELECT 1")
                _outage_suspected.clear()
        finally:
            connection.close()
            _probe_lock.release()
    if _outage_suspected.is_set():
        raise Unavailable(ErrorCode.DATABASE_UNAVAILABLE)
