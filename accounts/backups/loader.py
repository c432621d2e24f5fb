"""Loads a backup into an empty installation as the table owner. Rows are loaded and verified in one transaction."""

from collections import Counter
from collections.abc import Iterator
from typing import IO, Any

from django.db import connections, transaction
from django.db.migrations.executor import MigrationExecutor
from psycopg.sql import SQL, Identifier

from accounts import keys, startup
from accounts.backups import dump, frames
from accounts.backups.dump import BackupMetadata, Section
from accounts.error_codes import ErrorCode
from accounts.errors import Conflict, Invalid

_OWNER_DATABASE_ALIAS = "owner"
_MIN_ROWS_TO_ANALYZE = 100


def set_restoring(is_restoring: bool) -> None:
    """Marks a loaded database as not yet ready to serve. A table comment works with the schema of every release."""
    comment = SQL("COMMENT ON TABLE accounts_installation IS {}").format("restoring" if is_restoring else None)
    connections[_OWNER_DATABASE_ALIAS].ensure_connection()
    connections[_OWNER_DATABASE_ALIAS].connection.execute(comment)


def load_backup(file: IO[bytes]) -> int:
    """Returns the number of rows loaded. The caller then runs migrations and calls `set_restoring(False)`."""
    frame_iterator = frames.read_frames(file)
    _migrate_to_backup_schema(BackupMetadata.model_validate_json(next(frame_iterator)[1]))
    with (
        transaction.atomic(using=_OWNER_DATABASE_ALIAS),
        connections[_OWNER_DATABASE_ALIAS].connection.cursor() as cursor,
    ):
        # Removes the rows that the first start-up created: the master key's fingerprint and Django's own rows.
        cursor.execute(SQL("TRUNCATE {}").format(_build_table_list_sql()))
        set_restoring(True)
        loaded_counts, analysed_counts = Counter[str](), Counter[str]()
        for section, rows in _iter_sections(frame_iterator):
            loaded_counts[section.table] += _insert_section(cursor, section, rows)
            # Without statistics, a foreign-key check can scan the whole space for every row.
            if loaded_counts[section.table] > 2 * analysed_counts[section.table] + _MIN_ROWS_TO_ANALYZE:
                cursor.execute(SQL("ANALYZE {}").format(Identifier(section.table)))
                analysed_counts[section.table] = loaded_counts[section.table]
        identity_columns = cursor.execute(
            "SELECT table_name, column_name FROM information_schema.columns"
            " WHERE table_schema = 'public' AND is_identity = 'YES'"
        )
        for table, column in identity_columns.fetchall():
            reset_sequence_sql = SQL("SELECT setval(pg_get_serial_sequence({}, {}), max({})) FROM {}")
            cursor.execute(reset_sequence_sql.format(table, column, Identifier(column), Identifier(table)))
    return loaded_counts.total()


def _build_table_list_sql(*extra_tables: str) -> Any:
    return SQL(", ").join(map(Identifier, [*(table.name for table in dump.list_tables()), *extra_tables]))


def _migrate_to_backup_schema(metadata: BackupMetadata) -> None:
    executor, backup_migrations = MigrationExecutor(connections[_OWNER_DATABASE_ALIAS]), set(metadata.migrations)
    if not backup_migrations <= set(executor.loader.graph.nodes):
        raise Invalid(ErrorCode.BACKUP_TOO_NEW)
    if applied_migrations := set(executor.loader.applied_migrations):
        database = connections[_OWNER_DATABASE_ALIAS].connection
        if database.execute("SELECT FROM accounts_user LIMIT 1").rowcount and not startup.is_restoring():
            raise Conflict(ErrorCode.INSTALLATION_NOT_EMPTY)
        if applied_migrations != backup_migrations:
            database.execute(SQL("DROP TABLE {} CASCADE").format(_build_table_list_sql(dump.MIGRATIONS_TABLE)))
    if applied_migrations != backup_migrations:
        MigrationExecutor(connections[_OWNER_DATABASE_ALIAS]).migrate(list(dict(metadata.migrations).items()))


def _iter_sections(frame_iterator: Iterator[tuple[bytes, bytes]]) -> Iterator[tuple[Section, Iterator[bytes]]]:
    next_frame = next(frame_iterator, None)

    def iter_row_data() -> Iterator[bytes]:
        nonlocal next_frame
        while (next_frame := next(frame_iterator, None)) and next_frame[0] == frames.ROWS:
            yield next_frame[1]

    while next_frame:
        yield Section.model_validate_json(next_frame[1]), iter_row_data()


def _insert_section(cursor: Any, section: Section, row_data: Iterator[bytes]) -> int:
    """Postgres rejects COPY into a table with row-level security, so rows go through a temporary staging table."""
    table, staging_table, column_list = (
        Identifier(section.table),
        Identifier(f"new_{section.table}"),
        section.build_column_list_sql(),
    )
    dump.set_space_scope(cursor, section.space)
    cursor.execute(SQL("CREATE TEMPORARY TABLE IF NOT EXISTS {} (LIKE {}) ON COMMIT DROP").format(staging_table, table))
    with cursor.copy(SQL("COPY {} ({}) FROM STDIN BINARY").format(staging_table, column_list)) as copy:
        for data in row_data:
            copy.write(data)
    cursor.execute(
        SQL("INSERT INTO {0} ({1}) SELECT {1} FROM {2}; TRUNCATE {2}").format(table, column_list, staging_table)
    )
    [(loaded_count,)] = cursor.execute(SQL("SELECT count(*) FROM {}").format(section.build_source_sql())).fetchall()
    if loaded_count != section.rows:
        raise Invalid(
            ErrorCode.BACKUP_ROW_COUNT_MISMATCH, expected=section.rows, table=section.table, loaded=loaded_count
        )
    if "wrapped_key" in section.columns:
        for holder_id, wrapped_key in cursor.execute(
            SQL("SELECT id, wrapped_key FROM {}").format(section.build_source_sql())
        ).fetchall():
            keys.unwrap_keys(holder_id, wrapped_key)
    return section.rows
