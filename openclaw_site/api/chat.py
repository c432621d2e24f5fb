from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, asynccontextmanager
from typing import Any
from uuid import UUID

import pydantic_core
from django.http import HttpResponse, StreamingHttpResponse
from pydantic import BaseModel, Field, StrictBool
from rest_framework.views import APIView

from accounts.scope import Actor
from memory.chat import turns
from memory.context import builder
from memory.inputs import SessionName, Text, Timestamp
from memory.messages.held_secrets import HeldSecret
from memory.providers import chat_model
from memory.retrieval.results import Memory
from openclaw_site.api import problems
from openclaw_site.api.operations import SpaceInput, declare_operation
from openclaw_site.thread_pool import DeferredResponse


class _NewTurn(SpaceInput):
    session: SessionName
    message: Text
    attachments: list[UUID] = Field([], max_length=20, description="Files that are done, to put into the prompt.")


class ContextRequest(_NewTurn):
    at: Timestamp | None = None


class ChatRequest(_NewTurn):
    stream: StrictBool = False
    off_the_record: StrictBool = False


class Reply(BaseModel):
    reply: str
    used: list[Memory]
    held_secrets: list[HeldSecret]
    notices: list[str] = Field(description="What did not fit into the prompt. Show these to the user.")

    @classmethod
    def from_turn(cls, turn: turns.Turn, deltas: list[str]) -> Reply:
        return cls(
            reply="".join(deltas),
            used=turn.context.used,
            held_secrets=turn.ingestion.result().held_secrets,
            notices=turn.context.notices,
        )


class ContextView(APIView):
    @declare_operation("build_context", body=ContextRequest, response_model=builder.Context)
    def post(self, actor: Actor, body: ContextRequest) -> builder.Context:
        """The prompt for your own model, and the memories in it. Stores nothing."""
        return builder.build_context(actor, **dict(body))


class ChatView(APIView):
    @declare_operation(
        "chat", body=ChatRequest, response_model=Reply, extra_responses={(200, "text/event-stream"): str}
    )
    def post(self, actor: Actor, body: ChatRequest) -> DeferredResponse | StreamingHttpResponse:
        """Say something and get the model's reply. Your message is kept even if no reply comes.

        With `stream`, the events are `used`, then a `delta` for each piece, then `done` or `error`.
        """
        turn = turns.begin_turn(actor, **body.model_dump(exclude={"stream"}))
        if not (turn.local_reply or turn.server):
            chat_model.require_server()
        if not body.stream:
            return DeferredResponse(lambda: _build_json_response(turn))
        headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
        return StreamingHttpResponse(
            _stream_events(turn), content_type="text/event-stream; charset=utf-8", headers=headers
        )


@asynccontextmanager
async def _build_json_response(turn: turns.Turn) -> AsyncIterator[HttpResponse]:
    try:
        reply = Reply.from_turn(turn, [delta async for delta in turns.stream_reply(turn)])
    except Exception as error:
        if (problem := problems.handle_exception(error)) is None:
            raise
        yield problem
    else:
        yield HttpResponse(reply.model_dump_json(), "application/json")


def _format_event(name: str, data: Any) -> bytes:
    return b"event: %s\ndata: %s\n\n" % (name.encode(), pydantic_core.to_json(data))


async def _stream_events(turn: turns.Turn) -> AsyncGenerator[bytes]:
    deltas = []
    try:
        async with aclosing(turns.stream_reply(turn)) as reply:
            yield _format_event("used", {"used": turn.context.used})
            async for delta in reply:
                deltas.append(delta)
                yield _format_event("delta", {"text": delta})
    except Exception as error:
        if (problem := problems.describe_error(error)) is None:
            raise
        yield _format_event("error", problem)
    else:
        yield _format_event("done", Reply.from_turn(turn, deltas))
