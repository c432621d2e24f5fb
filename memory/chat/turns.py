"""One chat turn. The user's message is stored concurrently with the model call, even if that call fails."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import aclosing
from dataclasses import dataclass
from functools import partial
from uuid import UUID

from accounts import scope, sql
from accounts.keys import SpaceKeys
from accounts.scope import Actor
from memory.chat import forget_dialog
from memory.context import builder
from memory.context.builder import Context
from memory.ingestion import scheduling
from memory.ingestion.pipeline import IngestionResult, JobPolicy, ingest_messages
from memory.jobs import job_queue
from memory.messages.message_loader import DecryptedMessage
from memory.messages.store import InsertOptions, NewMessage
from memory.models import Role, Session
from memory.providers import chat_model, chat_server, model_window, token_usage
from memory.providers.chat_server import Server
from memory.providers.connection import ContextOverflow

MAX_OVERFLOW_RETRIES = 4
# Tasks submitted to this executor complete even if the client disconnects.
_write_executor = ThreadPoolExecutor(4, thread_name_prefix="chat")


@dataclass
class Turn:
    actor: Actor
    session: str
    space: UUID | None
    context: Context
    ingestion: Future[IngestionResult]
    # None if no model is configured. The message is still stored.
    server: Server | None = None
    # A reply that needs no model.
    local_reply: str | None = None
    # Set if the client can retry the turn, so that an identical reply is stored only once.
    user_message_id: UUID | None = None
    # The prompt contains off-the-record text, which the reply could repeat.
    is_reply_off_the_record: bool = False
    # Builds the prompt again, given the ids of the messages that the turn has stored.
    build_context: Callable[..., Context] | None = None


def create_empty_ingestion() -> Future[IngestionResult]:
    future = Future[IngestionResult]()
    future.set_result(IngestionResult())
    return future


def check_quota_and_get_server(actor: Actor) -> Server | None:
    if actor.token_quota is not None:
        token_usage.require_token_quota(actor.user_id)
    return chat_server.get_current_server()


def begin_turn(
    actor: Actor,
    *,
    session: str,
    message: str,
    space: UUID | None = None,
    off_the_record: bool = False,
    attachments: Sequence[UUID] = (),
) -> Turn:
    if local_reply := forget_dialog.handle_message(actor, session=session, message=message, space=space):
        return Turn(
            actor,
            session,
            space,
            Context(messages=[], used=[], tokens=0),
            create_empty_ingestion(),
            local_reply=local_reply,
        )
    model_window.refresh_size()
    build_context = partial(
        builder.build_context,
        actor,
        session=session,
        message=message,
        space=space,
        attachments=attachments,
        cacheable=True,
    )
    context, server = build_context(), check_quota_and_get_server(actor)

    def store_messages(keys: SpaceKeys) -> IngestionResult:
        ingested = ingest_messages(
            actor,
            keys,
            session=session,
            messages=[NewMessage(role=Role.USER, content=message)],
            policy=JobPolicy.DELAYED_EXTRACTION,
            options=InsertOptions(off_the_record=off_the_record),
        )
        if attachments:
            row = Session.objects.get(space_id=keys.space_id, id=ingested.messages[0].session_id)
            row.attachment_ids = list(dict.fromkeys([*attachments, *(row.attachment_ids or ())]))
            row.save(update_fields=["attachment_ids"])
        return ingested

    ingestion = submit_ingestion(actor, space, store_messages, wait=not server)
    return Turn(actor, session, space, context, ingestion, server, build_context=build_context)


def submit_ingestion(
    actor: Actor, space: UUID | None, store_messages: Callable[[SpaceKeys], IngestionResult], *, wait: bool = False
) -> Future[IngestionResult]:
    """Runs `store_messages` on a writer thread."""

    def store_in_scope() -> IngestionResult:
        with scope.user_scope(actor) as spaces:
            return store_messages(spaces.get_writable_keys(space))

    sql.release_connection()
    future = _write_executor.submit(_run_and_release_connection, store_in_scope)
    # If storing can fail on permissions or quota, wait, so that the error is raised before the model is called.
    if wait or space or actor.only_space or actor.read_only or actor.storage_quota is not None:
        future.result()
    return future


def _run_and_release_connection[Result](function: Callable[[], Result]) -> Result:
    try:
        return function()
    finally:
        sql.release_connection()


async def run_shielded(function: Callable[[], None]) -> None:
    """Runs `function` on a writer thread. It completes even if the client disconnects and the caller is cancelled."""
    await asyncio.shield(asyncio.wrap_future(_write_executor.submit(_run_and_release_connection, function)))


async def stream_reply(turn: Turn) -> AsyncGenerator[str]:
    """Yields the reply's text deltas. Stores the reply before returning, and only if it is complete."""
    if turn.local_reply:
        yield turn.local_reply
        return
    assert turn.server
    deltas, is_complete, spent = [], False, token_usage.Spent()
    try:
        for retries_left in reversed(range(MAX_OVERFLOW_RETRIES + 1)):
            try:
                async with aclosing(chat_model.stream_reply(turn.server, turn.context.messages, spent)) as stream:
                    async for delta in stream:
                        deltas.append(delta)
                        yield delta
                break
            except ContextOverflow as error:
                if deltas or not retries_left:
                    raise
                await run_shielded(partial(_shrink_context, turn, error))
        is_complete = True
    finally:
        await run_shielded(lambda: end_turn(turn, "".join(deltas) if is_complete else None, spent))


def _shrink_context(turn: Turn, error: ContextOverflow) -> None:
    assert turn.server and turn.build_context
    size = model_window.reduce_size(turn.server, sent_tokens=turn.context.tokens, stated_size=error.stated_size)
    with model_window.override_size(size):
        turn.context = turn.build_context(excluded_ids=[message.id for message in turn.ingestion.result().messages])


def end_turn(turn: Turn, text: str | None, spent: token_usage.Spent) -> None:
    ingested = turn.ingestion.result()
    token_usage.record_usage(turn.actor.user_id, spent)
    with scope.user_scope(turn.actor) as spaces:
        keys = spaces.get_writable_keys(turn.space)
        stored_replies = []
        if text and builder.is_context_current(
            spaces, turn.context, space=turn.space, extra_messages=ingested.messages
        ):
            off_the_record = turn.is_reply_off_the_record or any(
                user_message.off_the_record for user_message in ingested.messages
            )
            stored_replies = _store_reply(turn, keys, text, off_the_record)
        # The reply is added to the last job, which contains the user's message.
        for job_id in ingested.delayed_job_ids[:-1]:
            job_queue.release_delayed_job(job_id, more_targets=[])
        reply_ids = [message.id for message in stored_replies]
        if not (
            ingested.delayed_job_ids
            and job_queue.release_delayed_job(ingested.delayed_job_ids[-1], more_targets=reply_ids)
        ):
            scheduling.schedule_model_extraction(keys, stored_replies)


def _store_reply(turn: Turn, keys: SpaceKeys, text: str, off_the_record: bool) -> list[DecryptedMessage]:
    deduplication_id = (
        keys.compute_digest("reply", str(turn.user_message_id), text.strip()).hex() if turn.user_message_id else None
    )
    messages = [NewMessage.model_construct(role=Role.ASSISTANT, content=text, id=deduplication_id)]
    used_ids = [memory.id for memory in turn.context.used]
    options = InsertOptions(used_memory_ids=used_ids, off_the_record=off_the_record, is_history=False)
    policy = JobPolicy.NO_MODEL_EXTRACTION
    return ingest_messages(
        turn.actor, keys, session=turn.session, messages=messages, policy=policy, options=options
    ).messages
