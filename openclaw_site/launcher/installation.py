"""Prepares an installation for use by this process: server URLs, database schema and master key."""

import getpass
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import django
from django.conf import settings
from django.core.management import call_command
from django.db import OperationalError, ProgrammingError, connections

from accounts.errors import CannotStart
from openclaw_site.config import Config
from openclaw_site.launcher import directories, postgres, valkey


@contextmanager
def open_installation(config: Config) -> Iterator[None]:
    """Runs the embedded Postgres if `database_url` is unset, and exports the embedded servers' URLs."""
    with ExitStack() as stack:
        if not config.broker_url:
            os.environ["OPENCLAW_BROKER_URL"] = valkey.build_url(config)
        if not config.database_url:
            directories.create_data_directory(config)
            stack.enter_context(postgres.keep_server_running(config))
            os.environ["OPENCLAW_DATABASE_URL"] = postgres.build_url(config, postgres.APPLICATION_ROLE)
            os.environ["OPENCLAW_DATABASE_OWNER_URL"] = postgres.build_url(config, postgres.OWNER_ROLE)
        stack.callback(_close_connections)
        yield


def _close_connections() -> None:
    # The module is loaded only if the command created a job. It reads the database, which may be about to stop.
    if announcing := sys.modules.get("workers.announcing"):
        announcing.flush_announcements()
    if settings.configured:
        connections.close_all()
        connections["default"].close_pool()  # type: ignore[attr-defined]


def prepare_installation(*, migrate: bool, restoring: bool = False) -> None:
    django.setup()
    from accounts import journal, startup

    try:
        if startup.is_restoring() and not restoring:
            raise CannotStart("A restore was interrupted before it had replayed later revocations. Run it again.")
        if migrate:
            _apply_migrations(back_up=not restoring)
        startup.require_restricted_role()
        startup.require_master_key()
        database = settings.DATABASES["default"]
        is_embedded = bool(postgres.find_server_process(config := settings.CONFIG)) and database["HOST"] == str(
            directories.get_socket_directory(config)
        )
        location = str(config.data_dir) if is_embedded else "{HOST}:{PORT}/{NAME}".format_map(database)
        journal.open_journal(location, is_only_node=is_embedded or restoring)
    except OperationalError as error:
        raise CannotStart(f"The database cannot be reached. Check OPENCLAW_DATABASE_URL. ({error})") from error
    except ProgrammingError as error:
        if migrate:
            raise
        raise CannotStart("The database's tables are missing or of an earlier release. Run `migrate`.") from error
    finally:
        connections.close_all()


def _has_users() -> bool:
    from accounts import sql

    return bool(sql.execute_query("SELECT FROM accounts_user LIMIT 1"))


def prompt_for_passphrase() -> None:
    """Stores the passphrase in the environment, so that child processes inherit it."""
    from accounts import master_key

    if not settings.MASTER_PASSPHRASE and sys.stdin.isatty() and master_key.is_locked():
        settings.MASTER_PASSPHRASE = os.environ["OPENCLAW_MASTER_PASSPHRASE"] = getpass.getpass(
            "Master key's passphrase: "
        )


def _apply_migrations(*, back_up: bool) -> None:
    from django.db.migrations.executor import MigrationExecutor

    alias = "owner" if "owner" in settings.DATABASES else "default"
    with connections[alias].cursor() as cursor:
        if alias == "owner":
            # Two commands may start at once. Closing the connection releases the lock.
            cursor.execute("SELECT pg_advisory_lock(1)")
        executor = MigrationExecutor(connections[alias])
        if not executor.migration_plan(executor.loader.graph.leaf_nodes()):
            return
    if alias != "owner":
        raise CannotStart("The database's tables are missing or old. Set OPENCLAW_DATABASE_OWNER_URL to update them.")
    if back_up and ("accounts", "0001_initial") in executor.loader.applied_migrations and _has_users():
        from accounts.backups import automatic

        print(f"Backed up before migrating: {automatic.create_backup()}", file=sys.stderr)  # noqa: T201
    call_command("migrate", database=alias, verbosity=0, skip_checks=True)
