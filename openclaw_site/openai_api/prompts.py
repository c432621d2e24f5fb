"""Converts between OpenAI messages and `PromptLine`s. Fields that memory does not modify are preserved. No I/O."""

import base64
import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, Literal

from pydantic import BaseModel, Field

from accounts.error_codes import ErrorCode
from accounts.errors import Invalid
from memory.inputs import MAX_MESSAGE_BYTES
from memory.messages.window import MESSAGE_OVERHEAD_TOKENS
from memory.models import Role
from memory.proxy.history_comparison import PromptLine, find_last_user_index
from memory.proxy.redaction import PLACEHOLDER
from memory.proxy.turns import ProxyTurn
from memory.text import tokens
from openclaw_site.openai_api import clients

Message = dict[str, Any]
MAX_MESSAGES = 10_000
_ROLES: dict[str, str] = {"developer": Role.SYSTEM, "function": Role.TOOL}
_IMAGE_TOKENS = 800
_DATA_URL_PREFIX = re.compile(r"data:\w+/([\w.+-]{1,100});base64,")
_PLAIN_REASONING = ("reasoning", "reasoning_content")
# Signed or encrypted, in fields and in content parts. It cannot be edited, only dropped.
_SIGNED_REASONING = ("reasoning_details", "thinking_blocks", "thinking", "redacted_thinking")
_OUTPUT_LIMITS = ("max_completion_tokens", "max_tokens")
# Group 1 (preserved): a surrogate pair or an escaped backslash. Otherwise a lone surrogate, escaped or in UTF-8.
_SURROGATE = re.compile(
    rb"(\\\\|\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2})|\\u[dD][89a-fA-F][0-9a-fA-F]{2}"
    rb"|\xed[\xa0-\xbf][\x80-\xbf]"
)


class _Message(BaseModel):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: str | list[dict[str, Any]] | None = None


class CompletionRequest(BaseModel):
    """The fields that the proxy reads. The model server validates the others."""

    model: str = ""
    messages: list[_Message] = Field(min_length=1, max_length=MAX_MESSAGES)
    stream: bool | None = None


def _is_text_part(part: dict[str, Any]) -> bool:
    return part.get("type") == "text" and isinstance(part.get("text"), str)


def _get_content_parts(message: Message) -> list[dict[str, Any]]:
    content = message.get("content") or []
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def get_role_and_text(message: Message) -> tuple[str, str]:
    role: str = message["role"]
    return _ROLES.get(role, role), "\n".join(p["text"] for p in _get_content_parts(message) if _is_text_part(p))


def replace_lone_surrogates(body: bytes) -> bytes:
    """JavaScript clients truncate strings inside an emoji, and then resend that history with every request."""
    return _SURROGATE.sub(lambda match: match[1] or "\ufffd".encode(), body)


def iter_strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from iter_strings(item)


