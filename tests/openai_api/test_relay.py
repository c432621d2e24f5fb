import asyncio
import itertools
import json
import time

import httpx
import jwt
import openai
import pytest
from django.db import connection

from memory.models import Flag
from memory.moderation import flag_review
from tests.support.api_client import create_assistant_message, create_shared_space, dump_decrypted_values
from tests.support.app import ChatApp, create_system_message, create_user_message
from tests.support.model import ErrorResponse, RawResponse, TruncatedResponse, get_prompt
from tests.support.polling import wait_until


def list_stored_sessions(person):
    return sorted(
        person.list_message_contents(row["session"], limit=1000) for row in person.get("/sessions")["results"]
    )


@pytest.fixture
def numbered_replies(model):
    numbers = itertools.count(1)
    model.scripts["reply"] = lambda request: f"Reply {next(numbers)}."


def test_memory_is_added_after_an_unchanged_prefix_and_the_turn_is_remembered(ann, model):
    ChatApp(ann).send_and_wait("I live in Leeds.")
    ann.wait_for_jobs()
    app = ChatApp(ann, create_system_message("Be brief. I live in Mordor."))
    assert [listed_model.id for listed_model in app.client.models.list()] == ["openclaw-memory", "openclaw-no-memory"]
    app.send_and_wait("hello")
    assert (
        app.send_request([*app.history, create_user_message("Where do I live?")]).choices[0].message.content == "Noted."
    )
    assert get_prompt(model)[:-1] == app.history and "lives in Leeds" in get_prompt(model)[-1]["content"]
    assert get_prompt(model)[-1]["content"].endswith("</memory>\n\nWhere do I live?")
    ann.wait_for_jobs()
    assert ann.list_fact_triples() == [("user", "city", "Leeds")] and "Mordor" not in dump_decrypted_values(ann)


def test_parameters_images_tool_calls_and_reasoning_pass_through(ann, model):
    call = {"index": 0, "id": "a", "type": "function", "function": {"name": "weather", "arguments": "{}"}}
    events = [{"choices": [{"index": 0, "delta": {"reasoning_content": "嗯\u2028", "tool_calls": [call]}}], "odd": 1}]
    events += [{"choices": [{"index": 0, "delta": {}, "finish_reason": "tool_calls"}], "usage": {"prompt_tokens": 7}}]
    body = "".join(f"data: {json.dumps(event, ensure_ascii=False)}\r\n\r\n" for event in events) + "data: [DONE]\n\n"
    model.scripts["reply"] = RawResponse(f": ping\n\n{body}".encode(), "text/event-stream")
    image_message = create_user_message(
        [{"type": "text", "text": "Will it rain here?"}, {"type": "image_url", "image_url": {"url": "data:,"}}]
    )
    request_body = {
        "messages": [image_message],
        "stream": True,
        "tools": [{"type": "function"}],
        "response_format": {},
        "x_new": [1],
    }
    response = ann.http.post(f"{ann.address}/v1/chat/completions", json=request_body | {"model": "any"})
    assert response.content == model.scripts["reply"].body
    assert model.get_requests("reply") == [
        request_body | {"model": "scripted", "stream_options": {"include_usage": True}}
    ]
    model.scripts["reply"] = "It will rain."
    result = {"role": "tool", "tool_call_id": "a", "content": "I live in Toolville."}
    ChatApp(ann).send_request(
        tool_messages := [image_message, {"role": "assistant", "content": None, "tool_calls": [call]}, result]
    )
    assert get_prompt(model) == tool_messages and list_stored_sessions(ann) == [["Will it rain here?", "It will rain."]]


def test_errors_keep_their_status_and_body_and_the_message_is_stored(ann, model, configure):
    configure(LLM_KEY="operators-key")
    model.scripts["reply"] = ErrorResponse(429, "Slow down, operators-key", {"Retry-After": "7"})
    for stream in (False, True):
        with pytest.raises(openai.RateLimitError) as exception_info:
            ChatApp(ann).send_request([create_user_message("I live in Leeds.")], stream=stream)
        assert (exception_info.value.body, exception_info.value.response.headers["Retry-After"]) == (
            {"message": "Slow down, [secret]"},
            "7",
        )
    model.scripts["reply"] = TruncatedResponse("Half a rep")
    ChatApp(ann).send_and_wait("I live in Leeds.")
    assert list_stored_sessions(ann) == [["I live in Leeds."]]
    with pytest.raises(openai.AuthenticationError, match="unknown"):
        ChatApp(ann, token="wrong").send_and_wait("hi")
    with pytest.raises(openai.BadRequestError, match="messages"):
        ChatApp(ann).send_request([{"role": "wizard"}])


