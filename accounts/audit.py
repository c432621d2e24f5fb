"""The audit log of actions on each user's data. Events hold counts, never content."""

from collections.abc import Mapping
from datetime import datetime
from uuid import UUID

from pydantic import BaseModel, Field

from accounts import installation
from accounts.models import AuditEvent, User
from accounts.scope import Actor

Action = AuditEvent.Action
_MAX_LISTED_EVENTS = 1000


class Event(BaseModel):
    action: Action
    by: str | None = Field(description="Null for the operator's commands, and for an account that is gone.")
    counts: dict[str, int]
    item: UUID | None
    reason: str | None
    at: datetime


def record_event(
    action: Action,
    *,
    actor_id: int | None,
    subject_id: int | None,
    counts: Mapping[str, int] | None = None,
    item_id: UUID | None = None,
    reason: str = "",
) -> AuditEvent:
    # The author of an item in a shared space may have deleted their account.
    subject = User.objects.filter(pk=subject_id).first() if subject_id else None
    event = AuditEvent(action=action, actor_id=actor_id, subject=subject, counts=dict(counts or {}), item_id=item_id)
    if reason:
        event.encrypt_fields(installation.get_installation_keys(), reason=reason)
    event.save(force_insert=True)
    return event


def list_events(actor: Actor) -> list[Event]:
    actor.require_whole_account(writing=False)
    rows, keys = (
        AuditEvent.objects.filter(subject_id=actor.user_id).select_related("actor"),
        installation.get_installation_keys(),
    )
    # Each queryset has its own limit, so that a user's own events cannot displace those of other actors.
    querysets = (rows.filter(actor_id=actor.user_id), rows.exclude(actor_id=actor.user_id))
    events = [
        Event(
            action=Action(row.action),
            by=row.actor.username if row.actor else None,
            counts=row.counts,
            item=row.item_id,
            reason=row.decrypt_field(keys, "reason") if row.reason else None,
            at=row.at,
        )
        for queryset in querysets
        for row in queryset.order_by("-at")[:_MAX_LISTED_EVENTS]
    ]
    return sorted(events, key=lambda event: event.at, reverse=True)
