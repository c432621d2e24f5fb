"""Forwards a request to the model server, returns its response byte for byte, and records the reply."""

import json
import re
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import aclosing, asynccontextmanager, suppress
from functools import partial
from typing import Any, NamedTuple

import pydantic_core
from django.conf import settings
from django.http import HttpResponse, HttpResponseBase, StreamingHttpResponse

from accounts.errors import Invalid
from memory.chat import turns as chat_turns
from memory.models import Role
from memory.providers import chat_model, connection
from memory.providers.connection import ContextOverflow
from memory.providers.token_usage import Spent
from memory.proxy import turns
from memory.proxy.turns import ProxyTurn
from memory.text import tokens
from openclaw_site import failures, thread_pool
from openclaw_site.openai_api import clients, errors, prompts

EVENT_STREAM_HEADERS = {"Content-Type": "text/event-stream", "Cache-Control": "no-store", "X-Accel-Buffering": "no"}
_DONE = re.compile(rb"(?m)^(?=data: ?\[DONE\])")
_FORWARDED_HEADERS = ("content-type", "retry-after", "retry-after-ms", "x-should-retry")


class Attempt(NamedTuple):
    proxy_turn: ProxyTurn
    # The body for the model server, and an estimate of its size.
    request_body: dict[str, Any]
    prompt_tokens: int


class _ReplyRecorder:
    """Accumulates the first choice's text and the token usage of all choices."""

    def __init__(self, attempt: Attempt) -> None:
        self._attempt = attempt
        self._text_deltas: list[str] = []
        # Every choice's text, reasoning and tool calls.
        self._output_texts: list[str] = []
        self._usage: dict[str, int] = {}
        self._finish_reason: str | None = None
        self._has_choices = self._has_error = self._has_ended = False

    def parse_payload(self, payload: bytes) -> bool:
        """Returns whether `payload` contains only usage data."""
        # Parse errors are ignored, because the client may still be able to use the payload.
        with suppress(ValueError, TypeError, AttributeError, RecursionError):
            parsed = json.loads(payload)
            usage = {name: count for name, count in (parsed.get("usage") or {}).items() if isinstance(count, int)}
            self._usage, self._has_error = usage or self._usage, self._has_error or bool(parsed.get("error"))
            for choice in parsed.get("choices") or ():
                message, self._has_choices = choice.get("delta") or choice.get("message") or {}, True
                self._output_texts += prompts.iter_strings({name: v for name, v in message.items() if name != "role"})
                if not choice.get("index"):
                    self._finish_reason = str(choice.get("finish_reason") or "") or self._finish_reason
                    self._text_deltas += [message["content"]] if isinstance(message.get("content"), str) else []
            return bool(usage) and not (parsed.get("choices") or parsed.get("error"))
        return False

    async def end_turn(self) -> None:
        if self._has_ended:
            return
        self._has_ended = True
        spent = Spent(
            calls=int(self._has_choices),
            input_tokens=self._usage.get("prompt_tokens") or self._attempt.prompt_tokens,
            output_tokens=self._usage.get("completion_tokens") or tokens.count_tokens("".join(self._output_texts)),
        )
        # An emoji's surrogates can arrive in two events.
        text = "".join(self._text_deltas).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        is_complete = self._finish_reason not in (None, *connection.INCOMPLETE_REASONS) and not self._has_error
        reply = clients.extract_authored_text(Role.ASSISTANT, text) if is_complete else None
        await chat_turns.run_shielded(lambda: turns.end_turn(self._attempt.proxy_turn, reply, spent))


