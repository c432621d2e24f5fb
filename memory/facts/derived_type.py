"""Statements and the fact versions computed from them, as a derived type."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from uuid import UUID

from django.db.models import Q

from accounts.keys import SpaceKeys
from accounts.scope import Actor
from memory.facts import export, queries, versions
from memory.facts.claims import Wording, contains_quote
from memory.facts.export import FactRecord
from memory.index.derived_type import DerivedType, ExportFields, QuarantineChange
from memory.index.item_features import IndexItem
from memory.messages import expiry, quarantine
from memory.messages.edits import MessageEdit
from memory.models import Statement, Version

STATED_AT_SQL = f"coalesce({expiry.MESSAGE_COLUMN_SQL.format('at')}, created_at)"


def _refresh_versions(keys: SpaceKeys, statement_ids: Collection[UUID]) -> None:
    versions.recompute_versions(keys, list(Statement.objects.filter(space_id=keys.space_id, id__in=statement_ids)))


def refresh_statement_expiry(keys: SpaceKeys, statement_ids: Sequence[UUID] | None = None) -> None:
    """A statement can outlive its message, but not the retention period. Without ids, it covers the whole space."""
    limit_sql = f"{STATED_AT_SQL} + {expiry.RETENTION_PERIOD_SQL}"
    _refresh_versions(keys, expiry.recompute_expiry(keys, "memory_statement", limit_sql, statement_ids))


class FactType(DerivedType):
    models = (Statement, Version)
    export_filename = export.FACTS_FILENAME

    def load_index_items(self, keys: SpaceKeys, entry_ids: Sequence[UUID]) -> Iterable[IndexItem]:
        # A version has the id of its oldest statement.
        lookup = Q(space_id=keys.space_id, id__in=entry_ids)
        claims = {
            statement.id: versions.decrypt_claim(keys, statement) for statement in Statement.objects.filter(lookup)
        }
        current_versions = [
            (
                row,
                claims[row.id].model_copy(update=dict(Wording.model_validate_json(row.decrypt_field(keys, "wording")))),
            )
            for row in Version.objects.filter(lookup)
        ]
        return versions.build_index_items(keys, current_versions)

    def load_embedding_texts(self, keys: SpaceKeys, entry_ids: Sequence[UUID]) -> dict[UUID, str]:
        return {version_id: fact.text for version_id, fact in queries.load_facts(keys, entry_ids).items()}

    def erase_for_messages(
        self, keys: SpaceKeys, edits: Sequence[MessageEdit], *, spared_ids: Collection[UUID], user_id: int | None
    ) -> dict[str, int]:
        """A statement is deleted with its quote, unless it or its fact is in `spared_ids`."""
        contents = {edit.message.id: edit.new_content for edit in edits}
        unsupported = [
            row
            for row in Statement.objects.filter(space_id=keys.space_id, message_id__in=contents)
            if row.message_id and not contains_quote(contents[row.message_id], versions.decrypt_claim(keys, row).quote)
        ]
        versions.detach_from_messages(
            keys, [row for row in unsupported if row.id in spared_ids or row.fact_id in spared_ids]
        )
        versions.delete_statements(keys, [row for row in unsupported if row.message_id])
        return {}

    def find_source_messages(self, keys: SpaceKeys, item_id: UUID) -> set[UUID]:
        statements = Statement.objects.filter(space_id=keys.space_id, fact_id=item_id)
        return {message_id for message_id in statements.values_list("message_id", flat=True) if message_id}

    def apply_quarantine(self, keys: SpaceKeys, change: QuarantineChange) -> None:
        lookup = Q(fact_id=change.item_id) | Q(message_id__in=change.message_ids)
        statements = Statement.objects.filter(lookup, space_id=keys.space_id)
        statement_ids = list(statements.values_list("id", flat=True)) if change.is_quarantined else []
        _refresh_versions(keys, quarantine.set_quarantine_holders(keys, "statement", change.item_id, statement_ids))

    def apply_retention(self, keys: SpaceKeys, changed_message_ids: Collection[UUID], *, user_id: int | None) -> None:
        refresh_statement_expiry(keys)

    def export_message_fields(self, keys: SpaceKeys, message_ids: Sequence[UUID]) -> ExportFields:
        records = export.export_statements(keys, message_ids)
        return {message_id: {"statements": statements} for message_id, statements in records.items()}

    def export_records(self, actor: Actor, space: UUID) -> Iterator[FactRecord]:
        return export.export_facts(actor, space)
