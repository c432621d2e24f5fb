"""Helpers for raw SQL, for statements that the ORM cannot express or executes too slowly."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from typing import Any

import psycopg
from django.db import connection


def execute_query(statement: str, params: Sequence[Any] | Mapping[str, Any] = ()) -> list[tuple[Any, ...]]:
    """Executes `statement` in Django's transaction, prepared and in binary format, unlike Django's own cursor."""
    connection.ensure_connection()
    with connection.wrap_database_errors, psycopg.Cursor(connection.connection) as cursor:
        cursor.execute(statement, params, binary=True)
        return cursor.fetchall() if cursor.rownumber is not None else []


@contextmanager
def stream_rows(statement: str, params: Sequence[Any]) -> Iterator[Iterator[tuple[Any, ...]]]:
    """Like `execute_query`, but in bounded memory, and Postgres produces rows while the caller consumes them.

    No other query can run on the connection until the block exits.
    """
    connection.ensure_connection()
    with connection.wrap_database_errors, psycopg.Cursor(connection.connection) as cursor:
        rows: Any = cursor.stream(statement, params, binary=True, size=1000)
        # The generator holds the connection's lock until it is closed, and a rollback would block on that lock.
        with closing(rows):
            yield rows


def transpose_rows(table: Iterable[Sequence[Any]]) -> list[list[Any]]:
    """Returns one list for each column of `table`, the form that `unnest` takes."""
    return [list(column) for column in zip(*table, strict=True)]


def release_connection() -> None:
    """Returns this thread's connection to the pool. Call it before a slow operation."""
    if connection.in_atomic_block:
        raise RuntimeError("A transaction must not span a model call or a stream.")
    connection.close()


def build_lookup_join(table: str, alias: str, outer_alias: str, **column_values: str) -> str:
    """Returns a JOIN to the rows of `table` in the space of `outer_alias` that match `column_values`.

    It is always an index lookup: OFFSET 0 stops the planner from scanning the space when it estimates few rows.
    """
    conditions = "".join(f" AND {column} = {value}" for column, value in column_values.items())
    lookup = f"SELECT * FROM {table} WHERE space_id = {outer_alias}.space_id{conditions} OFFSET 0"
    return f"JOIN LATERAL ({lookup}) {alias} ON true"


def build_id_lookup(table: str, alias: str) -> str:
    """Returns a FROM item that looks up rows of `table` by primary key. Its parameters are an id array and a space id.

    With `id = ANY(...)`, the planner may instead scan the whole space through another index.
    """
    lookup = f"SELECT * FROM {table} WHERE space_id = %s AND id = given.id OFFSET 0"
    return f"unnest(%b::uuid[]) given (id) JOIN LATERAL ({lookup}) {alias} ON true"


def build_update_lookup(table: str, alias: str) -> str:
    """Returns the end of an UPDATE's FROM clause, which looks up each `given.id` in `%(space)s` by primary key."""
    lookup = f"SELECT space_id, id FROM {table} WHERE space_id = %(space)s AND id = given.id OFFSET 0"
    return f"LATERAL ({lookup}) found WHERE {alias}.space_id = found.space_id AND {alias}.id = found.id"
