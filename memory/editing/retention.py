"""Sets the expiry of a single chunk or fact, or the retention period of a whole space."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from uuid import UUID

from django.db.models import Exists, OuterRef
from django.utils.timezone import now
from pydantic import BaseModel

from accounts import audit, journal, scope, sql
from accounts.keys import SpaceKeys
from accounts.models import Membership, Space
from accounts.scope import Actor
from memory.chunks.derived_type import refresh_chunk_expiry
from memory.facts.derived_type import STATED_AT_SQL, refresh_statement_expiry
from memory.ingestion import scheduling
from memory.messages import expiry, message_loader
from memory.messages.expiry import build_unexpired_sql
from memory.models import Chunk, Job, Message, Session, Statement
from memory.registry import DERIVED_TYPES
from memory.summaries import summariser

MAX_RETENTION_DAYS = 36_500
UNDO_PERIOD = timedelta(days=7)


def set_expiry(
    actor: Actor,
    keys: SpaceKeys,
    expires_at: datetime | None,
    *,
    chunks: Sequence[Chunk] = (),
    statements: Sequence[Statement] = (),
) -> None:
    """The caller holds the space's lock."""
    chunk_ids, statement_ids = [row.id for row in chunks], [row.id for row in statements]
    Chunk.objects.filter(space_id=keys.space_id, id__in=chunk_ids).update(own_expires_at=expires_at)
    Statement.objects.filter(space_id=keys.space_id, id__in=statement_ids).update(own_expires_at=expires_at)
    refresh_chunk_expiry(keys, chunk_ids)
    refresh_statement_expiry(keys, statement_ids)
    message_ids = [row.message_id for row in chunks] + [row.message_id for row in statements if row.message_id]
    summariser.invalidate_summaries(
        keys,
        summariser.find_affected_sessions(keys, expiry.update_hidden_at(keys, message_ids)),
        user_id=actor.user_id,
    )


class RetentionPreview(BaseModel):
    """How many things a retention period would hide at once, and erase after 7 days."""

    messages: int
    facts: int


def _count_affected_items(keys: SpaceKeys, days: int | None) -> RetentionPreview:
    if days is None:
        return RetentionPreview(messages=0, facts=0)
    cutoff = now() - timedelta(days)
    [(fact_count,)] = sql.execute_query(
        f"SELECT count(*) FROM (SELECT FROM memory_statement r WHERE space_id = %s AND {build_unexpired_sql('r')}"
        f" AND fact_id IS NOT NULL GROUP BY fact_id HAVING max({STATED_AT_SQL})"
        " <= %s) facts",
        [keys.space_id, cutoff],
    )
    messages = Message.objects.filter(expiry.build_unexpired_filter(), space_id=keys.space_id, at__lte=cutoff)
    return RetentionPreview(messages=messages.count(), facts=fact_count)


def preview_retention_period(actor: Actor, *, space: UUID, days: int | None) -> RetentionPreview:
    with scope.user_scope(actor) as spaces:
        return _count_affected_items(spaces.get_owned_keys(space), days)


def set_retention_period(actor: Actor, *, space: UUID, days: int | None) -> None:
    """Also applies to existing items, counted from their timestamps. Recorded in every member's audit log."""
    with scope.user_scope(actor) as spaces:
        keys = spaces.get_owned_keys(space)
        counts = dict(_count_affected_items(keys, days)) | {"days": days or 0}
        if apply_retention_period(keys, days, user_id=actor.user_id):
            for member_id in Membership.objects.filter(space_id=space).values_list("user_id", flat=True):
                audit.record_event(
                    audit.Action.RETENTION_CHANGED,
                    actor_id=actor.user_id,
                    subject_id=member_id,
                    counts=counts,
                    item_id=space,
                )


def apply_retention_period(keys: SpaceKeys, days: int | None, *, user_id: int | None) -> bool:
    """Returns whether the period changed.

    Items that a shorter period expires are hidden immediately, and erased after `UNDO_PERIOD`.
    """
    scope.lock_space(keys)
    # Writers lock their session row, so this waits for every writer that read the old period.
    list(Session.objects.filter(space_id=keys.space_id).select_for_update().values_list("id"))
    space = Space.objects.get(id=keys.space_id)
    if days == space.retention_days:
        return False
    previous_days = space.previous_retention_days if space.can_undo_retention else space.retention_days
    if days is None or (previous_days is not None and days >= previous_days):
        space.retention_undo_until = space.previous_retention_days = None
    elif space.retention_days is None or days < space.retention_days:
        space.retention_undo_until, space.previous_retention_days = now() + UNDO_PERIOD, previous_days
    space.retention_days = days
    space.save(update_fields=["retention_days", "retention_undo_until", "previous_retention_days"])
    messages = Message.objects.filter(space_id=keys.space_id)
    chunks = Chunk.objects.filter(space_id=keys.space_id, message_id=OuterRef("id"))
    # These messages were already expired when they were inserted, so their indexing jobs skipped them.
    unindexed_ids = set(messages.filter(~Exists(chunks), expires_at__lte=now()).values_list("id", flat=True))
    for targets in Job.objects.filter(space_id=keys.space_id, kind=Job.Kind.INDEX).values_list("targets", flat=True):
        unindexed_ids -= set(targets)
    changed_ids = expiry.recompute_expiry(keys, "memory_message", f"at + {expiry.RETENTION_PERIOD_SQL}")
    scheduling.schedule_history_jobs(keys, message_loader.load_messages(keys, unindexed_ids), indexed=(), extracted=())
    for derived_type in DERIVED_TYPES:
        derived_type.apply_retention(keys, changed_ids, user_id=user_id)
    expiry.schedule_expiry_job(keys.space_id, now())
    journal.record_entry(journal.Kind.SET_RETENTION, space=keys.space_id, days=days)
    return True
