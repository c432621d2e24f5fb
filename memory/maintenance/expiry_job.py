"""The job that erases expired content, through the same code path as any other erasure."""

from datetime import datetime, timedelta
from functools import partial
from uuid import UUID

from django.db.models import Min, Q
from django.utils.timezone import now

from accounts import scope
from accounts.errors import Conflict
from accounts.keys import SpaceKeys
from accounts.models import Space
from memory.erasure import echoes, execution
from memory.erasure.plan import Plan
from memory.erasure.plan_builder import PlanBuilder
from memory.jobs import leases
from memory.maintenance import scheduler
from memory.messages import expiry
from memory.messages.tombstones import Cause
from memory.models import Chunk, File, Job, Message, Preview, Statement

_BATCH_SIZE = 2000
# With a retention period, rows expire continuously, so expiry jobs are at least this far apart.
_MIN_JOB_INTERVAL = timedelta(seconds=10)


def run_expiry_job(job: Job) -> None:
    current_time, open_scope = now(), partial(scope.space_scope, job.space_id)
    expired = Q(space_id=job.space_id, expires_at__lte=current_time)
    # Echoes are erased only for these rows. Echoes of rows past the retention period will reach that limit too.
    by_own_expiry = expired & Q(own_expires_at__lte=current_time)
    with open_scope() as keys:
        search = PlanBuilder(keys, None)
        search.plan.messages = _select_message_ids(by_own_expiry & Q(off_the_record=False))
        if len(search.plan.messages) < _BATCH_SIZE:
            search.add_chunks(list(Chunk.objects.filter(by_own_expiry).values_list("id", flat=True)))
            search.add_statements(Statement.objects.filter(by_own_expiry))
    echoes.add_echoes_to_plans(open_scope, [search])

    with leases.complete_job(job) as keys:
        space = Space.objects.get(id=job.space_id)
        undo_until = space.retention_undo_until if space.can_undo_retention else None
        off_the_record = _select_message_ids(by_own_expiry & Q(off_the_record=True))
        plans = {Cause.FORGOTTEN: search.plan, Cause.OFF_THE_RECORD: Plan(space=job.space_id, messages=off_the_record)}
        if not undo_until:
            by_retention = expired & ~Q(own_expires_at__lte=current_time)
            retention_plan = plans[Cause.RETENTION] = Plan(
                space=job.space_id, messages=_select_message_ids(by_retention)
            )
            if len(retention_plan.messages) < _BATCH_SIZE:
                retention_plan.statements = set(Statement.objects.filter(by_retention).values_list("id", flat=True))
        erased = sum((_erase_plan(keys, plan, cause, expired) for cause, plan in plans.items()), execution.Erased())
        for model in (Preview, File):
            model.objects.filter(expired).delete()
        has_more = any(len(plan.messages) >= _BATCH_SIZE for plan in plans.values())
        scheduler.record_job_progress(job, erased.messages + erased.facts, more=has_more)
        next_expiry = _find_next_expiry(keys, undo_until)
        expiry.schedule_expiry_job(job.space_id, next_expiry and max(next_expiry, now() + _MIN_JOB_INTERVAL))


def _select_message_ids(condition: Q) -> set[UUID]:
    return set(Message.objects.filter(condition).values_list("id", flat=True)[:_BATCH_SIZE])


def _erase_plan(keys: SpaceKeys, plan: Plan, cause: Cause, expired: Q) -> execution.Erased:
    if not (plan.get_affected_message_ids() or plan.statements):
        return execution.Erased()
    statements = Statement.objects.filter(space_id=keys.space_id, message_id__in=plan.get_affected_message_ids())
    plan.spared = set(statements.exclude(expired).values_list("id", flat=True))
    try:
        return execution.execute_plan(keys, plan, user_id=None, cause=cause)
    except Conflict:
        raise leases.SourcesChanged from None


def _find_next_expiry(keys: SpaceKeys, undo_until: datetime | None) -> datetime | None:
    """If `undo_until` is set, content rows are considered only by their `own_expires_at`."""
    expiring, column = (
        Q(space_id=keys.space_id, expires_at__isnull=False),
        "own_expires_at" if undo_until else "expires_at",
    )
    content_expiries = (
        model.objects.filter(expiring).aggregate(at=Min(column))["at"] for model in (Message, Chunk, Statement)
    )
    other_expiries = (model.objects.filter(expiring).aggregate(at=Min("expires_at"))["at"] for model in (Preview, File))
    return expiry.get_earliest_time(undo_until, *content_expiries, *other_expiries)