async def _forward_events(upstream: Any, recorder: _ReplyRecorder, *, hides_usage: bool) -> AsyncGenerator[bytes]:
    """The turn is stored before the stream ends, so that the client's next call finds it."""
    remainder = b""
    try:
        with connection.translate_errors(*chat_model.SERVER_ERROR_CONTEXT):
            async for received in upstream.aiter_bytes():
                lines, newline, remainder = (remainder + received).rpartition(b"\n")
                before_done, *done_part = _DONE.split(lines + newline, maxsplit=1)
                forwarded_lines = [
                    line
                    for line in before_done.splitlines(keepends=True)
                    if not (line.startswith(b"data:") and recorder.parse_payload(line[5:]) and hides_usage)
                ]
                if forwarded_lines:
                    yield b"".join(forwarded_lines)
                if done_part:
                    await recorder.end_turn()
                    yield done_part[0]
        recorder.parse_payload(remainder.removeprefix(b"data:"))
        await recorder.end_turn()
        yield remainder
    except Exception as error:
        if (failure := failures.convert_exception(error)) is None:
            raise
        yield b"\ndata: %s\n\n" % json.dumps(errors.build_error_body(failure)).encode()


async def _send_request(attempt: Attempt) -> tuple[Any, bool]:
    """Returns the response (already read, unless it is a stream) and whether `include_usage` was added here."""
    server, request_body, client = attempt.proxy_turn.server, attempt.request_body, connection.get_http_client()
    assert server
    options = request_body.get("stream_options") or {}
    adds_usage = bool(request_body.get("stream")) and isinstance(options, dict) and not options.get("include_usage")
    if adds_usage := adds_usage and chat_model.accepts_stream_options(server):
        request_body = request_body | {"stream_options": options | {"include_usage": True}}
    with connection.translate_errors(*chat_model.SERVER_ERROR_CONTEXT):
        request = client.build_request(
            "POST",
            connection.join_url(server.url, "chat/completions"),
            content=pydantic_core.to_json(request_body | {"model": server.model}),
            headers={"Authorization": f"Bearer {server.key or 'none'}", "Content-Type": "application/json"},
            timeout=connection.build_timeout(settings.LLM_TIMEOUT),
        )
        upstream = await client.send(request, stream=True)
        if not _is_stream(upstream):
            async with aclosing(upstream):
                await upstream.aread()
    if adds_usage and upstream.is_client_error and "stream_options" in upstream.text:
        chat_model.disable_stream_options(server)
        return await _send_request(attempt)
    return upstream, adds_usage


def _is_stream(upstream: Any) -> bool:
    return upstream.is_success and "event-stream" in upstream.headers.get("content-type", "")


@asynccontextmanager
async def forward_request(
    attempt: Attempt, retry: Callable[[Attempt, ContextOverflow], Attempt] | None
) -> AsyncIterator[HttpResponseBase]:
    """`retry` returns a shorter attempt after the server rejects one with a context overflow."""
    recorder, upstream = _ReplyRecorder(attempt), None
    try:
        try:
            upstream, hides_usage = await _send_request(attempt)
            for _ in range(chat_turns.MAX_OVERFLOW_RETRIES):
                text = upstream.text if upstream.is_client_error else ""
                upstream_error = text and connection.classify_error(
                    *chat_model.SERVER_ERROR_CONTEXT, upstream.status_code, text
                )
                if not (retry and isinstance(upstream_error, ContextOverflow)):
                    break
                await recorder.end_turn()
                try:
                    attempt = await thread_pool.run_in_thread(partial(retry, attempt, upstream_error))
                except Invalid:  # Nothing more can be trimmed, so the client gets the server's error.
                    break
                recorder = _ReplyRecorder(attempt)
                upstream, hides_usage = await _send_request(attempt)
            if _is_stream(upstream):
                events = _forward_events(upstream, recorder, hides_usage=hides_usage)
                response: HttpResponseBase = StreamingHttpResponse(events, headers=EVENT_STREAM_HEADERS)
            else:
                recorder.parse_payload(body := upstream.content)
                await recorder.end_turn()
                headers = {name: upstream.headers[name] for name in _FORWARDED_HEADERS if name in upstream.headers}
                # An error body can contain the operator's API key.
                if (server := attempt.proxy_turn.server) and server.key and not upstream.is_success:
                    body = body.replace(server.key.encode(), b"[secret]")
                response = HttpResponse(body, status=upstream.status_code, headers=headers)
        except Exception as error:
            if (failure := failures.convert_exception(error)) is None:
                raise
            response = errors.build_error_response(failure)
        yield response
    finally:
        try:
            await recorder.end_turn()
        finally:
            if upstream is not None:
                await upstream.aclose()
