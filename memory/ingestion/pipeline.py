"""The only path by which messages are stored: insertion, secret detection and job scheduling in one transaction."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import Enum, auto
from uuid import UUID, uuid4

from pydantic import BaseModel, Field

from accounts import scope
from accounts.keys import SpaceKeys
from accounts.scope import Actor
from memory.ingestion import scheduling
from memory.messages import held_secrets, store
from memory.messages.held_secrets import HeldSecret
from memory.messages.message_loader import DecryptedMessage
from memory.messages.store import DEFAULT_OPTIONS, InsertOptions, NewMessage
from memory.models import Job

# Extraction waits for the reply, so that a turn costs one model call and that call does not slow the reply.
# If the process dies before it releases the job, the job starts after this delay.
_EXTRACTION_DELAY = timedelta(minutes=3)


class JobPolicy(Enum):
    """Selects the jobs that `ingest_messages` schedules. Secret detection always runs."""

    ALL = auto()
    # The same, but model extraction is delayed until the caller releases it.
    DELAYED_EXTRACTION = auto()
    # Indexing, rule extraction and summarisation.
    NO_MODEL_EXTRACTION = auto()
    INDEXING = auto()
    NONE = auto()


@dataclass
class IngestionResult:
    messages: list[DecryptedMessage] = field(default_factory=list)
    held_secrets: list[HeldSecret] = field(default_factory=list)
    delayed_job_ids: list[UUID] = field(default_factory=list)
    # With `JobPolicy.INDEXING`: the queue of the jobs.
    indexing_queue: Job.Queue = Job.Queue.INDEX


class Receipt(BaseModel):
    session: str
    space: UUID
    ids: list[str]
    stored: int
    repeated: int = Field(description="Sent before: either still stored, or forgotten since.")
    held_secrets: list[HeldSecret]


def ingest_messages(
    actor: Actor,
    keys: SpaceKeys,
    *,
    session: str,
    messages: Sequence[NewMessage],
    policy: JobPolicy,
    options: InsertOptions = DEFAULT_OPTIONS,
) -> IngestionResult:
    """Runs in the caller's transaction. The result omits messages that were repeated or previously erased."""
    stored_messages = (
        store.insert_messages(actor, keys, session=session, messages=messages, options=options) if messages else []
    )
    ingested = IngestionResult(stored_messages, held_secrets.detect_secrets(keys, stored_messages, session=session))
    if policy == JobPolicy.INDEXING:
        ingested.indexing_queue = scheduling.schedule_indexing(keys, stored_messages)
    elif policy != JobPolicy.NONE:
        scheduling.schedule_local_jobs(keys, stored_messages)
    if policy == JobPolicy.ALL:
        scheduling.schedule_model_extraction(keys, stored_messages)
    elif policy == JobPolicy.DELAYED_EXTRACTION:
        ingested.delayed_job_ids = scheduling.schedule_model_extraction(keys, stored_messages, delay=_EXTRACTION_DELAY)
    return ingested


def add_messages(
    actor: Actor,
    *,
    session: str,
    messages: Sequence[NewMessage],
    space: UUID | None = None,
    expires_at: datetime | None = None,
    off_the_record: bool = False,
) -> Receipt:
    generated_ids = [uuid4() for _ in messages]
    with scope.user_scope(actor) as spaces:
        keys = spaces.get_writable_keys(space)
        options = InsertOptions(
            ids=generated_ids, expires_at=actor.localize_time(expires_at), off_the_record=off_the_record
        )
        ingested = ingest_messages(
            actor, keys, session=session, messages=messages, policy=JobPolicy.ALL, options=options
        )
    return Receipt(
        session=session,
        space=keys.space_id,
        ids=[message.id or generated_id.hex for message, generated_id in zip(messages, generated_ids, strict=True)],
        stored=len(ingested.messages),
        repeated=len(messages) - len(ingested.messages),
        held_secrets=ingested.held_secrets,
    )
