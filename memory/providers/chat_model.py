"""Calls the chat model: streamed replies for users, and structured JSON output for internal tasks."""

import json
import math
import re
from collections.abc import AsyncGenerator
from contextlib import suppress
from dataclasses import replace
from typing import Any, Literal

from django.conf import settings
from pydantic import BaseModel

from accounts import sql
from accounts.error_codes import ErrorCode
from accounts.errors import ErrorText, OverLimit, Unavailable
from memory.providers import chat_server, connection, model_window, token_usage
from memory.providers.chat_server import Server
from memory.providers.connection import BadResponse, ContextOverflow, ProviderUnavailable
from memory.providers.dialect import Dialect
from memory.providers.token_usage import Spent
from memory.text import tokens

SERVER_ERROR_CONTEXT = ErrorText(ErrorCode.CHAT_MODEL_NAME), "OPENCLAW_LLM"
# Some templates open the block in the prompt, so the response contains only the closing tag.
_REASONING_BLOCK = re.compile(r"\A.*</think(?:ing)?>|<think(?:ing)?>.*", re.DOTALL)
_MAX_JSON_CANDIDATES = 20
_MIN_OUTPUT_TOKENS = 128

# A dialect is cached only after a request with it has succeeded.
_dialects: dict[Server, Dialect] = {}


class PromptMessage(BaseModel):
    role: Literal["system", "user", "assistant"]
    content: str


class _Ready(BaseModel):
    ready: bool = True


def require_server() -> Server:
    if (server := chat_server.get_current_server()) is None:
        raise Unavailable(ErrorCode.MODEL_NOT_CONFIGURED)
    return server


def is_memory_model_enabled() -> bool:
    """Whether a model may be used for fact extraction and summaries."""
    return settings.MEMORY_MODEL.lower() != "none" and chat_server.get_current_server() is not None


def probe_json_support(server: Server) -> bool:
    """Returns whether `server` responds with JSON. Raises `ProviderUnavailable` or `BadResponse` on no text."""
    sql.release_connection()
    messages = [{"role": "user", "content": 'Answer in JSON: {"ready": true}'}]
    if not (text := _request_text(server, messages, _Ready, max_tokens=200, timeout_seconds=60, user_id=None)).strip():
        raise BadResponse(ErrorCode.MODEL_ANSWER_EMPTY)
    with suppress(BadResponse):
        _parse_json_response(text, _Ready)
        return True
    return False


def _estimate_tokens(messages: list[dict[str, Any]]) -> int:
    return sum(tokens.count_tokens(message["content"]) for message in messages if isinstance(message["content"], str))


def _set_usage(usage_totals: Spent, reported_usage: Any, messages: list[dict[str, str]], text: str) -> None:
    usage_totals.calls = 1
    usage_totals.input_tokens = int(getattr(reported_usage, "prompt_tokens", 0) or _estimate_tokens(messages))
    usage_totals.output_tokens = int(getattr(reported_usage, "completion_tokens", 0) or tokens.count_tokens(text))


def accepts_stream_options(server: Server) -> bool:
    return "stream_options" not in _dialects.get(server, Dialect()).rejected_parameters


def disable_stream_options(server: Server) -> None:
    dialect = _dialects.get(server, Dialect())
    _dialects[server] = replace(dialect, rejected_parameters=dialect.rejected_parameters | {"stream_options"})


async def _open_stream(server: Server, messages: list[dict[str, str]]) -> Any:
    import openai
    from openai.types.chat import ChatCompletion, ChatCompletionChunk

    body = {"model": server.model, "messages": messages, "stream": True}
    if accepts_stream_options(server):
        body["stream_options"] = {"include_usage": True}
    try:
        with connection.translate_errors(*SERVER_ERROR_CONTEXT):
            # `chat.completions.create` would first check every message against its types, at 0.2 ms each.
            return await connection.get_async_client(server.url, server.key).post(
                "/chat/completions",
                body=body,
                options={"timeout": connection.build_timeout(settings.LLM_TIMEOUT)},
                cast_to=ChatCompletion,
                stream=True,
                stream_cls=openai.AsyncStream[ChatCompletionChunk],
            )
    except BadResponse as error:
        if "stream_options" not in body or "stream_options" not in error.server_message:
            raise
        disable_stream_options(server)
        return await _open_stream(server, messages)


async def stream_reply(server: Server, prompt: list[PromptMessage], spent: Spent) -> AsyncGenerator[str]:
    """Yields the reply's text deltas. Sets the token counts in `spent` even if the stream fails or is closed."""
    messages = [message.model_dump() for message in prompt]
    deltas, finish_reason, usage = [], None, None
    stream = await _open_stream(server, messages)
    try:
        with connection.translate_errors(*SERVER_ERROR_CONTEXT):
            async with stream:
                async for event in stream:
                    usage = event.usage or usage
                    for choice in event.choices or []:
                        finish_reason = choice.finish_reason or finish_reason
                        if choice.delta and choice.delta.content:
                            # JSON can contain a lone surrogate, which cannot be stored.
                            deltas.append(choice.delta.content.encode(errors="replace").decode())
                            yield deltas[-1]
    finally:
        _set_usage(spent, usage, messages, "".join(deltas))
    if not deltas:
        raise BadResponse(ErrorCode.MODEL_REPLY_EMPTY)
    if not finish_reason or finish_reason in connection.INCOMPLETE_REASONS:
        raise BadResponse(ErrorCode.MODEL_REPLY_TRUNCATED)


