"""`/v1/models` and `/v1/chat/completions`."""

import json
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial, wraps
from itertools import islice
from typing import Any, Literal
from uuid import UUID, uuid4

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views.decorators.csrf import csrf_exempt
from pydantic import Field

from accounts.error_codes import ErrorCode
from accounts.errors import ApplicationError, NotFound
from memory.attachments import files
from memory.attachments.files import AttachmentOptions
from memory.inputs import Input, SessionName, parse_json, validate_input
from memory.models import Role
from memory.providers import model_window
from memory.providers.connection import ContextOverflow
from memory.proxy import turns
from memory.proxy.history_comparison import PromptLine
from memory.proxy.turns import ProxyTurn
from memory.text import tokens
from openclaw_site import callers, failures
from openclaw_site.failures import Failure
from openclaw_site.openai_api import clients, errors, forwarder, prompts
from openclaw_site.openai_api.forwarder import Attempt
from openclaw_site.thread_pool import DeferredResponse

MODEL_WITH_MEMORY, MODEL_WITHOUT_MEMORY = "openclaw-memory", "openclaw-no-memory"
_MAX_FILES = 20
# Tokens reserved for the reply if the client sets no output limit.
_DEFAULT_REPLY_TOKENS = 1024
View = Callable[..., HttpResponse]


class _HeaderOptions(Input):
    memory: Literal["on", "off"] = Field("on", alias="X-OpenClaw-Memory")
    space: UUID | None = Field(None, alias="X-OpenClaw-Space")
    session: SessionName | None = Field(alias="X-OpenClaw-Session")


def _declare_endpoint(method: str) -> Callable[[View], View]:
    """Allows requests from any origin: cookies are not read, so a page can do nothing without a token."""

    def decorate_view(view: View) -> View:
        @csrf_exempt
        @wraps(view)
        def handle_request(request: HttpRequest, **kwargs: Any) -> HttpResponse:
            if request.method == "OPTIONS":
                requested_headers = request.headers.get("Access-Control-Request-Headers", "")
                cors_headers = {"Allow-Methods": method, "Allow-Headers": requested_headers, "Max-Age": "7200"}
                response = HttpResponse(status=204, headers={f"Access-Control-{n}": v for n, v in cors_headers.items()})
            elif request.method != method:
                response = errors.build_error_response(Failure(405, f"Use {method}.", {"Allow": method}))
            else:
                try:
                    response = view(request, **kwargs)
                except Exception as error:
                    if (failure := failures.convert_exception(error)) is None:
                        raise
                    response = errors.build_error_response(failure)
            response["Access-Control-Allow-Origin"] = "*"
            return response

        return handle_request

    return decorate_view


@_declare_endpoint("GET")
def get_models(request: HttpRequest, name: str | None = None) -> HttpResponse:
    callers.require_valid_token(request.headers)
    models_by_name = {
        n: {"id": n, "object": "model", "created": 0, "owned_by": "openclaw"}
        for n in (MODEL_WITH_MEMORY, MODEL_WITHOUT_MEMORY)
    }
    if name and name not in models_by_name:
        raise NotFound(ErrorCode.MODEL_NOT_FOUND)
    return JsonResponse(models_by_name[name] if name else {"object": "list", "data": list(models_by_name.values())})


@csrf_exempt
def handle_unknown_path(request: HttpRequest, rest: str) -> HttpResponse:
    return errors.build_error_response(Failure(404, "Only /v1/models and /v1/chat/completions are served."))


