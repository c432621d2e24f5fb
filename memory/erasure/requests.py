"""User-facing erasure operations: preview, confirm a preview, and erase immediately."""

from collections.abc import Collection
from datetime import datetime, timedelta
from uuid import UUID

from django.db.models import QuerySet
from django.utils.timezone import now
from pydantic import BaseModel, Field, TypeAdapter

from accounts import scope
from accounts.error_codes import ErrorCode
from accounts.errors import Invalid, NotFound
from accounts.scope import Actor, Spaces
from memory.erasure import execution, matches, planner
from memory.erasure.execution import Erased
from memory.erasure.matches import Match
from memory.erasure.plan import Plan
from memory.erasure.planner import Selection
from memory.messages import expiry, held_secrets
from memory.models import Preview, Secret
from memory.text import secrets

MAX_PREVIEW_MATCHES = 1000
_PREVIEW_TTL = timedelta(hours=1)
_PLANS_ADAPTER = TypeAdapter(list[Plan])


class Forgetting(BaseModel):
    id: UUID
    matches: list[Match] = Field(description=f"The first {MAX_PREVIEW_MATCHES}.")
    total: int
    expires_at: datetime = Field(description="It can be confirmed until then.")


def preview_erasure(actor: Actor, selection: Selection) -> Forgetting:
    plans = planner.build_plans(actor, selection)
    with scope.user_scope(actor) as spaces:
        row = save_preview(spaces, plans)
        preview_matches, total = list_preview_matches(spaces, plans)
    return Forgetting(id=row.id, matches=preview_matches, total=total, expires_at=row.expires_at)


def list_preview_matches(spaces: Spaces, plans: list[Plan]) -> tuple[list[Match], int]:
    results = [
        matches.list_plan_matches(
            spaces.get_readable_keys(plan.space), plan, limit=MAX_PREVIEW_MATCHES, user_id=spaces.actor.user_id
        )
        for plan in plans
    ]
    return [match for plan_matches, _ in results for match in plan_matches][:MAX_PREVIEW_MATCHES], sum(
        total for _, total in results
    )


def save_preview(spaces: Spaces, plans: list[Plan], *, asked_in: bytes | None = None) -> Preview:
    keys = spaces.get_writable_keys()
    row = Preview(
        space_id=keys.space_id, author_id=spaces.actor.user_id, asked_in=asked_in, expires_at=now() + _PREVIEW_TTL
    )
    row.encrypt_fields(keys, plans=_PLANS_ADAPTER.dump_json(plans).decode())
    row.save(force_insert=True)
    expiry.schedule_expiry_job(keys.space_id, row.expires_at)
    return row


def query_active_previews(spaces: Spaces) -> QuerySet[Preview]:
    user_previews = Preview.objects.filter(space_id=spaces.get_writable_keys().space_id, author_id=spaces.actor.user_id)
    return user_previews.filter(expires_at__gt=now())


def load_preview_plans(spaces: Spaces, row: Preview) -> list[Plan]:
    return _PLANS_ADAPTER.validate_json(row.decrypt_field(spaces.keys[row.space_id], "plans"))


def confirm_erasure(actor: Actor, *, preview_id: UUID, keep: Collection[UUID] = ()) -> Erased:
    """Erases the previewed matches, except the ids in `keep`. A repeated call returns the same receipt."""
    with scope.user_scope(actor) as spaces:
        rows = query_active_previews(spaces).filter(id=preview_id)
        if (row := rows.select_for_update().first()) is None:
            raise NotFound(ErrorCode.PREVIEW_NOT_FOUND)
        keys = spaces.keys[row.space_id]
        if row.receipt:
            return Erased.model_validate_json(row.decrypt_field(keys, "receipt"))
        plans, unknown_ids = [], set(keep)
        for plan in load_preview_plans(spaces, row):
            known_ids, retained_ids = (
                matches.resolve_retained_ids(spaces.get_writable_keys(plan.space), plan, set(keep))
                if keep
                else (set(), set())
            )
            plans.append(plan.exclude_ids(retained_ids))
            unknown_ids -= known_ids
        if unknown_ids:
            raise Invalid(ErrorCode.UNKNOWN_PREVIEW_MATCH, match_id=min(unknown_ids))
        erased = execution.execute_plans(spaces, plans)
        row.encrypt_fields(keys, receipt=erased.model_dump_json(), plans="[]")
        row.save(update_fields=["receipt", "plans"])
        return erased


def erase_selection(actor: Actor, selection: Selection) -> Erased:
    plans = planner.build_plans(actor, selection)
    with scope.user_scope(actor) as spaces:
        return execution.execute_plans(spaces, plans)


def erase_secret(actor: Actor, *, secret_id: UUID) -> Erased:
    """Replaces a held secret with a placeholder in every message of its session."""
    with scope.user_scope(actor) as spaces:
        keys, row = held_secrets.get_secret_for_update(spaces, secret_id)
        value, plan = row.decrypt_field(keys, "value"), Plan(space=keys.space_id)
        for message in held_secrets.find_messages_containing(keys, row.session_id, value):
            secret_spans = [match.span() for match in secrets.compile_value_pattern(value).finditer(message.content)]
            plan.add_redaction(keys, message, secret_spans, secrets.PLACEHOLDER)
        erased = execution.execute_plans(spaces, [plan])
        Secret.objects.filter(pk=row.pk).delete()
        return erased
