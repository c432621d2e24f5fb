"""Queries for facts and their versions, with their source messages."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from uuid import UUID

from django.db.models import F, Q, QuerySet
from django.utils.timezone import now
from pydantic import BaseModel, Field

from accounts import scope, sql, users
from accounts.error_codes import ErrorCode
from accounts.errors import NotFound
from accounts.keys import SpaceKeys
from accounts.scope import Actor, Spaces
from memory import paging
from memory.facts.claims import Claim, Wording, attribute_to_speaker, normalize_value
from memory.index.item_features import Trait
from memory.messages import sources
from memory.messages.expiry import build_unexpired_filter, build_unexpired_sql, build_visible_sql
from memory.models import Entry, Statement, Version

_MAX_PROFILE_FACTS = 100


class Fact(BaseModel):
    """One version of a fact. `id` is the fact's, and stays the same from version to version."""

    id: UUID
    version: int
    subject: str
    predicate: str
    object: str
    text: str
    confidence: float
    valid_from: datetime
    valid_to: datetime | None
    expires_at: datetime | None
    pinned: bool
    space: UUID
    author: str | None = Field(description="Who said it, in a shared space. There the subject and text name them.")
    sources: list[sources.Source]


def load_facts(keys: SpaceKeys, version_ids: Iterable[UUID]) -> dict[UUID, Fact]:
    rows = sql.execute_query(
        "SELECT v.id, fact_id, number, wording, confidence, valid_from, valid_to, expires_at, pinned,"
        f" {users.build_author_sql(keys, 'v')} FROM {sql.build_id_lookup('memory_version', 'v')}"
        f" WHERE {build_unexpired_sql('v')}",
        [list(version_ids), keys.space_id],
    )
    sources_by_version = _load_sources(keys, [columns[0] for columns in rows]) if rows else {}
    return {
        version_id: Fact(
            id=fact_id,
            version=number,
            **dict(
                _attribute_to_author(
                    Wording.model_validate_json(Version.decrypt_value(keys, "wording", version_id, wording)), author
                )
            ),
            author=author,
            confidence=confidence,
            valid_from=valid_from,
            valid_to=valid_to,
            expires_at=expires_at,
            pinned=pinned,
            space=keys.space_id,
            sources=sources_by_version.get(version_id, []),
        )
        for version_id, fact_id, number, wording, confidence, valid_from, valid_to, expires_at, pinned, author in rows
    }


def _attribute_to_author(wording: Wording, author: str | None) -> Wording:
    return attribute_to_speaker(wording, author) if author else wording


def _load_sources(keys: SpaceKeys, version_ids: list[UUID]) -> dict[UUID, list[sources.Source]]:
    rows = sql.execute_query(
        f"SELECT t.version_id, {sources.SOURCE_COLUMNS} FROM memory_statement t"
        f" {sources.build_source_join_sql('t')}"
        f" WHERE t.space_id = %s AND t.version_id = ANY(%b::uuid[]) AND {build_visible_sql('m')}"
        " ORDER BY m.at, m.position",
        [keys.space_id, version_ids],
    )
    sources_by_version = defaultdict(list)
    for version_id, *source in dict.fromkeys(rows):
        sources_by_version[version_id].append(sources.decrypt_source(keys, *source))
    return sources_by_version


def find_superseded_claims(keys: SpaceKeys, message_ids: list[UUID]) -> dict[UUID, list[Claim]]:
    """For each message, its claims that have since been replaced or retracted."""
    claims = defaultdict(list)
    for message_id, statement_id, encrypted_claim, version_id, encrypted_wording in sql.execute_query(
        "SELECT t.message_id, t.id, t.claim, v.id, v.wording FROM memory_statement t"
        f" LEFT {sql.build_lookup_join('memory_version', 'v', 't', fact_id='t.fact_id', standing='true')}"
        f" WHERE t.space_id = %s"
        " AND t.message_id = ANY(%b::uuid[]) AND t.version_id IS NOT NULL AND t.version_id IS DISTINCT FROM v.id",
        [keys.space_id, message_ids],
    ):
        claim = Claim.model_validate_json(Statement.decrypt_value(keys, "claim", statement_id, encrypted_claim))
        latest = version_id and Wording.model_validate_json(
            Version.decrypt_value(keys, "wording", version_id, encrypted_wording)
        )
        # A claim is not superseded if the fact changed and later returned to the same value.
        if not latest or (latest.predicate, normalize_value(latest.object)) != (claim.predicate, claim.value):
            claims[message_id].append(claim)
    return claims


