"""Detects imported messages and statements that a space already stores or has forgotten."""

from collections import Counter
from collections.abc import Sequence
from uuid import UUID

from accounts import scope, sql
from accounts.keys import SpaceKeys
from accounts.models import Membership
from accounts.scope import Actor
from memory.facts import claim_tombstones, versions
from memory.facts.export import FactRecord, StatementRecord
from memory.messages import message_loader, store, tombstones
from memory.messages.expiry import build_unexpired_filter
from memory.messages.tombstones import Cause
from memory.models import Statement
from memory.transfer.records import Conversation, Document, MessageRecord, Record, SharedRecord, SkipReason

# Tombstone causes that prevent a re-import. Content erased by a retention period can be imported again.
BLOCKING_CAUSES = (Cause.FORGOTTEN, Cause.OFF_THE_RECORD)


def find_message_skip_reasons(
    actor: Actor, keys: SpaceKeys, session: str, records: Sequence[MessageRecord]
) -> list[tuple[MessageRecord, SkipReason | None]]:
    """Pairs each record with its skip reason or None. A record whose id belongs to another message gets a new id."""

    def hash_id(client_id: str) -> bytes:
        return store.hash_client_id(keys, actor.user_id, session, client_id)

    content_digests = [message_loader.hash_content(keys, actor.user_id, record.content) for record in records]
    fallback_ids = [
        f"{record.id[:200]}#{content_digest.hex()}"
        for record, content_digest in zip(records, content_digests, strict=True)
    ]
    digests = [*map(hash_id, (record.id for record in records)), *map(hash_id, fallback_ids)]
    stored = {
        digest: (content_digest, is_expired)
        for digest, content_digest, is_expired in sql.execute_query(
            "SELECT digest, content_digest, coalesce(expires_at <= now(), false) FROM unnest(%b::bytea[]) digest,"
            " LATERAL (SELECT * FROM memory_message WHERE space_id = %s AND client_id_digest = digest OFFSET 0) m",
            [digests, keys.space_id],
        )
    }
    erased_digests = (
        tombstones.find_tombstoned_digests(keys, digests, BLOCKING_CAUSES) if tombstones.has_tombstones(keys) else set()
    )
    results: list[tuple[MessageRecord, SkipReason | None]] = []
    for record, content_digest, fallback_id in zip(records, content_digests, fallback_ids, strict=True):
        digest = hash_id(record.id)
        if digest in stored and digest not in erased_digests and content_digest != stored[digest][0]:
            record, digest = record.model_copy(update={"id": fallback_id}), hash_id(fallback_id)
        if digest in stored:
            results.append((record, "expired" if stored[digest][1] else "present"))
        else:
            results.append((record, "forgotten" if digest in erased_digests else None))
            if digest not in erased_digests:
                stored[digest] = content_digest, False
    return results


def find_statement_skip_reasons(
    actor: Actor, keys: SpaceKeys, records: Sequence[StatementRecord]
) -> list[tuple[StatementRecord, SkipReason | None, UUID | None]]:
    """Returns each record, its skip reason or None, and the id of an equal stored statement or None."""
    if not records:
        return []
    claim_digests = [claim_tombstones.hash_claim(keys, actor.user_id, record.claim) for record in records]
    value_digests = [versions.hash_value(keys, actor.user_id, r.claim.slot, r.claim.value) for r in records]
    slot_digests = [versions.hash_slot(keys, actor.user_id, record.claim) for record in records]
    rows = Statement.objects.filter(
        build_unexpired_filter(), space_id=keys.space_id, slot__in=slot_digests, value__in=value_digests
    )
    stored_ids: dict[bytes, UUID | None] = {
        claim_tombstones.hash_claim(keys, actor.user_id, versions.decrypt_claim(keys, row)): row.id for row in rows
    }
    erased_digests = tombstones.find_tombstoned_digests(keys, claim_digests, BLOCKING_CAUSES)
    results: list[tuple[StatementRecord, SkipReason | None, UUID | None]] = []
    for record, claim_digest in zip(records, claim_digests, strict=True):
        reason: SkipReason | None = "forgotten" if claim_digest in erased_digests else None
        results.append((record, "present" if claim_digest in stored_ids else reason, stored_ids.get(claim_digest)))
        if not reason:
            stored_ids.setdefault(claim_digest, None)
    return results


def resolve_shared_record(actor: Actor, shared: SharedRecord, *, target_id: UUID) -> tuple[Record, Counter[SkipReason]]:
    """Drops the content that the record's source space still stores or has forgotten, if `actor` is a member of it.

    Returns the remaining record and the skip counts. Must be called outside a scope.
    """
    record, reasons = shared.record, list[SkipReason | None]()
    if shared.space_id == target_id:
        return record, Counter()
    if Membership.objects.filter(user_id=actor.user_id, space_id=shared.space_id).exists():
        with scope.space_scope(shared.space_id) as keys:
            if isinstance(record, FactRecord):
                reasons = [reason for _, reason, _ in find_statement_skip_reasons(actor, keys, record.statements)]
                record = FactRecord.model_construct(
                    statements=[item for item, reason in zip(record.statements, reasons, strict=True) if not reason]
                )
            else:
                session = str(record.id) if isinstance(record, Document) else record.session
                checked = find_message_skip_reasons(actor, keys, session, record.messages)
                reasons = [None if reason == "expired" else reason for _, reason in checked]
                missing = [item for item, reason in zip(record.messages, reasons, strict=True) if not reason]
                # The original file would contain the skipped pages.
                data_update = {"data": None} if isinstance(record, Document) and any(reasons) else {}
                record = record.model_copy(update={"messages": missing, **data_update})
    renamed = record.prefix_session_name(shared.space_name) if isinstance(record, Conversation) else record
    return renamed, Counter(reason for reason in reasons if reason)
