"""Moderator operations on flags. Each is audited and shown to the item's author.

A decision updates the flag's state, and a job in the item's space then applies that state to the item.
"""

from collections.abc import Collection
from contextlib import suppress
from datetime import timedelta
from functools import partial
from uuid import UUID

from django.db import transaction
from django.db.models import Q
from django.utils.timezone import now

from accounts import administration, audit, installation, journal, scope
from accounts.error_codes import ErrorCode
from accounts.errors import Forbidden, Invalid, NotFound
from accounts.keys import SpaceKeys
from accounts.models import Grant
from accounts.scope import Actor
from accounts.spaces import list_private_space_ids
from memory.erasure import echoes, execution
from memory.erasure.plan_builder import PlanBuilder
from memory.facts import versions
from memory.flags import quarantine, review_queue
from memory.jobs import inline
from memory.models import Chunk, Flag, Job, Message, Role, Statement

_GRANT_TTL = timedelta(minutes=1)
_AUDIT_ACTION_BY_STATE = {
    Flag.State.QUARANTINED: audit.Action.QUARANTINED,
    Flag.State.RELEASED: audit.Action.RELEASED,
    Flag.State.ERASED: audit.Action.ERASED,
}


def get_report_reason(actor: Actor, flag: Flag) -> str:
    administration.require_moderator(actor)
    return flag.decrypt_field(installation.get_installation_keys(), "reason") if flag.reason else ""


def reveal_flagged_item(actor: Actor, *, flag_id: UUID, reason: str) -> str:
    administration.require_moderator(actor)
    if not reason.strip():
        raise Invalid(ErrorCode.REASON_REQUIRED)
    if (flag := Flag.objects.filter(id=flag_id, state__in=review_queue.UNDECIDED_STATES).first()) is None:
        raise NotFound(ErrorCode.FLAG_CLOSED)
    if flag.withheld:
        raise Forbidden(ErrorCode.ITEM_CONTAINS_SECRET)
    with transaction.atomic():
        event = audit.record_event(
            audit.Action.REVEALED,
            actor_id=actor.user_id,
            subject_id=flag.author_id,
            item_id=flag.item_id,
            reason=reason.strip(),
        )
        Grant.objects.filter(expires_at__lte=now()).delete()
        Grant.objects.create(
            event=event,
            moderator_id=actor.user_id,
            space_id=flag.space_id,
            item_id=flag.item_id,
            expires_at=now() + _GRANT_TTL,
        )
    with scope.moderator_scope(actor, flag.space_id) as keys:
        if (author_and_text := review_queue.load_item_author_and_text(keys, flag.kind, flag.item_id)) is None:
            raise NotFound(ErrorCode.ITEM_NOT_FOUND)
    return review_queue.redact_secrets(author_and_text[1])


def resolve_flags(actor: Actor, *, flag_ids: Collection[UUID], state: Flag.State) -> int:
    """A decision covers every flag on the same item. Returns how many items it changed."""
    administration.require_moderator(actor)
    flags, changed_count = Flag.objects.exclude(state=Flag.State.ERASED), 0
    for flag in flags.filter(id__in=flag_ids).distinct("space_id", "item_id").order_by("space_id", "item_id"):
        with transaction.atomic():
            if set_flag_state(flag, state):
                changed_count += 1
                audit.record_event(
                    _AUDIT_ACTION_BY_STATE[state],
                    actor_id=actor.user_id,
                    subject_id=flag.author_id,
                    item_id=flag.item_id,
                )
    return changed_count


@transaction.atomic
def set_flag_state(flag: Flag, state: Flag.State) -> bool:
    """Returns whether it changed any flag on the item."""
    flags = Flag.objects.filter(space_id=flag.space_id, item_id=flag.item_id)
    if not flags.exclude(state__in=[state, Flag.State.ERASED]).update(state=state):
        return False
    journal_fields = {"space": flag.space_id, "kind": flag.kind, "item": flag.item_id, "author": flag.author_id}
    journal.record_entry(journal.Kind.MODERATE, state=state, **journal_fields)
    inline.run_job_inline(run_moderation_job, flag.space_id, kind=Job.Kind.MODERATE, user_id=None, targets=[flag.id])
    return True


def run_moderation_job(job: Job) -> None:
    with scope.space_scope(job.space_id) as keys:
        scope.lock_space(keys)
        if (flag := Flag.objects.filter(id__in=job.targets).first()) is None:
            return
        if flag.state == Flag.State.RELEASED:
            quarantine.unblock_sentences(keys, flag.item_id)
        else:
            quarantine.block_sentences(keys, flag.item_id, flag.author_id, _load_item_texts(keys, flag))
        if flag.state == Flag.State.QUARANTINED:
            quarantine.quarantine_item(keys, flag.item_id)
    if flag.state == Flag.State.QUARANTINED:
        _quarantine_echoes(flag)
        return
    if flag.state == Flag.State.ERASED:
        execution.find_and_erase(job.space_id, partial(_add_item_to_plan, flag), author_id=None)
    for space_id in (job.space_id, *list_private_space_ids(job.space_id)):
        with suppress(NotFound), scope.space_scope(space_id) as keys:
            scope.lock_space(keys)
            if not _is_quarantined(flag):
                quarantine.release_item(keys, flag.item_id)


def _is_quarantined(flag: Flag) -> bool:
    """Another decision may have followed the one that is being applied."""
    return Flag.objects.filter(id=flag.id, state=Flag.State.QUARANTINED).exists()


def _load_item_texts(keys: SpaceKeys, flag: Flag) -> list[str]:
    statements = Statement.objects.filter(space_id=keys.space_id, fact_id=flag.item_id)
    claims = [versions.decrypt_claim(keys, row) for row in statements]
    chunks = Chunk.objects.filter(space_id=keys.space_id, id=flag.item_id)
    return [
        *(chunk.decrypt_field(keys, "text") for chunk in chunks),
        *(text for c in claims for text in (c.text, c.quote)),
    ]


def _add_item_to_plan(flag: Flag, search: PlanBuilder) -> None:
    (search.add_facts if flag.kind == Flag.Kind.FACT else search.add_chunks)([flag.item_id])


def _quarantine_echoes(flag: Flag) -> None:
    """Quarantines every reply that had the item in its prompt or repeats it, in its space and in private spaces."""
    open_scope = partial(scope.space_scope, flag.space_id)
    with open_scope() as keys:
        _add_item_to_plan(flag, source_search := PlanBuilder(keys, None))
        trace = echoes.collect_trace([source_search])
    echoes.add_echoes_to_plans(open_scope, [source_search])
    for space_id in (flag.space_id, *list_private_space_ids(flag.space_id)):
        with suppress(NotFound):
            search = source_search if space_id == flag.space_id else echoes.find_private_space_echoes(space_id, trace)
            with scope.space_scope(space_id) as keys:
                scope.lock_space(keys)
                replies = Message.objects.filter(space_id=space_id, role=Role.ASSISTANT)
                replies = replies.filter(
                    Q(used__overlap=trace.memories) | Q(id__in=search.plan.get_affected_message_ids())
                )
                if (echo_ids := list(replies.values_list("id", flat=True))) and _is_quarantined(flag):
                    quarantine.quarantine_item(keys, flag.item_id, echo_ids=echo_ids)