def load_facts_for_versions(spaces: Spaces, rows: Sequence[Version]) -> list[Fact]:
    facts: dict[UUID, Fact] = {}
    for space_id in {row.space_id for row in rows}:
        facts |= load_facts(spaces.keys[space_id], [row.id for row in rows])
    return [facts[row.id] for row in rows if row.id in facts]


def query_current_versions(space_ids: list[UUID], *, as_of: datetime | None = None) -> QuerySet[Version]:
    has_started = Q(valid_from__lte=as_of) if as_of else Q(standing=True)
    has_not_ended = Q(valid_to=None) | Q(valid_to__gt=as_of or now())
    return Version.objects.filter(build_unexpired_filter(), has_started, has_not_ended, space_id__in=space_ids)


def load_version_rows(spaces: Spaces, fact_id: UUID) -> list[Version]:
    rows = list(
        Version.objects.filter(
            build_unexpired_filter(), space_id__in=spaces.get_readable_ids(), fact_id=fact_id
        ).order_by("number")
    )
    if not rows:
        raise NotFound(ErrorCode.FACT_NOT_FOUND)
    return rows


def lock_fact_for_edit(spaces: Spaces, fact_id: UUID) -> tuple[SpaceKeys, list[Version]]:
    """Checks that the actor may edit the fact, locks its space, and returns the space's keys and the versions."""
    first = load_version_rows(spaces, fact_id)[0]
    keys = spaces.get_editable_keys(first.space_id, author_id=first.author_id)
    scope.lock_space(keys)
    return keys, load_version_rows(spaces, fact_id)


def get_fact(actor: Actor, *, fact_id: UUID) -> Fact:
    """Returns the fact's latest version, which has a `valid_to` if it is no longer true."""
    with scope.user_scope(actor) as spaces:
        return load_facts_for_versions(spaces, load_version_rows(spaces, fact_id)[-1:])[0]


def list_fact_versions(actor: Actor, *, fact_id: UUID) -> list[Fact]:
    with scope.user_scope(actor) as spaces:
        return load_facts_for_versions(spaces, load_version_rows(spaces, fact_id))


def list_facts(
    actor: Actor, *, space: UUID | None, as_of: datetime | None, cursor: str | None, limit: int
) -> paging.Page[Fact]:
    with scope.user_scope(actor) as spaces:
        rows = query_current_versions(spaces.get_readable_ids(space), as_of=actor.localize_time(as_of)).only(
            "valid_from"
        )
        page = paging.paginate_queryset(
            rows, order_by=("valid_from", "id"), newest_first=True, cursor=cursor, limit=limit
        )
        return paging.Page(load_facts_for_versions(spaces, page.results), page.cursor)


def get_profile_facts(actor: Actor) -> tuple[list[Fact], int]:
    """Returns health facts, pinned facts and then the newest other facts, and the number of facts omitted."""
    with scope.user_scope(actor) as spaces:
        entries = Entry.objects.filter(space_id__in=spaces.get_readable_ids(), version_id__isnull=False)
        health = entries.alias(health=F("traits").bitand(Trait.HEALTH)).filter(health__gt=0).values("id")
        rows = (
            query_current_versions(spaces.get_readable_ids())
            .alias(is_health=Q(id__in=health))
            .order_by("-is_health", "-pinned", "-valid_from")
        )
        return load_facts_for_versions(spaces, list(rows.only("id")[:_MAX_PROFILE_FACTS])), max(
            rows.count() - _MAX_PROFILE_FACTS, 0
        )
