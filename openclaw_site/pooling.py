"""Database connections that use prepared statements, unless they go through a pooler such as PgBouncer."""

from typing import Any, Self

import psycopg


class Connection(psycopg.Connection[Any]):
    @classmethod
    def connect(cls, *args: Any, **kwargs: Any) -> Self:
        connection = super().connect(*args, **kwargs)
        # A pooler reports a fake backend PID in the connection handshake.
        is_direct = connection.execute("SELECT pg_backend_pid()").fetchone() == (connection.info.backend_pid,)
        connection.commit()
        connection.prepare_threshold = 2 if is_direct else None
        return connection
