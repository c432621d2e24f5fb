"""The chat page. A turn's response is NDJSON; each line has the HTML of the partial reply or of the thread."""

import json
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from typing import Any
from uuid import UUID, uuid4

from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import render
from django.template.loader import render_to_string
from django.utils import timezone, translation

from accounts import spaces
from accounts.errors import Forbidden, NotFound
from accounts.scope import Actor
from memory import sessions
from memory.chat import turns
from memory.inputs import Input, SessionName, Text, validate_input
from memory.providers import chat_server
from memory.retrieval import results
from openclaw_site import failures, thread_pool
from openclaw_site.failures import localize_error
from openclaw_site.web import filters
from openclaw_site.web.pages import ListParams, build_url, get_spaces_context, parse_form, render_page

_MESSAGE_PAGE_SIZE, _RECENT_SESSION_COUNT = 50, 6
_MIN_FRAME_INTERVAL_SECONDS = 0.1
_NDJSON_CONTENT_TYPE = "application/x-ndjson"


class ThreadParams(ListParams):
    session: SessionName | None = None


class MessageForm(ThreadParams):
    session: SessionName
    message: Text
    off_the_record: bool = False
    # The checkbox's previous state. Without it, a form that omits `off_the_record` would clear the session's flag.
    was_off_the_record: bool = False
    attachment: UUID | None = None


class _UsedMemoriesParams(Input):
    ids: list[UUID]


def _get_thread_context(actor: Actor, params: ThreadParams) -> dict[str, Any]:
    with suppress(NotFound):
        message_page = sessions.list_messages(
            actor,
            session=params.session or "",
            space=params.space,
            cursor=params.cursor,
            limit=_MESSAGE_PAGE_SIZE,
            newest_first=True,
        )
        return {
            "turns": message_page.results[::-1],
            "earlier": message_page.cursor
            and build_url("chat", session=params.session, space=params.space, cursor=message_page.cursor),
        }
    return {"turns": []}


def show_chat_page(request: HttpRequest, actor: Actor) -> HttpResponse:
    params = parse_form(ThreadParams, request.GET)
    space, session = (
        spaces.get_space(actor, space=params.space or actor.home_space_id),
        params.session or uuid4().hex[:12],
    )
    context = _get_thread_context(actor, params)
    with suppress(NotFound):
        stored_session = sessions.get_session(actor, session=session, space=space.id)
        own_turns = [turn for turn in context["turns"] if turn.role == "user" and turn.author == actor.username]
        # Only a shared session's creator can set `off_the_record` on it; other members get their last turn's value.
        context["off_the_record"] = stored_session.off_the_record or any(turn.off_the_record for turn in own_turns[-1:])
        context["stored"] = stored_session if context["turns"] else None
    if not context["turns"]:
        context["recent"] = sessions.list_sessions(
            actor, space=space.id, cursor=None, limit=_RECENT_SESSION_COUNT
        ).results
    return render_page(
        request,
        actor,
        "chat/thread.html" if params.cursor and "HX-Request" in request.headers else "chat/page.html",
        "chat",
        space=space,
        session=session,
        own_address=build_url("chat", session=session, space=params.space),
        has_model=chat_server.get_current_server() is not None,
        **context,
    )


def show_used_memories(request: HttpRequest, actor: Actor) -> HttpResponse:
    """Renders the memories that a reply used. The page requests them when the user expands the list."""
    memories = results.reload_memories(
        actor, validate_input(_UsedMemoriesParams, {"ids": request.GET.getlist("id")}).ids
    )
    return render(request, "chat/used.html", get_spaces_context(actor) | {"memories": memories})


def _encode_json_line(**html: str) -> bytes:
    return json.dumps(html).encode() + b"\n"


def send_message(request: HttpRequest, actor: Actor) -> HttpResponse | StreamingHttpResponse:
    form, language = parse_form(MessageForm, request.POST), translation.get_language()
    # A browser sends a line break as CRLF.
    message = form.message.replace("\r\n", "\n")
    if form.off_the_record or form.was_off_the_record:
        with suppress(Forbidden, NotFound):
            changes = sessions.SessionChanges(off_the_record=form.off_the_record)
            sessions.update_session(actor, session=form.session, changes=changes, space=form.space)
    turn = turns.begin_turn(
        actor,
        session=form.session,
        message=message,
        space=form.space,
        off_the_record=form.off_the_record,
        attachments=[form.attachment] if form.attachment else [],
    )

    def render_final_line(error: str = "") -> bytes:
        with translation.override(language), timezone.override(actor.zone):
            context: dict[str, Any] = (
                _get_thread_context(actor, form)
                | get_spaces_context(actor)
                | {"turn": turn, "error": localize_error(error)}
            )
            is_reply_unstored = turn.local_reply and turn.local_reply not in [
                message.content for message in context["turns"][-1:]
            ]
            html = render_to_string("chat/thread.html", context | {"aside": is_reply_unstored}, request)
        return _encode_json_line(thread=html)

    async def stream_lines() -> AsyncGenerator[bytes]:
        deltas, next_frame_time, error_detail = [], 0.0, ""
        try:
            async with aclosing(turns.stream_reply(turn)) as reply:
                async for delta in reply:
                    deltas.append(delta)
                    if (start_time := time.monotonic()) >= next_frame_time:
                        frame = _encode_json_line(reply=filters.markdown("".join(deltas)))
                        # A long reply takes longer to render, and is then rendered less often.
                        next_frame_time = start_time + max(
                            _MIN_FRAME_INTERVAL_SECONDS, 20 * (time.monotonic() - start_time)
                        )
                        yield frame
        except Exception as error:
            if (failure := failures.convert_exception(error)) is None:
                raise
            error_detail = failure.detail
        yield await thread_pool.run_in_thread(lambda: render_final_line(error_detail))

    if turn.local_reply or not turn.server:
        return HttpResponse(render_final_line(), _NDJSON_CONTENT_TYPE)
    return StreamingHttpResponse(stream_lines(), _NDJSON_CONTENT_TYPE, headers={"X-Accel-Buffering": "no"})
