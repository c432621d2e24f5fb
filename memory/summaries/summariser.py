"""The job that adds the turns which have left the window to the session's summary."""

from collections.abc import Collection, Container
from dataclasses import replace
from uuid import UUID

from pydantic import TypeAdapter

from accounts import scope, sql, users
from accounts.keys import SpaceKeys
from memory.jobs import job_queue, leases
from memory.messages import message_loader, window
from memory.messages.expiry import build_visible_filter, is_expired
from memory.models import Job, Message, Role, Session
from memory.providers import chat_model
from memory.summaries import notes_by_model, notes_by_rules, summary
from memory.summaries.summary import Note
from memory.text import terms, tokens

# Summarising starts at this many pending turns or tokens, so that the model is not called on every turn.
_MIN_TURNS, _MIN_TOKENS = 3, 1000
# The batch limits for one model call, and the much larger limits for rule-based extraction.
_MODEL_BATCH_MESSAGES, _MODEL_BATCH_TOKENS = 12, 1000
_RULES_BATCH_MESSAGES, _RULES_BATCH_TOKENS = 500, 40_000

_NOTES_ADAPTER = TypeAdapter(list[Note])


def decrypt_notes(keys: SpaceKeys, session_id: UUID, ciphertext: bytes | None) -> list[Note]:
    notes = (
        _NOTES_ADAPTER.validate_json(Session.decrypt_value(keys, "summary", session_id, ciphertext))
        if ciphertext
        else []
    )
    return [note for note in notes if not is_expired(note.expires_at)]


def add_notes(keys: SpaceKeys, session: Session, new_notes: list[Note]) -> None:
    """Also removes the expired notes."""
    notes = summary.merge_notes(decrypt_notes(keys, session.id, session.summary), new_notes)
    session.encrypt_fields(keys, summary=_NOTES_ADAPTER.dump_json(notes, exclude_defaults=True).decode())
    session.save(update_fields=["summary"])


def schedule_summary_if_due(keys: SpaceKeys, session_id: UUID, *, user_id: int | None, by_rules: bool = False) -> None:
    headers = window.load_recent_headers(keys, session_id)
    pending_headers = [header for header in headers[window.count_window_messages(headers) :] if header.is_unsummarised]
    turn_count = max(sum(header.role == Role.USER for header in pending_headers), len(pending_headers) // 2)
    if turn_count >= _MIN_TURNS or sum(header.tokens for header in pending_headers) >= _MIN_TOKENS:
        schedule_summary(keys, session_id, user_id=user_id, by_rules=by_rules)


def schedule_summary(keys: SpaceKeys, session_id: UUID, *, user_id: int | None, by_rules: bool = False) -> None:
    queue = Job.Queue.MODEL if not by_rules and chat_model.is_memory_model_enabled() else Job.Queue.BULK
    job_queue.enqueue_unique_job(
        keys.space_id, user_id=user_id, kind=Job.Kind.SUMMARISE, queue=queue, target=session_id
    )


def _select_unsummarised_batch(
    keys: SpaceKeys, session_id: UUID, *, max_messages: int, budget: int
) -> tuple[list[UUID], bool]:
    """Returns the ids of the next messages to summarise, and whether more are pending."""
    headers = window.load_recent_headers(keys, session_id)
    window_ids = [header.id for header in headers[: window.count_window_messages(headers)]]
    unsummarised = Message.objects.filter(
        build_visible_filter(), space_id=keys.space_id, session_id=session_id, unfolded=True
    )
    oldest = (
        unsummarised.exclude(id__in=window_ids)
        .order_by("at", "position")
        .values_list("id", "tokens")[: max_messages + 1]
    )
    batch_ids: list[UUID] = []
    for message_id, token_count in oldest:
        budget -= token_count
        if batch_ids and (budget < 0 or len(batch_ids) == max_messages):
            return batch_ids, True
        batch_ids.append(message_id)
    return batch_ids, False


def run_summary_job(job: Job) -> None:
    [session_id] = job.targets
    by_model = job.queue == Job.Queue.MODEL and chat_model.is_memory_model_enabled()
    max_messages, budget = (
        (_MODEL_BATCH_MESSAGES, _MODEL_BATCH_TOKENS) if by_model else (_RULES_BATCH_MESSAGES, _RULES_BATCH_TOKENS)
    )
    with scope.space_scope(job.space_id) as keys:
        message_ids, has_more = _select_unsummarised_batch(keys, session_id, max_messages=max_messages, budget=budget)
        messages = message_loader.load_messages(keys, message_ids)
        zone = users.get_timezone(messages[0].author_id if messages else None)

    new_notes = notes_by_rules.extract_notes(messages, zone)
    if by_model and messages:
        truncated_messages = [
            replace(message, content=tokens.truncate_middle(message.content, _MODEL_BATCH_TOKENS))
            for message in messages
        ]
        new_notes = _combine_notes(by_model=notes_by_model.extract_notes(truncated_messages, zone), by_rules=new_notes)

    with leases.complete_job(job) as keys:
        message_loader.require_unchanged_messages(keys, messages)
        session = Session.objects.filter(space_id=keys.space_id, id=session_id).first()
        if session is None or not messages:
            return
        add_notes(keys, session, new_notes)
        Message.objects.filter(space_id=keys.space_id, id__in=message_ids).update(unfolded=False)
        if has_more:
            schedule_summary(keys, session_id, user_id=job.user_id, by_rules=not by_model)


def _combine_notes(*, by_model: list[Note], by_rules: list[Note]) -> list[Note]:
    """Returns `by_model`, plus the `by_rules` notes with a number or a majority of terms that it omits."""
    model_text = " ".join(note.text for note in by_model)
    return by_model + [note for note in by_rules if not terms.is_grounded_in(note.text, model_text)]


def invalidate_summaries(
    keys: SpaceKeys,
    session_ids: Collection[UUID],
    *,
    user_id: int | None,
    by_rules: bool = False,
    deleted_ids: Container[UUID] = (),
) -> int:
    """Deletes the summaries of `session_ids` after an edit or erasure, and schedules their rebuild.

    `deleted_ids` are messages that the caller is about to delete, so they need no job.
    """
    deleted_count = (
        Session.objects.filter(space_id=keys.space_id, id__in=session_ids).exclude(summary=None).update(summary=None)
    )
    reset_rows = sql.execute_query(
        "UPDATE memory_message SET unfolded = true WHERE space_id = %s AND session_id = ANY(%b::uuid[])"
        " AND role IN ('user', 'assistant') AND NOT unfolded AND NOT off_the_record RETURNING session_id, id",
        [keys.space_id, list(session_ids)],
    )
    for session_id in {session_id for session_id, message_id in reset_rows if message_id not in deleted_ids}:
        schedule_summary(keys, session_id, user_id=user_id, by_rules=by_rules)
    return deleted_count


def find_affected_sessions(keys: SpaceKeys, message_ids: Collection[UUID]) -> set[UUID]:
    """Returns the ids of the sessions whose summaries include any of `message_ids`."""
    rows = sql.execute_query(
        f"SELECT DISTINCT session_id FROM {sql.build_id_lookup('memory_message', 'm')}"
        " WHERE role IN ('user', 'assistant') AND NOT unfolded AND NOT off_the_record",
        [list(message_ids), keys.space_id],
    )
    return {session_id for (session_id,) in rows}
