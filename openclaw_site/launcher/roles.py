"""Creates the database and its two roles: the table owner, and an application role bound by row-level security."""

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.sql import SQL, Identifier

from accounts.errors import CannotStart


def create_roles_and_database(superuser_url: str, *, owner_url: str, application_url: str) -> None:
    """Every step is idempotent, so it can be run again after a crash."""
    roles = [conninfo_to_dict(url) for url in (owner_url, application_url)]
    owner, application, database = (
        str(name or "") for name in (roles[0].get("user"), roles[1].get("user"), roles[0].get("dbname"))
    )
    if not (owner and application and database) or owner == application:
        raise CannotStart("The two database addresses must name a database, and two different roles.")
    with psycopg.connect(superuser_url, autocommit=True) as connection:
        for role in roles:
            if not connection.execute("SELECT 1 FROM pg_roles WHERE rolname = %s", [role["user"]]).fetchone():
                connection.execute(
                    SQL("CREATE ROLE {} LOGIN PASSWORD {}").format(Identifier(str(role["user"])), role.get("password"))
                )
        if not connection.execute("SELECT 1 FROM pg_database WHERE datname = %s", [database]).fetchone():
            connection.execute(SQL("CREATE DATABASE {} OWNER {}").format(Identifier(database), Identifier(owner)))
    with psycopg.connect(superuser_url, dbname=database, autocommit=True) as connection:
        connection.execute(
            SQL(
                "CREATE EXTENSION IF NOT EXISTS vector; GRANT CREATE ON SCHEMA public TO {0};"
                " ALTER DEFAULT PRIVILEGES FOR ROLE {0} GRANT SELECT, INSERT, UPDATE, DELETE ON TABLES TO {1};"
                " ALTER ROLE {1} IN DATABASE {2} SET jit = off"
            ).format(*map(Identifier, (owner, application, database)))
        )
