"""Schedules the jobs that process new messages."""

from collections.abc import Collection, Iterator, Sequence
from datetime import timedelta
from uuid import UUID

from accounts.keys import SpaceKeys
from memory.extraction import by_model, by_rules
from memory.jobs import job_queue
from memory.messages.message_loader import DIALOGUE_ROLES, REMEMBERED_ROLES, DecryptedMessage
from memory.models import Job, Role
from memory.providers import chat_model
from memory.summaries import summariser
from memory.text.filler import is_filler

# One indexing job takes about a second, which limits how long one space's backlog delays other spaces.
_INDEX_BATCH_TOKENS, _RULES_BATCH_TOKENS = 12_000, 40_000
# The fixed processing cost of a message, expressed in tokens.
_MESSAGE_OVERHEAD_TOKENS = 20


def schedule_local_jobs(keys: SpaceKeys, messages: Sequence[DecryptedMessage]) -> None:
    """Schedules indexing, rule extraction and summarisation."""
    dialogue_messages = _filter_recorded_dialogue(messages)
    _schedule_rule_extraction(keys, dialogue_messages, schedule_indexing(keys, dialogue_messages))
    if dialogue_messages:
        summariser.schedule_summary_if_due(
            keys, dialogue_messages[0].session_id, user_id=dialogue_messages[0].author_id
        )


def schedule_fact_reextraction(keys: SpaceKeys, messages: Sequence[DecryptedMessage]) -> None:
    """Schedules rule and model extraction for messages whose content was corrected."""
    _schedule_rule_extraction(keys, _filter_recorded_dialogue(messages), Job.Queue.INDEX)
    schedule_model_extraction(keys, messages)


def schedule_history_jobs(
    keys: SpaceKeys, messages: Sequence[DecryptedMessage], *, indexed: Collection[UUID], extracted: Collection[UUID]
) -> None:
    """Like `schedule_local_jobs` for imported messages, but uses the bulk queue and calls no model.

    Skips indexing for the ids in `indexed`, and rule extraction for the ids in `extracted`.
    """
    dialogue_messages = _filter_recorded_dialogue(messages)
    schedule_indexing(keys, [m for m in messages if m.role in REMEMBERED_ROLES and m.id not in indexed], Job.Queue.BULK)
    _schedule_rule_extraction(
        keys, [message for message in dialogue_messages if message.id not in extracted], Job.Queue.BULK
    )
    for session_id, author_id in {(message.session_id, message.author_id) for message in dialogue_messages}:
        summariser.schedule_summary_if_due(keys, session_id, user_id=author_id, by_rules=True)


def _filter_recorded_dialogue(messages: Sequence[DecryptedMessage]) -> list[DecryptedMessage]:
    return [message for message in messages if message.role in DIALOGUE_ROLES and not message.off_the_record]


def _schedule_rule_extraction(keys: SpaceKeys, messages: Sequence[DecryptedMessage], queue: Job.Queue) -> None:
    candidates = [m for m in messages if m.role == Role.USER and by_rules.may_state_a_fact(m.content)]
    for batch, load in _split_into_batches(candidates, _RULES_BATCH_TOKENS):
        _enqueue_batch(keys, Job.Kind.APPLY_RULES, queue, batch, load)


def schedule_indexing(
    keys: SpaceKeys, messages: Sequence[DecryptedMessage], queue: Job.Queue = Job.Queue.INDEX
) -> Job.Queue:
    """Returns the queue used: `Job.Queue.BULK` if the total load exceeds one job, and otherwise `queue`."""
    batches = list(
        _split_into_batches([message for message in messages if not is_filler(message.content)], _INDEX_BATCH_TOKENS)
    )
    queue = Job.Queue.BULK if sum(load for _, load in batches) > 1 else queue
    for batch, load in batches:
        _enqueue_batch(keys, Job.Kind.INDEX, queue, batch, load)
    return queue


def schedule_model_extraction(
    keys: SpaceKeys, messages: Sequence[DecryptedMessage], *, delay: timedelta = timedelta(0)
) -> list[UUID]:
    if not chat_model.is_memory_model_enabled():
        return []
    return [
        _enqueue_batch(keys, Job.Kind.EXTRACT, Job.Queue.MODEL, batch, load, delay)
        for batch, load in batch_for_model_extraction(messages)
    ]


def batch_for_model_extraction(messages: Sequence[DecryptedMessage]) -> Iterator[tuple[list[DecryptedMessage], float]]:
    """Yields (batch, load) for the messages eligible for model extraction. A load of 1 is one full model call."""
    return _split_into_batches(
        [m for m in messages if not m.off_the_record and by_model.has_candidate_text(m)], by_model.MAX_CALL_TOKENS
    )


def _enqueue_batch(
    keys: SpaceKeys,
    kind: Job.Kind,
    queue: Job.Queue,
    batch: list[DecryptedMessage],
    load: float,
    delay: timedelta = timedelta(0),
) -> UUID:
    targets = [message.id for message in batch]
    return job_queue.enqueue_job(
        keys.space_id,
        user_id=batch[0].author_id,
        kind=kind,
        queue=queue,
        targets=targets,
        load=load,
        delay=delay,
    )


def _split_into_batches(
    messages: Sequence[DecryptedMessage], max_tokens: int
) -> Iterator[tuple[list[DecryptedMessage], float]]:
    batch: list[DecryptedMessage] = []
    load = 0.0
    for message in messages:
        message_load = (message.tokens + _MESSAGE_OVERHEAD_TOKENS) / max_tokens
        if batch and load + message_load > 1:
            yield batch, load
            batch, load = [], 0.0
        batch.append(message)
        load += message_load
    if batch:
        yield batch, load
