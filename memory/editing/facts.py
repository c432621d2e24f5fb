"""Manual creation, correction and restoration of facts. Each appends a statement dated after the existing ones."""

from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.utils.timezone import now
from pydantic import Field, StrictBool

from accounts import scope
from accounts.error_codes import ErrorCode
from accounts.errors import Invalid, NotFound
from accounts.keys import SpaceKeys
from accounts.scope import Actor
from memory.editing import fact_correction, retention
from memory.facts import claims, queries, versions
from memory.facts.claims import Claim, Wording
from memory.facts.queries import Fact
from memory.flags import quarantine, review_queue
from memory.inputs import Input, Name, Phrase, Timestamp
from memory.messages.expiry import build_unexpired_filter
from memory.models import Flag, Statement, Version


class NewFact(Input):
    subject: Name
    predicate: Name
    object: Phrase
    text: Phrase | None = None
    confidence: float = Field(1, ge=0, le=1, strict=True)
    valid_from: Timestamp | None = None
    valid_to: Timestamp | None = None
    expires_at: Timestamp | None = None
    pinned: StrictBool = False
    space: UUID | None = None


class FactChanges(Input):
    """What is left out stays as it is. A null `expires_at` removes the expiry."""

    subject: Name | None = None
    predicate: Name | None = None
    object: Phrase | None = None
    text: Phrase | None = None
    pinned: StrictBool | None = None
    expires_at: Timestamp | None = None


def _validate_expiry(actor: Actor, expires_at: datetime | None) -> datetime | None:
    resolved_expiry = actor.localize_time(expires_at)
    if resolved_expiry and resolved_expiry <= now():
        raise Invalid(ErrorCode.EXPIRY_IN_PAST)
    return resolved_expiry


def record_manual_statement(actor: Actor, keys: SpaceKeys, claim: Claim, expires_at: datetime | None) -> Statement:
    quarantine.require_unblocked_text(keys, actor.user_id, claim.text)
    [statement_id] = versions.record_statements(
        keys, [versions.NewStatement(claim, actor.user_id, expires_at=expires_at)]
    )
    statement = Statement.objects.get(space_id=keys.space_id, id=statement_id)
    if statement.fact_id:
        review_queue.flag_suspicious_items(
            keys, Flag.Kind.FACT, [(statement.fact_id, actor.user_id, review_queue.format_fact_text(claim))]
        )
    return statement


def add_fact(actor: Actor, *, fact: NewFact) -> Fact:
    valid_from, valid_to = actor.localize_time(fact.valid_from) or now(), actor.localize_time(fact.valid_to)
    if valid_to and valid_to <= valid_from:
        raise Invalid(ErrorCode.VALIDITY_PERIOD_EMPTY)
    if valid_from > now():
        raise Invalid(ErrorCode.VALIDITY_IN_FUTURE)
    wording = claims.build_wording(
        claims.strip_speaker_name(fact.subject, actor.username), fact.predicate, fact.object, fact.text
    )
    claim = Claim(**dict(wording), at=valid_from, until=valid_to, confidence=fact.confidence, by_hand=True)
    with scope.user_scope(actor) as spaces:
        keys = spaces.get_writable_keys(fact.space)
        scope.lock_space(keys)
        statement = record_manual_statement(actor, keys, claim, _validate_expiry(actor, fact.expires_at))
        assert statement.fact_id and statement.version_id
        if fact.pinned:
            versions.set_fact_pinned(keys, statement.fact_id, pinned=True)
        return queries.load_facts(keys, [statement.version_id])[statement.version_id]


def build_claim_from_version(keys: SpaceKeys, version: Version) -> Claim:
    """Returns a claim that would make `version` current if it were recorded."""
    wording = Wording.model_validate_json(version.decrypt_field(keys, "wording"))
    first_claim = versions.decrypt_claim(keys, Statement.objects.get(space_id=keys.space_id, id=version.id))
    return Claim(
        **dict(wording), at=first_claim.at, since=first_claim.since, until=first_claim.until, confidence=1, by_hand=True
    )