def request_structured_output[Output: BaseModel](
    instructions: str,
    user_content: str | list[dict[str, Any]],
    response_model: type[Output],
    *,
    max_tokens: int,
    user_id: int | None,
    timeout_seconds: float | None = None,
    model: str = "",
) -> Output:
    """Raises `ProviderUnavailable` or `BadResponse`. An unparsable response is never treated as an empty result."""
    server = require_server()
    server = server.model_copy(
        update={"model": model or (is_memory_model_enabled() and settings.MEMORY_MODEL) or server.model}
    )
    try:
        token_usage.require_token_quota(user_id or 0)
    except OverLimit as error:
        raise ProviderUnavailable(error.detail, retry_after=error.wait) from None
    sql.release_connection()
    messages: list[dict[str, Any]] = [
        {"role": "system", "content": instructions},
        {"role": "user", "content": user_content},
    ]
    timeout_seconds = timeout_seconds or settings.LLM_TIMEOUT
    return _parse_json_response(
        _request_text(
            server, messages, response_model, max_tokens=max_tokens, timeout_seconds=timeout_seconds, user_id=user_id
        ),
        response_model,
    )


def _request_text(
    server: Server,
    messages: Any,
    response_model: type[BaseModel],
    *,
    max_tokens: int,
    timeout_seconds: float,
    user_id: int | None,
) -> str:
    """Returns the response without reasoning. If reasoning exhausts `max_tokens`, retries once with it disabled."""
    completion = _create_completion(server, messages, response_model, max_tokens, timeout_seconds)
    with connection.translate_errors(*SERVER_ERROR_CONTEXT):
        choice, spent = completion.choices[0], Spent()
        text = choice.message.content or ""
        _set_usage(spent, completion.usage, messages, text)
    if user_id:
        token_usage.record_usage(user_id, spent)
        sql.release_connection()
    is_truncated = choice.finish_reason in connection.INCOMPLETE_REASONS
    has_reasoning = "<think" in text or any(
        getattr(choice.message, field_name, None) for field_name in ("reasoning", "reasoning_content")
    )
    if (has_reasoning or (choice.finish_reason == "length" and not text)) and not _dialects[server].uses_reasoning:
        _dialects[server] = replace(_dialects[server], uses_reasoning=True)
        if is_truncated:
            return _request_text(
                server,
                messages,
                response_model,
                max_tokens=max_tokens,
                timeout_seconds=timeout_seconds,
                user_id=user_id,
            )
    if is_truncated:
        raise BadResponse(ErrorCode.MODEL_ANSWER_TRUNCATED)
    return _REASONING_BLOCK.sub("", text)


def _get_output_budget(window_size: int | None, messages: Any) -> float:
    # The server's token count can exceed the estimate by 25%, and 64 tokens are reserved for the chat template.
    return max(window_size - _estimate_tokens(messages) * 5 // 4 - 64, _MIN_OUTPUT_TOKENS) if window_size else math.inf


def _create_completion(
    server: Server, messages: Any, response_model: type[BaseModel], max_tokens: int, timeout_seconds: float
) -> Any:
    dialect = _dialects.get(server, Dialect())
    window_size = model_window.get_size() if server == chat_server.get_current_server() else settings.MODEL_WINDOW
    output_budget = _get_output_budget(window_size, messages)
    sql.release_connection()
    while True:
        parameters = dialect.build_parameters(response_model, max_tokens, output_budget=output_budget)
        try:
            with connection.translate_errors(*SERVER_ERROR_CONTEXT):
                completion = connection.get_client(server.url, server.key).chat.completions.create(
                    model=server.model,
                    messages=messages,
                    extra_body=parameters,
                    timeout=connection.build_timeout(timeout_seconds),
                )
                error_body = getattr(completion, "error", None)
                if error_body or not completion.choices or str(completion.choices[0].finish_reason) == "error":
                    raise connection.classify_body_error(*SERVER_ERROR_CONTEXT, error_body)
        except ContextOverflow as error:
            limit = parameters.get("max_tokens") or parameters.get("max_completion_tokens") or 0
            if limit <= _MIN_OUTPUT_TOKENS:
                raise
            stated_budget = _get_output_budget(error.stated_size, messages)
            output_budget = stated_budget if stated_budget < limit else limit // 2
        except BadResponse as error:
            if not (error.server_message and (fallback := dialect.get_fallback(error.server_message, parameters))):
                raise
            dialect = fallback
        else:
            _dialects[server] = dialect
            return completion


def _parse_json_response[Output: BaseModel](text: str, response_model: type[Output]) -> Output:
    """Returns the first JSON object in `text` that is a valid `response_model`, ignoring code fences and prose."""
    for brace in list(re.finditer(r"\{", text))[:_MAX_JSON_CANDIDATES]:
        with suppress(ValueError, RecursionError):
            return response_model.model_validate(json.JSONDecoder().raw_decode(text, brace.start())[0])
    if not text.strip():
        raise BadResponse(ErrorCode.MODEL_ANSWER_EMPTY)
    raise BadResponse(ErrorCode.MODEL_ANSWER_NOT_JSON)
