"""The only writer of facts: stores statements and keeps versions equal to their reconciliation result.

Callers must hold the space's lock.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from uuid import UUID, uuid4

from django.db.models import Q
from django.utils.timezone import now

from accounts import users
from accounts.keys import SpaceKeys
from accounts.models import Space
from memory.facts.claims import Claim, Wording, normalize_value
from memory.facts.reconciliation import History, reconcile_claims
from memory.index import entries
from memory.index.item_features import IndexItem, Trait
from memory.messages import expiry
from memory.models import Role, Statement, Version

_INDEXED_COLUMNS = ("fact_id", "standing", "pinned", "valid_from", "valid_to", "expires_at")
_STORED_COLUMNS = (*_INDEXED_COLUMNS, "number", "confidence")


@dataclass(frozen=True)
class NewStatement:
    claim: Claim
    author_id: int
    message_id: UUID | None = None
    expires_at: datetime | None = None
    import_id: UUID | None = None


def decrypt_claim(keys: SpaceKeys, statement: Statement) -> Claim:
    return Claim.model_validate_json(statement.decrypt_field(keys, "claim"))


def record_statements(keys: SpaceKeys, statements: Iterable[NewStatement]) -> list[UUID]:
    """Add statements and return their ids."""
    if not (statements := list(statements)):
        return []
    rows, retention_days = [], Space.objects.values_list("retention_days", flat=True).get(id=keys.space_id)
    for statement in statements:
        row = Statement(
            space_id=keys.space_id,
            author_id=statement.author_id,
            slot=hash_slot(keys, statement.author_id, statement.claim),
            value=hash_value(keys, statement.author_id, statement.claim.slot, statement.claim.value),
            sweeping=statement.claim.can_affect_other_values,
            message_id=statement.message_id,
            import_id=statement.import_id,
            own_expires_at=statement.expires_at,
            expires_at=expiry.compute_effective_expiry(
                statement.expires_at,
                at=statement.claim.at if statement.message_id else now(),
                retention_days=retention_days,
            ),
        )
        row.encrypt_fields(keys, claim=statement.claim.model_dump_json(exclude_defaults=True))
        rows.append(row)
    Statement.objects.bulk_create(rows)
    recompute_versions(keys, rows)
    expiry.schedule_expiry_job(keys.space_id, expiry.get_earliest_time(*(row.expires_at for row in rows)))
    return [row.id for row in rows]


def delete_statements(keys: SpaceKeys, statements: Sequence[Statement]) -> None:
    """Deletes `statements` and recomputes the facts without them."""
    rows = Statement.objects.filter(space_id=keys.space_id)
    rows.filter(id__in=[row.id for row in statements]).delete()
    # A manual edit stores the value that it corrected in `corrects`, so a deleted value is cleared there too.
    removed_value_digests = {bytes(row.value) for row in statements}
    removed_value_digests -= set(
        map(
            bytes,
            rows.filter(slot__in={bytes(r.slot) for r in statements}, value__in=removed_value_digests).values_list(
                "value", flat=True
            ),
        )
    )
    for row in rows.filter(slot__in={bytes(r.slot) for r in statements}, message_id=None, sweeping=True):
        claim = decrypt_claim(keys, row)
        if (
            claim.corrects
            and hash_value(keys, row.author_id, claim.slot, normalize_value(claim.corrects)) in removed_value_digests
        ):
            _update_claim(keys, row, corrects=None)
    recompute_versions(keys, statements)


def detach_from_messages(keys: SpaceKeys, statements: Sequence[Statement]) -> None:
    """Keeps `statements`, but clears their message id and quote."""
    for row in statements:
        row.message_id = None
        _update_claim(keys, row, quote="")


def _update_claim(keys: SpaceKeys, row: Statement, **changes: str | None) -> None:
    row.encrypt_fields(
        keys, claim=decrypt_claim(keys, row).model_copy(update=changes).model_dump_json(exclude_defaults=True)
    )
    row.save(update_fields=["claim", "message_id"])


def hash_slot(keys: SpaceKeys, author_id: int, claim: Claim) -> bytes:
    return keys.compute_digest("slot", str(author_id), *claim.slot)


def hash_value(keys: SpaceKeys, author_id: int, slot: tuple[str, str], value: str) -> bytes:
    return keys.compute_digest("value", str(author_id), *slot, value)


def set_fact_pinned(keys: SpaceKeys, fact_id: UUID, *, pinned: bool) -> None:
    recompute_versions(
        keys, list(Statement.objects.filter(space_id=keys.space_id, fact_id=fact_id)), pins={fact_id: pinned}
    )


def recompute_versions(
    keys: SpaceKeys, changed_statements: Sequence[Statement], *, pins: dict[UUID, bool] | None = None
) -> None:
    if not changed_statements:
        return
    statements = _load_related_statements(keys, changed_statements)
    fact_ids = {row.fact_id for row in [*changed_statements, *statements.values()] if row.fact_id}
    old_versions = {row.id: row for row in Version.objects.filter(space_id=keys.space_id, fact_id__in=fact_ids)}
    pins = {row.fact_id: row.pinned for row in old_versions.values()} | (pins or {})

    claims_by_slot: dict[bytes, dict[UUID, Claim]] = defaultdict(dict)
    current_time = now()
    for row in statements.values():
        # A statement hidden by the retention period keeps its version and pin, in case that setting is undone.
        if not row.quarantined_by and (row.own_expires_at is None or row.own_expires_at > current_time):
            claims_by_slot[bytes(row.slot)][row.id] = decrypt_claim(keys, row)
    links: dict[UUID, tuple[UUID, UUID | None]] = {}
    new_versions: list[tuple[Version, Claim]] = []
    used_fact_ids: set[UUID] = set()
    for history in (history for claims in claims_by_slot.values() for history in reconcile_claims(claims)):
        fact_id = _assign_fact_id(history, statements, used_fact_ids)
        for number, span in enumerate(history, 1):
            supporting_statements = [statements[statement_id] for statement_id in span.supported_by]
            expiries = [row.expires_at for row in supporting_statements if row.expires_at]
            version = Version(
                space_id=keys.space_id,
                id=min(supporting_statements, key=_get_creation_order).id,
                fact_id=fact_id,
                author_id=supporting_statements[0].author_id,
                number=number,
                confidence=round(span.confidence, 4),
                valid_from=span.valid_from,
                valid_to=span.valid_to,
                standing=span.is_current,
                pinned=pins.get(fact_id, False),
                expires_at=max(expiries) if len(expiries) == len(supporting_statements) else None,
            )
            new_versions.append((version, span.wording))
            links |= dict.fromkeys(span.supported_by, (fact_id, version.id))
            links |= dict.fromkeys(span.retracted_by, (fact_id, None))
    _write_versions(keys, old_versions, new_versions)
    for row in statements.values():
        # An expired or quarantined statement keeps its fact, so that erasing the fact still finds it.
        link = links.get(row.id, (row.fact_id, None))
        if link != (row.fact_id, row.version_id):
            Statement.objects.filter(pk=row.pk).update(fact_id=link[0], version_id=link[1])


def _load_related_statements(keys: SpaceKeys, changed_statements: Sequence[Statement]) -> dict[UUID, Statement]:
    """Returns the statements to reconcile: those with the same slot and value as one of `changed_statements`.

    A slot is loaded in full only if one of its statements can affect other values (`sweeping`).
    """
    rows = Statement.objects.filter(space_id=keys.space_id)
    slots = {bytes(row.slot) for row in changed_statements}
    full_slots = {bytes(row.slot) for row in changed_statements if row.sweeping}
    full_slots |= set(
        map(bytes, rows.filter(slot__in=slots - full_slots, sweeping=True).values_list("slot", flat=True))
    )
    values = {bytes(row.value) for row in changed_statements}
    return {
        row.id: row for row in rows.filter(Q(slot__in=full_slots) | Q(slot__in=slots - full_slots, value__in=values))
    }


def _get_creation_order(statement: Statement) -> tuple[datetime, UUID]:
    return statement.created_at, statement.id


def _assign_fact_id(history: History, statements: dict[UUID, Statement], used_fact_ids: set[UUID]) -> UUID:
    """Reuses an existing id if possible, so a fact's id is stable even when an older version arrives later."""
    members = sorted((statements[row_id] for span in history for row_id in span.supported_by), key=_get_creation_order)
    fact_id = next((row.fact_id for row in members if row.fact_id and row.fact_id not in used_fact_ids), uuid4())
    used_fact_ids.add(fact_id)
    return fact_id


