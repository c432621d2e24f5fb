"""Writes a backup from one database snapshot while the server runs.

Tables are listed from the Postgres catalogue, not from the models, so this works before a migration. Each space is
read in its own scope, so no role that bypasses row-level security is needed.
"""

from datetime import datetime
from graphlib import TopologicalSorter
from pathlib import Path
from typing import IO, Any, NamedTuple
from uuid import UUID

from django.db import connection, transaction
from django.utils.timezone import now
from psycopg.sql import SQL, Composed, Identifier
from pydantic import BaseModel

from accounts import sql, startup
from accounts.backups import frames
from accounts.files import has_prefix, write_atomically

_FRAME_BYTES = 2**20
MIGRATIONS_TABLE = "django_migrations"


class BackupMetadata(BaseModel):
    migrations: list[tuple[str, str]]
    # Entries of `journal_ids` from `created_at` onwards are not in the backup. Release 0.1.0 wrote neither field.
    created_at: datetime | None = None
    journal_ids: list[UUID] = []


class Section(BaseModel):
    """Identifies the table and space of the rows in the `ROWS` frames that follow it."""

    table: str
    columns: list[str]
    space: UUID | None
    rows: int = 0

    def build_column_list_sql(self) -> Composed:
        return SQL(", ").join(map(Identifier, self.columns))

    def build_source_sql(self) -> Composed:
        column = Identifier("id" if self.table == "accounts_space" else "space_id")
        where = SQL("{} = {}").format(column, self.space) if self.space else SQL("true")
        return SQL("{} WHERE {}").format(Identifier(self.table), where)


class Table(NamedTuple):
    name: str
    columns: list[str]
    has_row_security: bool


def list_tables() -> list[Table]:
    """Returns the tables that the migration role owns, in an insertion order that satisfies foreign keys."""
    catalogue_rows = sql.execute_query(
        "SELECT relname::text, ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0"
        " AND NOT attisdropped ORDER BY attnum), relrowsecurity, ARRAY(SELECT confrelid::regclass::text"
        " FROM pg_constraint WHERE conrelid = c.oid AND contype = 'f' AND NOT condeferred) FROM pg_class c"
        " WHERE relkind = 'r' AND relnamespace = 'public'::regnamespace AND relname <> %s"
        " AND relowner = (SELECT relowner FROM pg_class WHERE oid = to_regclass(%s)) ORDER BY relname",
        [MIGRATIONS_TABLE, MIGRATIONS_TABLE],
    )
    tables_by_name = {row[0]: Table(*row[:3]) for row in catalogue_rows}
    return [
        tables_by_name[name] for name in TopologicalSorter({row[0]: row[3] for row in catalogue_rows}).static_order()
    ]


def set_space_scope(cursor: Any, space_id: UUID | None) -> None:
    cursor.execute("SELECT set_config('openclaw.space', %s, true)", [str(space_id or "")])


def read_metadata(path: Path) -> BackupMetadata:
    with path.open("rb") as file:
        return BackupMetadata.model_validate_json(next(frames.read_frames(file))[1])


def verify_backup(file: IO[bytes]) -> None:
    """Raises `Invalid` unless every frame is present and authentic under a stored master key."""
    file.seek(0)
    for _ in frames.read_frames(file):
        pass


def write_backup_file(path: Path) -> None:
    """Replaces an existing backup at `path` only after the new backup has been verified."""
    with write_atomically(path, may_replace=lambda existing_path: has_prefix(existing_path, frames.SIGNATURE)) as file:
        _write_snapshot(file)
        verify_backup(file)


def _write_snapshot(file: IO[bytes]) -> None:
    started_at = now()
    with transaction.atomic(durable=True), connection.connection.cursor() as cursor:
        sql.execute_query("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        startup.require_known_master_keys()
        writer, all_tables = frames.FrameWriter(file), list_tables()
        # The column is missing before the migration that adds it.
        [(journal_ids,)] = sql.execute_query("SELECT to_jsonb(i) -> 'journal_ids' FROM accounts_installation i")
        migrations = sql.execute_query(f"SELECT app, name FROM {MIGRATIONS_TABLE} ORDER BY id")
        metadata = BackupMetadata(migrations=migrations, created_at=started_at, journal_ids=journal_ids or [])
        writer.write_frame(frames.SECTION, metadata.model_dump_json().encode())
        for space_id in [
            None,
            *(row for (row,) in sql.execute_query("SELECT DISTINCT space_id FROM accounts_membership")),
        ]:
            set_space_scope(cursor, space_id)
            for table in (table for table in all_tables if table.has_row_security == bool(space_id)):
                _write_section(cursor, Section(table=table.name, columns=table.columns, space=space_id), writer)
        writer.write_frame(frames.END)


def _write_section(cursor: Any, section: Section, writer: frames.FrameWriter) -> None:
    [(section.rows,)] = cursor.execute(SQL("SELECT count(*) FROM {}").format(section.build_source_sql())).fetchall()
    if not section.rows:
        return
    writer.write_frame(frames.SECTION, section.model_dump_json().encode())
    buffer = bytearray()
    with cursor.copy(
        SQL("COPY (SELECT {} FROM {}) TO STDOUT BINARY").format(
            section.build_column_list_sql(), section.build_source_sql()
        )
    ) as copy:
        for data in copy:
            buffer += data
            if len(buffer) >= _FRAME_BYTES:
                writer.write_frame(frames.ROWS, bytes(buffer))
                buffer.clear()
    writer.write_frame(frames.ROWS, bytes(buffer))
