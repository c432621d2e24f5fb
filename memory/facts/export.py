"""Facts and statements in the export format."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Annotated, Any
from uuid import UUID

from django.db.models import Q
from pydantic import AfterValidator, BaseModel

from accounts import scope
from accounts.keys import SpaceKeys
from accounts.scope import Actor
from memory import inputs
from memory.facts import queries, versions
from memory.facts.claims import Claim
from memory.inputs import StoredTimestamp
from memory.messages.expiry import build_unexpired_filter
from memory.models import Statement, Version

FACTS_FILENAME = "facts.jsonl"
_BATCH_SIZE = 500


def _create_records(keys: SpaceKeys, rows: Iterable[Statement]) -> list[tuple[Statement, StatementRecord]]:
    rows = sorted(rows, key=lambda row: (row.created_at, row.id))
    pinned_versions = Version.objects.filter(
        space_id=keys.space_id, fact_id__in=[row.fact_id for row in rows if row.fact_id], pinned=True
    )
    pinned_fact_ids = set(pinned_versions.values_list("fact_id", flat=True))
    return [
        (
            statement,
            StatementRecord.model_construct(
                claim=versions.decrypt_claim(keys, statement),
                pinned=statement.fact_id in pinned_fact_ids,
                expires_at=statement.own_expires_at,
                quarantined=bool(statement.quarantined_by) and not statement.message_id,
            ),
        )
        for statement in rows
    ]


def export_facts(actor: Actor, space: UUID) -> Iterator[FactRecord]:
    author_filter = Q(build_unexpired_filter(), space_id=space, author_id=actor.user_id)
    with scope.contributor_scope(actor, space):
        statement_fact_ids = (
            Statement.objects.filter(author_filter).order_by("created_at").values_list("fact_id", flat=True)
        )
        fact_ids = [fact_id for fact_id in dict.fromkeys(statement_fact_ids) if fact_id]
    for offset in range(0, len(fact_ids), _BATCH_SIZE):
        with scope.contributor_scope(actor, space) as spaces:
            batch_filter = Q(fact_id__in=fact_ids[offset : offset + _BATCH_SIZE])
            records = {fact_id: FactRecord(statements=[]) for fact_id in fact_ids[offset : offset + _BATCH_SIZE]}
            for version in queries.load_facts_for_versions(
                spaces, list(Version.objects.filter(author_filter, batch_filter).order_by("number"))
            ):
                records[version.id].versions.append(version)
            unattached = Statement.objects.filter(author_filter, batch_filter, message_id=None)
            for row, record in _create_records(spaces.get_readable_keys(space), unattached):
                assert row.fact_id
                records[row.fact_id].statements.append(record)
        yield from (record for record in records.values() if record.versions or record.statements)


def _validate_claim(claim: Claim) -> Claim:
    if any(
        inputs.parse_stored_time(timestamp).tzinfo is None
        for timestamp in (claim.at, claim.since, claim.until)
        if timestamp
    ):
        raise ValueError("its times need an offset")
    if len(claim.model_dump_json()) > 100_000 or not 0 <= claim.confidence <= 1:
        raise ValueError("is too long, or its confidence is not between 0 and 1")
    return claim


class StatementRecord(BaseModel):
    claim: Annotated[Claim, AfterValidator(_validate_claim)]
    pinned: bool = False
    expires_at: StoredTimestamp | None = None
    # Set only for a statement without a message. Other statements are quarantined with their message.
    quarantined: bool = False


class FactRecord(BaseModel):
    # Informational only. An import recomputes the versions from the statements.
    versions: list[Any] = []
    # Statements without a message: entered manually, or retained when their source text was erased.
    statements: list[StatementRecord]


def export_statements(keys: SpaceKeys, message_ids: Sequence[UUID]) -> dict[UUID, list[StatementRecord]]:
    """Returns the unexpired statements by message id."""
    records = defaultdict(list)
    statements = Statement.objects.filter(build_unexpired_filter(), space_id=keys.space_id, message_id__in=message_ids)
    for statement, record in _create_records(keys, statements):
        assert statement.message_id
        records[statement.message_id].append(record)
    return records