def _supersede_version(actor: Actor, keys: SpaceKeys, latest: Version, new_claim: Claim) -> UUID:
    """Records `new_claim` as the version after `latest`, and returns the id of the fact that it belongs to."""
    old_claim = build_claim_from_version(keys, latest)
    statements = Statement.objects.filter(space_id=keys.space_id, fact_id=latest.fact_id)
    stated_at = max(now(), *(versions.decrypt_claim(keys, row).at + timedelta(microseconds=1) for row in statements))
    expires_at = statements.get(id=latest.id).own_expires_at

    def record_claim(claim: Claim, **changes: Any) -> Statement:
        return record_manual_statement(
            actor, keys, Claim(**claim.model_dump() | changes | {"at": stated_at}), expires_at
        )

    if new_claim.slot == old_claim.slot:
        fact_id = record_claim(new_claim, corrects=old_claim.object).fact_id
    else:
        record_claim(old_claim, retracts=True)
        fact_id = record_claim(new_claim).fact_id
    assert fact_id
    if latest.pinned:
        versions.set_fact_pinned(keys, fact_id, pinned=True)
    return fact_id


def edit_fact(actor: Actor, *, fact_id: UUID, changes: FactChanges) -> Fact:
    """A changed object or text creates a new version. A changed subject or predicate creates a separate fact."""
    with scope.user_scope(actor) as spaces:
        keys, history = queries.lock_fact_for_edit(spaces, fact_id)
        old_claim = build_claim_from_version(keys, history[-1])
        triple = (
            claims.strip_speaker_name(changes.subject, actor.username) if changes.subject else old_claim.subject,
            changes.predicate or old_claim.predicate,
            changes.object or old_claim.object,
        )
        is_same_triple = triple == (old_claim.subject, old_claim.predicate, old_claim.object)
        is_displayed_text = keys.shared and changes.text == claims.attribute_to_speaker(old_claim, actor.username).text
        text = old_claim.text if is_displayed_text else changes.text or old_claim.text
        if is_same_triple and text != old_claim.text:
            displayed_claim = claims.attribute_to_speaker(old_claim, actor.username) if keys.shared else old_claim
            triple = (*triple[:2], fact_correction.infer_edited_object(displayed_claim, text))
        if not is_same_triple or text != old_claim.text:
            # The old sentence would still state the old value.
            wording = claims.build_wording(*triple, None if text == old_claim.text else text)
            fact_id = _supersede_version(actor, keys, history[-1], Claim(**old_claim.model_dump() | dict(wording)))
        if "expires_at" in changes.model_fields_set:
            statements = Statement.objects.filter(build_unexpired_filter(), space_id=keys.space_id, fact_id=fact_id)
            retention.set_expiry(actor, keys, _validate_expiry(actor, changes.expires_at), statements=list(statements))
        if changes.pinned is not None:
            versions.set_fact_pinned(keys, fact_id, pinned=changes.pinned)
        return queries.load_facts_for_versions(spaces, queries.load_version_rows(spaces, fact_id)[-1:])[0]


def restore_fact_version(actor: Actor, *, fact_id: UUID, version: int | None = None) -> Fact:
    """Makes the version numbered `version` current again. The default is the last version that ended."""
    with scope.user_scope(actor) as spaces:
        keys, history = queries.lock_fact_for_edit(spaces, fact_id)
        candidates = [row for row in history if (row.number == version if version else not row.standing)]
        if not candidates:
            raise NotFound(ErrorCode.VERSION_NOT_FOUND) if version else Invalid(ErrorCode.NO_EARLIER_VERSION)
        if not candidates[-1].standing:
            fact_id = _supersede_version(actor, keys, history[-1], build_claim_from_version(keys, candidates[-1]))
        return queries.load_facts_for_versions(spaces, queries.load_version_rows(spaces, fact_id)[-1:])[0]
