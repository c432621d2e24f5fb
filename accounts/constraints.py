"""Space isolation as model constraints, so that `makemigrations` generates it for every new table."""

from typing import Any

from django.db.models import BaseConstraint

# An unset setting reads as '' once the connection has used it. The subselects run once per statement.
_JOB_SPACE_SQL = "(SELECT NULLIF(current_setting('openclaw.space', true), '')::uuid)"
_MEMBERSHIPS_SQL = (
    "SELECT space_id FROM accounts_membership "
    "WHERE user_id = (SELECT NULLIF(current_setting('openclaw.user', true), '')::bigint)"
)
_ACTIVE_GRANT_SQL = (
    "moderator_id = (SELECT NULLIF(current_setting('openclaw.moderator', true), '')::bigint) AND expires_at > now()"
)


class _DeferredSqlConstraint(BaseConstraint):
    """A constraint that is added by separate statements after CREATE TABLE and validated only by Postgres."""

    def __init__(self, *, name: str, **options: str) -> None:
        super().__init__(name=name)
        self.options = options

    def constraint_sql(self, model: Any, schema_editor: Any) -> Any:
        schema_editor.deferred_sql.append(self.create_sql(model, schema_editor))

    def validate(self, *args: Any, **kwargs: Any) -> None:
        pass

    def deconstruct(self) -> Any:
        path, args, kwargs = super().deconstruct()
        return path, args, kwargs | self.options

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _DeferredSqlConstraint) and self.deconstruct() == other.deconstruct()


class RowSecurity(_DeferredSqlConstraint):
    """Policies that let a space's members and jobs read its rows, and those with write access modify them.

    The option `column` names the column with the space id. Its planner statistics are disabled: with a thousand small
    spaces the planner would estimate every space as small, and scan a large one to find a single row.

    If the option `granted` names a column, a moderator can also read the rows whose value in that column matches one
    of their unexpired grants.
    """

    def create_sql(self, model: Any, schema_editor: Any) -> Any:
        table, column = model._meta.db_table, self.options["column"]
        read_condition = f"{column} = {_JOB_SPACE_SQL} OR {column} IN ({_MEMBERSHIPS_SQL})"
        if granted_column := self.options.get("granted"):
            grant_column = "space_id" if granted_column == column else "item_id"
            grants_sql = f"SELECT space_id, {grant_column} FROM accounts_grant WHERE {_ACTIVE_GRANT_SQL}"
            read_condition += f" OR ({column}, {granted_column}) IN ({grants_sql})"
        write_condition = f"{column} = {_JOB_SPACE_SQL} OR {column} IN ({_MEMBERSHIPS_SQL} AND role <> 'reader')"
        return f"""
            ALTER TABLE {table} ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY,
                ALTER COLUMN {column} SET STATISTICS 0;
            CREATE POLICY may_select ON {table} FOR SELECT USING ({read_condition});
            CREATE POLICY may_insert ON {table} FOR INSERT WITH CHECK ({write_condition});
            CREATE POLICY may_update ON {table} FOR UPDATE USING ({write_condition}) WITH CHECK ({write_condition});
            CREATE POLICY may_delete ON {table} FOR DELETE USING ({write_condition})
        """

    def remove_sql(self, model: Any, schema_editor: Any) -> Any:
        # Row-level security stays enabled, so a table without policies returns no rows.
        commands = ("select", "insert", "update", "delete")
        return "; ".join(f"DROP POLICY may_{command} ON {model._meta.db_table}" for command in commands)


class PartOf(_DeferredSqlConstraint):
    """A cascading foreign key from `column` to a row of `table` in the same space.

    Foreign-key checks ignore policies, so a key on the id alone could reference a row of another space.
    """

    def create_sql(self, model: Any, schema_editor: Any) -> Any:
        return (
            f"ALTER TABLE {model._meta.db_table} ADD CONSTRAINT {self.name} "
            f"FOREIGN KEY (space_id, {self.options['column']}) "
            f"REFERENCES {self.options['table']} (space_id, id) ON DELETE CASCADE"
        )

    def remove_sql(self, model: Any, schema_editor: Any) -> Any:
        return f"ALTER TABLE {model._meta.db_table} DROP CONSTRAINT {self.name}"
