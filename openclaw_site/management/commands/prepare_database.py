from typing import Any

import psycopg
from django.conf import settings
from django.core.management import BaseCommand, CommandError, CommandParser

from openclaw_site.launcher import roles


class Command(BaseCommand):
    help = "Create the roles, database and extension that OPENCLAW_DATABASE_URL and OPENCLAW_DATABASE_OWNER_URL name."
    requires_system_checks: list[str] = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("superuser_url", help="such as postgresql://postgres@db/postgres; PGPASSWORD is read too")

    def handle(self, *args: Any, superuser_url: str, **options: Any) -> None:
        config = settings.CONFIG
        if not (config.database_url and config.database_owner_url):
            raise CommandError("Set OPENCLAW_DATABASE_URL and OPENCLAW_DATABASE_OWNER_URL first.")
        try:
            roles.create_roles_and_database(
                superuser_url, owner_url=config.database_owner_url, application_url=config.database_url
            )
        except psycopg.Error as error:
            raise CommandError(f"Postgres refused: {error}") from error
        self.stdout.write("The database is ready. `migrate` creates its tables.")