@_declare_endpoint("POST")
def create_chat_completion(request: HttpRequest) -> HttpResponse:
    actor, request_body = (
        callers.authenticate_request(request.headers),
        parse_json(prompts.replace_lone_surrogates(request.body)),
    )
    parsed_request, messages = validate_input(prompts.CompletionRequest, request_body), request_body["messages"]
    callers.require_single_end_user(actor, request.headers, request_body.get("user"))
    option_headers = {
        name: request.headers[name].lower()
        for name in ("X-OpenClaw-Memory", "X-OpenClaw-Space")
        if request.headers.get(name)
    }
    options = validate_input(
        _HeaderOptions, option_headers | {"X-OpenClaw-Session": clients.get_session_name(request.headers)}
    )
    texts = [prompts.get_role_and_text(message) for message in messages]
    is_conversation = any(role == Role.USER for role, _ in texts) and not clients.is_background_task(
        request.headers, texts
    )
    lines = [
        prompts.parse_message(client_message, is_conversation=is_conversation, is_last=client_message is messages[-1])
        for client_message in messages
    ]
    if not (is_conversation and options.memory == "on" and parsed_request.model != MODEL_WITHOUT_MEMORY):
        proxy_turn = turns.begin_turn_without_memory(actor, lines=lines, space=options.space)
        return DeferredResponse(
            partial(forwarder.forward_request, _create_attempt(request_body, lines, proxy_turn), None)
        )
    is_temporary = clients.is_temporary_chat(request.headers)

    def begin_attempt(session: str | None) -> Attempt:
        window_size = model_window.get_size() or model_window.DEFAULT_SIZE
        output_tokens = min(
            prompts.get_output_limit(request_body) or min(_DEFAULT_REPLY_TOKENS, window_size // 8), window_size // 2
        )
        reserved_tokens = prompts.count_tool_tokens(request_body) + output_tokens
        proxy_turn = turns.begin_turn(
            actor,
            lines=lines,
            session=session,
            space=options.space,
            reserved_tokens=reserved_tokens,
            is_temporary=is_temporary,
        )
        return _create_attempt(request_body, lines, proxy_turn, model_window.get_size())

    def retry_attempt(failed_attempt: Attempt, error: ContextOverflow) -> Attempt:
        assert failed_attempt.proxy_turn.server
        sent_tokens = failed_attempt.prompt_tokens + (prompts.get_output_limit(failed_attempt.request_body) or 0)
        window_size = model_window.reduce_size(
            failed_attempt.proxy_turn.server, sent_tokens=sent_tokens, stated_size=error.stated_size
        )
        with model_window.override_size(window_size):
            return begin_attempt(
                failed_attempt.proxy_turn.turn.session if failed_attempt.proxy_turn.turn else options.session
            )

    model_window.refresh_size()
    proxy_turn = (attempt := begin_attempt(options.session)).proxy_turn
    if proxy_turn.local_reply:
        return _build_local_completion(proxy_turn.local_reply, stream=bool(parsed_request.stream))
    if proxy_turn.turn and lines[-1].role == Role.USER:
        attachment_options = AttachmentOptions(
            space=options.space, session=proxy_turn.turn.session, caption=lines[-1].content or None
        )
        for name, data in islice(prompts.iter_inline_files(messages[-1]), _MAX_FILES):
            # If the file is not stored (off the record, or over a quota), it is still sent to the model.
            with suppress(ApplicationError):
                files.attach_bytes(actor, data, name=name, options=attachment_options)
    return DeferredResponse(partial(forwarder.forward_request, attempt, retry_attempt))


def _create_attempt(
    request_body: dict[str, Any], lines: list[PromptLine], proxy_turn: ProxyTurn, window_size: int | None = None
) -> Attempt:
    prompt_tokens = (
        proxy_turn.trim.token_count + tokens.count_tokens(proxy_turn.preface) + prompts.count_tool_tokens(request_body)
    )
    # Some servers reject a request whose prompt and output limit together exceed the window.
    if window_size and prompt_tokens + (prompts.get_output_limit(request_body) or 0) > window_size:
        request_body = prompts.cap_output_limit(
            request_body, max(window_size - prompt_tokens * 9 // 8, window_size // 8)
        )
    return Attempt(
        proxy_turn,
        request_body | {"messages": prompts.rebuild_messages(request_body["messages"], lines, proxy_turn)},
        prompt_tokens,
    )


def _build_local_completion(text: str, *, stream: bool) -> HttpResponse:
    choice = {
        "index": 0,
        "delta" if stream else "message": {"role": "assistant", "content": text},
        "finish_reason": "stop",
    }
    completion = {
        "id": f"chatcmpl-{uuid4().hex}",
        "object": "chat.completion.chunk" if stream else "chat.completion",
        "created": int(time.time()),
        "model": MODEL_WITH_MEMORY,
        "choices": [choice],
        "usage": {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0},
    }
    if stream:
        return HttpResponse(
            f"data: {json.dumps(completion)}\n\ndata: [DONE]\n\n", headers=forwarder.EVENT_STREAM_HEADERS
        )
    return JsonResponse(completion)
