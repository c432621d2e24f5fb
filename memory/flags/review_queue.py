"""Creates the flags in the review queue: members' reports, and automatic flags in moderated spaces."""

from collections.abc import Collection, Iterable
from uuid import UUID

from django.conf import settings
from django.db.models import Exists, OuterRef, Q
from pydantic import BaseModel

from accounts import installation, scope
from accounts.error_codes import ErrorCode
from accounts.errors import Invalid, NotFound
from accounts.keys import SpaceKeys
from accounts.scope import Actor
from memory.facts.claims import Claim, Wording
from memory.flags import detection, quarantine
from memory.messages.expiry import build_unexpired_filter
from memory.models import Chunk, Flag, Secret, Statement
from memory.text import secrets

_MAX_OPEN_REPORTS = 200
UNDECIDED_STATES = (Flag.State.OPEN, Flag.State.QUARANTINED)


class FlagReport(BaseModel):
    id: UUID
    state: Flag.State


def format_fact_text(wording: Wording) -> str:
    missing_parts = [part for part in (wording.subject, wording.predicate, wording.object) if part not in wording.text]
    return f"{wording.text} ({', '.join(missing_parts)})" if missing_parts else wording.text


def load_item_author_and_text(keys: SpaceKeys, kind: str, item_id: UUID) -> tuple[int, str] | None:
    """Returns the item's (author id, text), whether or not it is quarantined."""
    if kind == Flag.Kind.CHUNK:
        chunk = Chunk.objects.filter(build_unexpired_filter(), space_id=keys.space_id, id=item_id).first()
        return (chunk.author_id, chunk.decrypt_field(keys, "text")) if chunk else None
    rows = list(
        Statement.objects.filter(build_unexpired_filter(), space_id=keys.space_id, fact_id=item_id).order_by(
            "-created_at"
        )
    )
    texts = dict.fromkeys(format_fact_text(Claim.model_validate_json(row.decrypt_field(keys, "claim"))) for row in rows)
    return (rows[0].author_id, "\n".join(texts)) if rows else None


def _load_secret_values(keys: SpaceKeys) -> list[str]:
    return [row.decrypt_field(keys, "value") for row in Secret.objects.filter(space_id=keys.space_id)]


def redact_secrets(text: str, known_secrets: Iterable[str] = ()) -> str:
    return secrets.redact_values(text, [*known_secrets, *(secret.value for secret in secrets.find_secrets(text))])


def _create_flag(keys: SpaceKeys, text: str, known_secrets: list[str], **flag_fields: object) -> Flag:
    # A moderator's scope cannot read the space's secrets, so check now for those that pattern detection would miss.
    withheld = redact_secrets(text, known_secrets) != redact_secrets(text)
    return Flag.objects.create(space_id=keys.space_id, withheld=withheld, **flag_fields)


def quarantine_items(keys: SpaceKeys, kind: Flag.Kind, items: Iterable[tuple[UUID, int, str]]) -> None:
    """For copies of quarantined text. Each item gets its own flag, so that a moderator can release it."""
    for item_id, author_id, text in items:
        flag_fields = {"kind": kind, "item_id": item_id, "author_id": author_id, "cause": Flag.Cause.REPEAT}
        _create_flag(keys, text, _load_secret_values(keys), state=Flag.State.QUARANTINED, **flag_fields)
        quarantine.quarantine_item(keys, item_id)


def flag_suspicious_items(keys: SpaceKeys, kind: Flag.Kind, items: Collection[tuple[UUID, int, str]]) -> None:
    """`items` contains the (id, author id, text) of each new or changed item."""
    quarantine_items(keys, kind, quarantine.find_blocked_items(keys, items))
    for item_id, author_id, text in items if keys.shared or settings.MODERATE_PRIVATE else ():
        has_keyword = detection.contains_any_keyword(text, settings.FLAGGED_WORDS)
        if not (has_keyword or detection.is_prompt_injection(text)):
            continue
        if not Flag.objects.filter(space_id=keys.space_id, item_id=item_id, state__in=UNDECIDED_STATES).exists():
            cause = Flag.Cause.WORD if has_keyword else Flag.Cause.INSTRUCTION
            _create_flag(
                keys, text, _load_secret_values(keys), kind=kind, item_id=item_id, author_id=author_id, cause=cause
            )


def report_item(actor: Actor, *, kind: Flag.Kind, item_id: UUID, reason: str) -> FlagReport:
    """Anyone who can read an item can report it, once."""
    actor.require_write_access()
    with scope.user_scope(actor) as spaces:
        matching_items = [
            (keys, item) for keys in spaces.keys.values() if (item := load_item_author_and_text(keys, kind, item_id))
        ]
        if not matching_items:
            raise NotFound(ErrorCode.ITEM_NOT_FOUND)
        [(keys, (author_id, text))] = matching_items
        open_reports = Flag.objects.filter(reporter_id=actor.user_id, state=Flag.State.OPEN)
        if (flag := open_reports.filter(space_id=keys.space_id, item_id=item_id).first()) is None:
            if open_reports.count() >= _MAX_OPEN_REPORTS:
                raise Invalid(ErrorCode.TOO_MANY_REPORTS, limit=_MAX_OPEN_REPORTS)
            known_secrets, user_fields = (
                _load_secret_values(keys),
                {"author_id": author_id, "reporter_id": actor.user_id},
            )
            flag = _create_flag(
                keys, text, known_secrets, kind=kind, item_id=item_id, cause=Flag.Cause.REPORT, **user_fields
            )
            flag.encrypt_fields(installation.get_installation_keys(), reason=redact_secrets(reason, known_secrets))
            flag.save(update_fields=["reason"])
        return FlagReport(id=flag.id, state=Flag.State(flag.state))


def clear_report_reasons(keys: SpaceKeys, *, message_ids: Collection[UUID], fact_ids: Collection[UUID]) -> None:
    """Call it before erasing text from these items, because a report's reason may quote that text."""
    chunks = Chunk.objects.filter(space_id=keys.space_id, message_id__in=message_ids).values("id")
    item_filter = Q(item_id__in=chunks) | Q(item_id__in=fact_ids)
    Flag.objects.filter(item_filter, space_id=keys.space_id).exclude(reason=None).update(reason=None)


def close_orphaned_flags(keys: SpaceKeys) -> list[UUID]:
    """Closes the flags on erased items. Returns the ids of the flags that were in the quarantined state."""
    chunk = Chunk.objects.filter(space_id=keys.space_id, id=OuterRef("item_id"))
    statement = Statement.objects.filter(space_id=keys.space_id, fact_id=OuterRef("item_id"))
    orphans = Flag.objects.filter(~Exists(chunk), ~Exists(statement), space_id=keys.space_id)
    quarantined_ids = list(orphans.filter(state=Flag.State.QUARANTINED).values_list("id", flat=True))
    orphans.exclude(state=Flag.State.ERASED, reason=None).update(state=Flag.State.ERASED, reason=None)
    return quarantined_ids