def _write_versions(
    keys: SpaceKeys, old_versions: dict[UUID, Version], new_versions: list[tuple[Version, Claim]]
) -> None:
    rewritten, unchanged_ids = [], set()
    for version, claim in new_versions:
        wording = claim.model_dump_json(include=set(Wording.model_fields))
        previous = old_versions.get(version.id)
        if (
            previous
            and previous.decrypt_field(keys, "wording") == wording
            and _has_equal_columns(previous, version, _INDEXED_COLUMNS)
        ):
            unchanged_ids.add(version.id)
            if not _has_equal_columns(previous, version, _STORED_COLUMNS):
                Version.objects.filter(pk=previous.pk).update(number=version.number, confidence=version.confidence)
        else:
            version.encrypt_fields(keys, wording=wording)
            rewritten.append((version, claim))
    if stale_ids := old_versions.keys() - unchanged_ids:
        Version.objects.filter(space_id=keys.space_id, id__in=stale_ids).delete()
        entries.record_removal(keys)
    Version.objects.bulk_create(version for version, _ in rewritten)
    if items := build_index_items(keys, [(version, claim) for version, claim in rewritten if version.standing]):
        entries.add_entries(keys, entries.prepare_entries(keys, items, embed=False), user_id=rewritten[0][0].author_id)


def _has_equal_columns(first: Version, second: Version, columns: tuple[str, ...]) -> bool:
    return all(getattr(first, column) == getattr(second, column) for column in columns)


def build_index_items(keys: SpaceKeys, current_versions: list[tuple[Version, Claim]]) -> list[IndexItem]:
    authors = users.get_author_names(keys, {version.author_id for version, _ in current_versions})
    return [_build_index_item(version, claim, authors.get(version.author_id)) for version, claim in current_versions]


def _build_index_item(version: Version, claim: Claim, author: str | None) -> IndexItem:
    return IndexItem(
        id=version.id,
        owner_column="version_id",
        text=claim.text,
        speaker=author,
        role=Role.USER,
        thread=version.id,
        at=claim.at,
        position=0,
        expires_at=version.expires_at,
        valid_to=version.valid_to,
        days=claim.date_range,
        explicit_traits=Trait.FACT
        | (Trait.ALWAYS | Trait.HEALTH if claim.kind.is_safety_critical else Trait.ALWAYS * version.pinned),
    )
