"""Expired rows are absent from every read, whether or not they have been erased yet."""

from collections.abc import Collection, Sequence
from datetime import UTC, datetime, timedelta
from uuid import UUID

from django.db.models import Q
from django.db.models.functions import Least
from django.utils.timezone import now

from accounts import sql
from accounts.keys import SpaceKeys
from memory.jobs import job_queue
from memory.models import Job


def build_unexpired_filter() -> Q:
    return Q(expires_at=None) | Q(expires_at__gt=now())


def build_unexpired_sql(alias: str) -> str:
    return f"({alias}.expires_at IS NULL OR {alias}.expires_at > now())"


def build_visible_filter(*, to_author: int | None = None) -> Q:
    """Matches messages that are not quarantined, not expired, and have no expired chunk or statement.

    The user `to_author` also sees their own quarantined messages, except echoes.
    """
    quarantine_filter = (
        Q(quarantined_by=None) | Q(author_id=to_author, quarantined_as_echo=False)
        if to_author
        else Q(quarantined_by=None)
    )
    return build_unexpired_filter() & (Q(veiled_at=None) | Q(veiled_at__gt=now())) & quarantine_filter


def build_visible_sql(alias: str) -> str:
    return f"coalesce(least({alias}.expires_at, {alias}.veiled_at) > now(), true) AND {alias}.quarantined_by IS NULL"


def is_expired(expires_at: datetime | None) -> bool:
    return expires_at is not None and expires_at <= now()


def get_earliest_time(*timestamps: datetime | None) -> datetime | None:
    return min(filter(None, timestamps), default=None)


def compute_effective_expiry(
    own_expires_at: datetime | None, *, at: datetime, retention_days: int | None
) -> datetime | None:
    """Returns the earlier of `own_expires_at` and `at` plus `retention_days`, ignoring whichever is None."""
    return get_earliest_time(own_expires_at, at.astimezone(UTC) + timedelta(retention_days) if retention_days else None)


def schedule_expiry_job(space_id: UUID, deadline: datetime | None) -> None:
    """Ensures that the space's single waiting expiry job is due no later than `deadline`."""
    if deadline is None:
        return
    waiting_jobs = Job.objects.filter(
        space_id=space_id, queue=Job.Queue.BULK, kind=Job.Kind.EXPIRE, run=None, state="waiting"
    )
    if not waiting_jobs.filter(due_at__lte=deadline).exists() and not waiting_jobs.update(
        due_at=Least("due_at", deadline)
    ):
        delay = max(deadline - now(), timedelta(0))
        job_queue.enqueue_job(
            space_id, user_id=None, kind=Job.Kind.EXPIRE, queue=Job.Queue.BULK, targets=[], delay=delay
        )


def update_hidden_at(keys: SpaceKeys, message_ids: Collection[UUID]) -> list[UUID]:
    """Sets each message's `veiled_at` to the earliest expiry of its chunks and statements. Returns the changed ids."""
    min_sql = "(SELECT min(own_expires_at) FROM memory_{} p WHERE p.space_id = m.space_id AND p.message_id = m.id)"
    hidden_at_sql = (
        f"nullif(least({min_sql.format('chunk')}, {min_sql.format('statement')}, m.expires_at), m.expires_at)"
    )
    changed_rows = sql.execute_query(
        f"UPDATE memory_message m SET veiled_at = {hidden_at_sql} WHERE space_id = %s AND id = ANY(%b::uuid[])"
        f" AND veiled_at IS DISTINCT FROM {hidden_at_sql} RETURNING id",
        [keys.space_id, list(message_ids)],
    )
    return [message_id for (message_id,) in changed_rows]


# SQL expressions for `limit_sql`, in which the updated row is `r`.
RETENTION_PERIOD_SQL = "(SELECT retention_days FROM accounts_space WHERE id = %(space)s) * interval '24 hours'"
MESSAGE_COLUMN_SQL = "(SELECT m.{} FROM memory_message m WHERE m.space_id = r.space_id AND m.id = r.message_id)"


def recompute_expiry(keys: SpaceKeys, table: str, limit_sql: str, ids: Sequence[UUID] | None = None) -> list[UUID]:
    """Sets `expires_at` to the earlier of `own_expires_at` and `limit_sql`. Returns the ids of the changed rows."""
    expiry_sql = f"least(own_expires_at, {limit_sql})"
    changed_rows = sql.execute_query(
        f"UPDATE {table} r SET expires_at = {expiry_sql} WHERE space_id = %(space)s"
        f" AND expires_at IS DISTINCT FROM {expiry_sql} {'' if ids is None else 'AND id = ANY(%(ids)b::uuid[])'}"
        " RETURNING id, expires_at",
        {"space": keys.space_id, "ids": ids},
    )
    schedule_expiry_job(keys.space_id, get_earliest_time(*(expires_at for _, expires_at in changed_rows)))
    return [row_id for row_id, _ in changed_rows]