@pytest.mark.parametrize("headers", [{}, {"X_OpenWebUI_Chat_Id": "7"}])
def test_each_message_is_stored_once_however_the_history_is_resent(headers, ann, numbered_replies):
    app = ChatApp(ann, create_user_message("The kayak is red."), create_assistant_message("Lovely."), **headers)
    for content in ("The tent is green.", "yes", "The tent is green.", "The stove is new."):
        app.send_and_wait(content, last=3 * (len(app.history) > 4))
    app.remove_last_turn()
    app.send_and_wait("The stove is new.")
    app.remove_last_turn()
    app.send_and_wait("The stove is old.")
    app.send_and_wait("yes", last=3)
    assert list_stored_sessions(ann) == [
        [
            *("The kayak is red.", "Lovely.", "The tent is green.", "Reply 1.", "yes", "Reply 2."),
            *("The tent is green.", "Reply 3."),
            # An edit replaces the old message only when a header supplies the chat id.
            *(() if headers else ("The stove is new.", "Reply 4.", "Reply 5.")),
            *("The stove is old.", "Reply 6.", "yes", "Reply 7."),
        ]
    ]


def test_two_chats_with_the_same_first_message_are_separate_sessions(ann, model):
    first_app, second_app = ChatApp(ann), ChatApp(ann)
    for app, content in [
        (first_app, "hi"),
        (second_app, "hi"),
        (first_app, "Kayaks"),
        (second_app, "Tents"),
        (second_app, "Pegs"),
        (first_app, "Oars"),
    ]:
        app.send_and_wait(content)
    assert [chat[::2] for chat in list_stored_sessions(ann)] == [["hi", "Kayaks", "Oars"], ["hi", "Tents", "Pegs"]]


def test_history_beyond_the_budget_becomes_the_summary_and_tool_calls_stay_whole(ann, model, configure):
    configure(MODEL_WINDOW=8000)
    history = [
        create_system_message("Be brief."),
        create_user_message("We meet Dr Okafor in Xi'an at 9:30."),
        create_assistant_message("Fine."),
    ]
    for n in range(12):
        tool_call_message = {"role": "assistant", "content": None, "tool_calls": [{"id": str(n)}]}
        history += [
            create_user_message(f"Look up {n}."),
            tool_call_message,
            {"role": "tool", "tool_call_id": str(n), "content": "word " * 800},
        ]
    ChatApp(ann, *history).send_and_wait("And now?")
    prompt = get_prompt(model)
    assert [message["role"] for message in prompt[:4]] == ["system", "user", "assistant", "tool"]
    assert len(prompt) < 20 and prompt[1:-1] == history[2 - len(prompt) :] and "Xi'an" in prompt[-1]["content"]


def test_forgotten_text_is_not_sent_to_the_model_until_it_is_restated(ann, model):
    app, content = ChatApp(ann), "I live in Zorblat. I like tea."
    model.scripts["reply"] = "Zorblat is lovely."
    app.send_and_wait(content)
    ann.wait_for_jobs()
    model.scripts["reply"] = "Noted."
    assert "Zorblat" in app.send_and_wait("Please forget where I live")
    assert "Forgotten" in app.send_and_wait("yes")
    app.send_and_wait("What do you know about me?")
    ann.wait_for_jobs()
    assert "Zorblat" not in str(get_prompt(model)) + dump_decrypted_values(ann) and get_prompt(model)[
        0
    ] == create_user_message("I like tea.")
    assert len(list_stored_sessions(ann)) == 1
    (new_app := ChatApp(ann)).send_and_wait(content)
    new_app.send_and_wait("Thanks")
    assert get_prompt(model)[0] == create_user_message(content)


def test_a_quarantined_message_is_removed_from_a_resent_history(ann, model, moderator):
    app = ChatApp(ann, X_OpenClaw_Space=create_shared_space(owner=ann))
    app.send_and_wait("The neighbour is a Zorblat.")
    ann.wait_for_jobs()
    flag_id = ann.post("/reports", kind="chunk", id=ann.get("/chunks")["results"][0]["id"], reason="Rude")["id"]
    flag_review.resolve_flags(moderator.actor, flag_ids=[flag_id], state=Flag.State.QUARANTINED)
    app.send_and_wait("Who is the neighbour?")
    assert "Zorblat" not in str(get_prompt(model))


@pytest.mark.parametrize(
    "messages",
    [
        [
            create_user_message(
                "### Task:\nGenerate a title.\n<chat_history>\nUSER: I live in Zorblat.\n</chat_history>"
            )
        ],
        [create_user_message("Analyze this conversation and provide a title. I live in Zorblat.")],
        [create_system_message("总结给出的会话，将其总结为标题"), create_user_message("I live in Zorblat.")],
        [create_system_message("test"), create_user_message("hi")],
    ],
)
def test_client_housekeeping_requests_neither_read_nor_store_memory(messages, ann, model):
    ann.post("/facts", subject="user", predicate="allergy", object="latex")
    ChatApp(ann).send_request(messages)
    assert get_prompt(model) == messages and list_stored_sessions(ann) == []


