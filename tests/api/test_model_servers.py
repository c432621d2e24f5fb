"""Compatibility with model servers and brokers, mocked according to their documentation or source code."""

import json
import ssl

import kombu
import pytest

from memory.providers import chat_model, embedder
from memory.providers.connection import BadResponse, ProviderUnavailable
from memory.retrieval import reference, rerank
from memory.text import tokens
from openclaw_site.launcher import doctor
from tests.support.app import ChatApp, create_user_message
from tests.support.model import (
    ErrorResponse,
    RawResponse,
    TruncatedResponse,
    create_context_limit_script,
    create_event,
    create_stream,
)
from workers.app import _convert_to_kombu_url


def request_search_decision(max_tokens=50):
    return chat_model.request_structured_output(
        'JSON "search"', "Hi", rerank.Decision, max_tokens=max_tokens, user_id=None
    ).search


def create_json_response(document):
    return RawResponse(json.dumps(document).encode(), "application/json")


def test_embedding_batches_respect_the_servers_batch_limit(remote_embedder, configure):
    configure(EMBEDDING_MODEL="text-embedding-v4")
    remote_embedder.max_batch = 10
    assert [verdict for verdict, _ in doctor._check_embedder()] == ["ok"]
    assert len(reference.get_reference_vectors("text-embedding-v4/384").personal) > 10
    texts = [f"Parcel {n}" for n in range(25)]
    assert len(embedder.embed_texts(texts).rows) == 25
    assert all(len(request["input"]) <= 10 for request in remote_embedder.requests if request["input"][0] in texts)


def test_the_connection_check_accepts_a_reasoning_model_that_returns_400_at_its_limit(model):
    def respond(request):
        if "max_tokens" in request:
            return ErrorResponse(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
        if unknown_parameters := {"chat_template_kwargs", "enable_thinking", "thinking"} & request.keys():
            return ErrorResponse(400, f"Unknown parameter: '{min(unknown_parameters)}'.")
        if request["max_completion_tokens"] < 1000:
            return ErrorResponse(
                400, "Could not finish the message because max_tokens or model output limit was reached."
            )
        return {"ready": True, "search": True}

    model.scripts |= {"ready": respond, "search": respond}
    assert chat_model.probe_json_support(chat_model.require_server()) and request_search_decision()
    assert len(model.get_requests("search")) == 1


def test_the_connection_check_detects_empty_and_non_json_responses(model):
    model.scripts["ready"] = TruncatedResponse("")
    with pytest.raises(BadResponse):
        chat_model.probe_json_support(chat_model.require_server())
    model.scripts["ready"] = "Ready when you are."
    assert next(doctor._check_chat_model())[0] == "FIX"


@pytest.mark.parametrize("window", [None, 4096])
def test_the_reasoning_token_allowance_stays_within_the_window(window, model, configure):
    configure(MODEL_WINDOW=window)
    respond = create_context_limit_script(4096, {"search": True})
    model.scripts["search"] = lambda request: respond(request) if "thinking" in request else TruncatedResponse("")
    assert request_search_decision(1500) and len(model.requests) == (2 if window else 3)


def test_deepseek_thinking_is_disabled_after_a_response_with_reasoning(model):
    message = {"content": '{"search": true}', "reasoning_content": "Hm."}
    model.scripts["search"] = create_json_response({"choices": [{"message": message, "finish_reason": "stop"}]})
    assert (
        request_search_decision()
        and request_search_decision()
        and model.requests[-1]["thinking"] == {"type": "disabled"}
    )


@pytest.mark.parametrize(
    "response",
    [
        ErrorResponse(400, "Your credit balance is too low to access the Anthropic API."),
        create_json_response({"error": {"code": 502, "message": "Provider returned error"}}),
        create_json_response({"choices": []}),
    ],
)
def test_an_empty_balance_or_a_failed_provider_is_an_outage(response, model):
    model.scripts["search"] = response
    with pytest.raises(ProviderUnavailable):
        request_search_decision()
    assert len(model.requests) == 1


def test_the_model_url_keeps_its_query_string(ann, model, configure):
    configure(LLM_URL=f"{model.url}?api-version=1")
    model.scripts["search"] = {"search": True}
    assert request_search_decision() and ann.chat("Hello") == ChatApp(ann).send_and_wait("Hello") == "Noted."
    assert set(model.paths) == {"/v1/chat/completions?api-version=1"}


@pytest.mark.parametrize("finish_reason", ["length", "content_filter", "error"])
def test_a_truncated_reply_is_not_stored(finish_reason, ann, model):
    model.scripts["reply"] = create_stream(create_event(content="Take half a"), create_event(finish_reason))
    assert ChatApp(ann, X_OpenClaw_Session="s").send_and_wait("How much?") == "Take half a"
    event_name, problem = ann.stream_chat_events(session="s", message="How much, again?")[-1]
    assert (
        event_name == "error"
        and "cut off" in problem["detail"]
        and ann.list_message_contents() == ["How much?", "How much, again?"]
    )


def test_usage_is_always_requested_and_relayed_only_with_include_usage(ann, model):
    for options, expected_count in (({}, 0), ({"stream_options": {"include_usage": True}}, 1)):
        chunks = ChatApp(ann).send_request([create_user_message("Hello")], stream=True, **options)
        assert sum(bool(chunk.usage) for chunk in chunks) == expected_count
    assert ann.get("/me")["model_use"] == {"calls": 2, "input_tokens": 100, "output_tokens": 10}


def test_without_usage_tools_reasoning_and_arguments_are_estimated(ann, model):
    text, tools = "word " * 400, [{"type": "function", "function": {"name": "a", "description": "word " * 400}}]
    stream = create_stream(
        create_event(reasoning_content=text), create_event("tool_calls", tool_calls=[{"function": {"arguments": text}}])
    )
    model.scripts["reply"] = lambda request: (
        ErrorResponse(400, "stream_options?") if "stream_options" in request else stream
    )
    ChatApp(ann).send_and_wait("Hello", tools=tools)
    usage = ann.get("/me")["model_use"]
    assert usage["input_tokens"] > tokens.count_tokens(text) and usage["output_tokens"] == 2 * tokens.count_tokens(text)


def test_builtin_chat_keeps_a_stable_prompt_prefix(ann, model):
    ann.post("/facts", subject="user", predicate="allergy", object="latex")
    for message in ("Which gloves?", "Which size?", "Which colour?"):
        ann.chat(message)
    _, second, third = (request["messages"] for request in model.get_requests("reply"))
    assert third[:3] == second[:3] and "It is now" not in str(third[:-1]) and "latex" in third[-1]["content"]


@pytest.mark.parametrize("url", ["rediss://broker", "rediss://:secret@broker/1?ssl_check_hostname=true"])
def test_celery_checks_a_brokers_certificate(url):
    assert kombu.Connection(_convert_to_kombu_url(url)).ssl["ssl_cert_reqs"] == ssl.CERT_REQUIRED