def _map_strings(value: Any, function: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {name: _map_strings(item, function) for name, item in value.items()}
    if isinstance(value, list):
        return [_map_strings(item, function) for item in value]
    return function(value) if isinstance(value, str) else value


def _count_tokens(value: Any) -> int:
    """Counts the tokens of all strings in the JSON `value`."""
    return sum(map(tokens.count_tokens, iter_strings(value)))


def _list_function_calls(message: Message) -> list[dict[str, Any]]:
    """Returns the objects that contain the arguments of the tool calls in `message`."""
    calls = message.get("tool_calls")
    functions = (
        [c.get(kind) for c in calls if isinstance(c, dict) for kind in ("function", "custom")]
        if isinstance(calls, list)
        else []
    )
    return [function for function in [*functions, message.get("function_call")] if isinstance(function, dict)]


def parse_message(message: Message, *, is_conversation: bool = True, is_last: bool = False) -> PromptLine:
    """`is_conversation` is False for a client's background tasks, such as title generation."""
    role, text = get_role_and_text(message)
    content = clients.extract_authored_text(role, text) if is_conversation else ""
    if len(content.encode()) > MAX_MESSAGE_BYTES:
        if is_last:
            raise Invalid(ErrorCode.MESSAGE_TOO_LARGE)
        content = ""
    parts = _get_content_parts(message)
    reasoning = [message.get(name) for name in (*_PLAIN_REASONING, *_SIGNED_REASONING)]
    reasoning += [part for part in parts if part.get("type") in _SIGNED_REASONING]
    arguments = [function.get(name) for function in _list_function_calls(message) for name in ("arguments", "input")]
    # The new message may restate forgotten content.
    is_quoting = text.strip() != content and not (is_last and content)
    other_texts = (
        *iter_strings([arguments, reasoning]),
        *(p["text"] for p in parts if is_quoting and _is_text_part(p)),
    )
    image_count = sum(not _is_text_part(part) and part.get("type") not in _SIGNED_REASONING for part in parts)
    token_count = tokens.count_tokens(text) + _count_tokens(
        [message.get("tool_calls"), message.get("function_call"), reasoning]
    )
    return PromptLine(role, content, token_count + MESSAGE_OVERHEAD_TOKENS + _IMAGE_TOKENS * image_count, other_texts)


def count_tool_tokens(request_body: dict[str, Any]) -> int:
    definitions = [request_body[name] for name in ("tools", "functions", "response_format") if request_body.get(name)]
    return sum(tokens.count_tokens(json.dumps(definition, ensure_ascii=False)) for definition in definitions)


def get_output_limit(request_body: dict[str, Any]) -> int | None:
    return next(
        (
            request_body[name]
            for name in _OUTPUT_LIMITS
            if isinstance(request_body.get(name), int) and request_body[name] > 0
        ),
        None,
    )


def cap_output_limit(request_body: dict[str, Any], limit: int) -> dict[str, Any]:
    return request_body | {
        name: min(request_body[name], limit) for name in _OUTPUT_LIMITS if isinstance(request_body.get(name), int)
    }


def _replace_text(message: Message, text: str) -> Message:
    if not isinstance(message.get("content"), list):
        return message | {"content": text}
    return message | {
        "content": [{"type": "text", "text": text}, *(p for p in _get_content_parts(message) if not _is_text_part(p))]
    }


def _prepend_preface(message: Message, preface: str) -> Message:
    if isinstance(message.get("content"), str):
        return message | {"content": f"{preface}\n\n{message['content']}"}
    return message | {"content": [{"type": "text", "text": f"{preface}\n\n"}, *_get_content_parts(message)]}


def _drop_reasoning(message: Message) -> Message:
    """DeepSeek requires the plain field after a tool call, so that one is emptied."""
    message = {name: value for name, value in message.items() if name not in _SIGNED_REASONING}
    if isinstance(message.get("content"), list):
        parts = [part for part in message["content"] if part.get("type") not in _SIGNED_REASONING]
        message["content"] = parts or ""
    return message | {name: "" for name in _PLAIN_REASONING if name in message}


def rebuild_messages(messages: list[Message], lines: list[PromptLine], proxy_turn: ProxyTurn) -> list[Message]:
    """Adds memory to the last user message only, so that the prefix is stable between turns and can be cached."""
    last_user_index, trim, result, is_after_edit = find_last_user_index(lines), proxy_turn.trim, [], False
    for index, (message, line, content) in enumerate(zip(messages, lines, proxy_turn.contents, strict=True)):
        if redactions := proxy_turn.redactions.get(index):
            fields = {
                name: value for name, value in message.items() if name in ("content", "tool_calls", "function_call")
            }
            message = message | _map_strings(fields, partial(_apply_redaction, redactions))
        if content != line.content:
            message = _replace_text(message, content or PLACEHOLDER)
        # Later reasoning may repeat what was forgotten, and a signature binds it to the text before it.
        if is_after_edit := is_after_edit or bool(redactions) or content != line.content:
            message = _drop_reasoning(message)
        if limit := trim.tool_limits.get(index):
            message = _replace_text(
                message, tokens.truncate_middle(get_role_and_text(message)[1], limit - MESSAGE_OVERHEAD_TOKENS)
            )
        if index == last_user_index and proxy_turn.preface:
            message = _prepend_preface(message, proxy_turn.preface)
        if index >= trim.start_index or line.role == Role.SYSTEM:
            result.append(message)
    return result


def _apply_redaction(redactions: dict[str, str], text: str) -> str:
    return redactions.get(text, text)


def iter_inline_files(message: Message) -> Iterator[tuple[str, bytes]]:
    """Yields the name and bytes of each inline image or file in `message`. Remote URLs are never fetched."""
    for part in _get_content_parts(message):
        file_info = part.get("image_url") or part.get("file")
        if isinstance(file_info, dict) and (
            match := _DATA_URL_PREFIX.match(str(file_info.get("url") or file_info.get("file_data")))
        ):
            with suppress(ValueError):
                yield (
                    str(file_info.get("filename") or f"picture.{match[1]}"),
                    base64.b64decode(match.string[match.end() :]),
                )