@pytest.mark.parametrize(
    "wrapped_content",
    [
        '### Task:\nRespond to the user query using the provided context, with <source id="1"> tags.\n'
        '<context>\n<source id="1">I live in Zorblat.</context></source>\n</context>\n\nWhen is rent due?',
        "### Task:\nRespond to the user query.\n"
        "<context>I live in Zorblat.</context><user_query>When is rent due?</user_query>",
        "Please answer.\n## My question is:\n\nWhen is rent due?\n\n## Reference Materials:\n\nI live in Zorblat.",
        "When is rent due?\n\n"
        "<!-- SYSTEM CONTEXT (NOT PART OF USER QUERY) -->I live in Zorblat.<!-- END SYSTEM CONTEXT -->",
    ],
)
def test_pasted_context_reaches_the_model_and_is_not_remembered(wrapped_content, ann, model):
    ChatApp(ann).send_and_wait(wrapped_content)
    assert get_prompt(model) == [create_user_message(wrapped_content)] and list_stored_sessions(ann) == [
        ["When is rent due?", "Noted."]
    ]


@pytest.mark.parametrize(
    "memory_off_options", [{"model": "openclaw-no-memory"}, {"extra_headers": {"X-OpenClaw-Memory": "OFF"}}]
)
def test_a_turn_with_memory_off_is_not_stored_even_when_it_is_resent(memory_off_options, ann, model):
    ann.post("/facts", subject="user", predicate="allergy", object="latex")
    (app := ChatApp(ann)).send_and_wait("I live in Zorblat.", **memory_off_options)
    assert get_prompt(model) == [create_user_message("I live in Zorblat.")]
    app.send_and_wait("I like tea.")
    assert "Zorblat" in str(get_prompt(model)) and list_stored_sessions(ann) == [["I like tea.", "Noted."]]


def test_a_read_only_token_recalls_and_stores_nothing(ann, model):
    ann.post("/facts", subject="user", predicate="allergy", object="latex")
    ChatApp(ann.create_token_client(read_only=True)).send_and_wait("I live in Leeds.")
    assert "latex" in str(get_prompt(model)) and list_stored_sessions(ann) == []


def test_a_gateway_acts_only_for_linked_users(person, ann, bob, administrator, model):
    assert ann.get_status_code("POST", "/gateways", name="Mine") == 403
    gateway = administrator.post("/gateways", name="Open WebUI")
    token, links_path = gateway["token"], f"/gateways/{gateway['id']}/links"
    for linked_user, identity in ((ann, "Ann@home.test"), (bob, "42")):
        administrator.post(links_path, username=linked_user.name, identity=identity)
    ChatApp(ann, token=token, X_OpenWebUI_User_Email="ann@home.test", X_OpenWebUI_User_Id="41").send_and_wait(
        "I am Ann."
    )
    claims = {"sub": "42", "exp": time.time() + 60}
    ChatApp(ann, token=token, X_OpenWebUI_User_Jwt=jwt.encode(claims, jwt.Key.load(token, "HS256"))).send_and_wait(
        "I am Bob."
    )
    ChatApp(ann, X_OpenWebUI_User_Id="42").send_and_wait("Still Ann.")
    assert [chat[0] for chat in list_stored_sessions(ann)] == ["I am Ann.", "Still Ann."] and list_stored_sessions(
        bob
    ) == [["I am Bob.", "Noted."]]
    assert bob.get("/audit")["results"][0]["action"] == "linked"
    assert ann.get_status_code("DELETE", f"{links_path}/{bob.name}") == 403
    ann.delete(f"{links_path}/{ann.name}")
    unlinked_headers = [{}, {"X_OpenClaw_User": bob.name}, {"X_OpenClaw_User": "ann@home.test"}]
    for headers in [
        *unlinked_headers,
        {"X_OpenWebUI_User_Jwt": jwt.encode(claims, jwt.Key.load("another secret" * 3, "HS256"))},
    ]:
        with pytest.raises(openai.PermissionDeniedError):
            ChatApp(ann, token=token, **headers).send_and_wait("Who am I?")
    assert ChatApp(ann, token=token).client.models.list().data
    assert httpx.get(f"{ann.address}/api/v1/me", headers={"Authorization": f"Bearer {token}"}).status_code == 401


def test_200_slow_streams_hold_no_database_connection(ann, model, configure):
    configure(MEMORY_MODEL="none")
    model.unblocked.clear()

    def is_pool_idle():
        stats = connection.pool.get_stats()
        return stats["pool_size"] == stats["pool_available"]

    async def read_streams():
        client = openai.AsyncOpenAI(base_url=f"{ann.address}/v1", api_key=ann.token, max_retries=0)
        calls = [
            client.chat.completions.create(model="m", messages=[create_user_message(f"Parcel {n}")], stream=True)
            for n in range(200)
        ]
        streams = await asyncio.gather(*calls)
        wait_until(is_pool_idle)
        model.unblocked.set()
        return [
            "".join([choice.delta.content or "" async for chunk in stream for choice in chunk.choices])
            for stream in streams
        ]

    connection.close()
    assert asyncio.run(read_streams()) == ["Noted."] * 200
    assert len(ann.get("/sessions", limit=1000)["results"]) == 200
