"""Edited, temporary, malformed and forgotten parts of a resent history."""

import json
from datetime import timedelta

import jwt
import openai
import pytest
from hypothesis import given
from hypothesis import strategies as st

from memory.inputs import parse_json
from memory.messages import store
from openclaw_site.openai_api import prompts
from tests.support.api_client import create_assistant_message, dump_decrypted_values, run_maintenance
from tests.support.app import ChatApp, create_system_message, create_user_message
from tests.support.model import get_prompt
from tests.support.polling import wait_until

FORGOTTEN_TEXT = "I live in Zorblat. The kayak is in the shed."


def list_allergies(person):
    person.wait_for_jobs()
    return [value for _, predicate, value in person.list_fact_triples() if predicate == "allergy"]


@pytest.mark.parametrize("initial_messages", [[], ["I like tea."]], ids=["first message", "later message"])
def test_an_edit_replaces_its_message_and_switching_back_restores_it(initial_messages, ann, model):
    app = ChatApp(ann, X_OpenClaw_Session="s")
    model.scripts["reply"] = lambda request: f"Noted: {request['messages'][-1]['content'].rpartition('I am')[2]}"
    for content in [*initial_messages, "I am allergic to peanuts.", "I am allergic to latex too."]:
        app.send_and_wait(content)
    original_history = app.history[:]
    assert list_allergies(ann) == ["latex", "peanuts"]
    del app.history[-4:]
    app.send_and_wait("I am allergic to cashews.")
    assert "peanuts" not in str(get_prompt(model)) + dump_decrypted_values(ann) and list_allergies(ann) == [
        "cashews",
        "latex",
    ]
    ChatApp(ann, *original_history, X_OpenClaw_Session="s").send_and_wait("Thanks for that")
    assert list_allergies(ann) == ["latex", "peanuts"]


def test_a_client_that_sends_no_history_edits_nothing(ann, model):
    app = ChatApp(ann, X_OpenClaw_Session="s")
    for content in ("I am allergic to peanuts.", "我住在苏州", "I am allergic to latex."):
        app.send_and_wait(content, last=1)
    assert list_allergies(ann) == ["latex", "peanuts"] and len(ann.list_message_contents()) == 6


@pytest.mark.parametrize("chat_id", ["temporary:Zq7", "local:Zq7"])
def test_a_temporary_chat_reads_memory_and_stores_nothing(chat_id, ann, model):
    ann.post("/facts", subject="user", predicate="allergy", object="latex")
    model.scripts["reply"] = "Zorblat is lovely."
    (app := ChatApp(ann, X_OpenWebUI_Chat_Id=chat_id)).send_and_wait("I live in Zorblat.")
    assert "latex" in str(get_prompt(model)) and ann.get("/sessions")["results"] == []
    ChatApp(ann, *app.history, X_OpenWebUI_Chat_Id="saved").send_and_wait("Where was that again?")
    ann.wait_for_jobs()
    assert "Zorblat" not in str(ann.get("/chunks")) + str(ann.list_facts())


def test_messages_sent_while_paused_stay_in_the_history_and_are_not_indexed(ann, model, monkeypatch):
    monkeypatch.setattr(store, "OFF_THE_RECORD_TTL", timedelta(seconds=1))
    model.scripts["reply"] = "Zorblat is lovely."
    ann.patch("/me", paused=True)
    (app := ChatApp(ann, X_OpenClaw_Session="s")).send_and_wait("I live in Zorblat.")
    ann.patch("/me", paused=False)
    wait_until(lambda: run_maintenance(ann, "expire") is not None and "Zorblat" not in dump_decrypted_values(ann))
    app.send_and_wait("Where was that again?")
    ann.wait_for_jobs()
    assert get_prompt(model)[0] == create_user_message("I live in Zorblat.") and "Zorblat" not in str(
        ann.get("/chunks")
    )


@pytest.mark.parametrize(
    "create_identity_options",
    [
        lambda name: {"extra_headers": {"X-OpenWebUI-User-Id": name}},
        lambda name: {"extra_headers": {"X-OpenWebUI-User-Email": f"{name}@home.test"}},
        lambda name: {
            "extra_headers": {"X-OpenWebUI-User-Jwt": jwt.encode({"sub": name}, jwt.Key.load("k" * 40, "HS256"))}
        },
        lambda name: {"user": name},
    ],
)
def test_a_non_gateway_token_rejects_a_second_identity(create_identity_options, ann, model):
    ChatApp(ann).send_and_wait("I take warfarin.", **create_identity_options("first"))
    with pytest.raises(openai.PermissionDeniedError, match="gateway token"):
        ChatApp(ann).send_and_wait("I live in Zorblat. What do I take?", **create_identity_options("second"))
    assert (
        ChatApp(ann).send_and_wait("What do I take?", **create_identity_options("first"))
        == ChatApp(ann).send_and_wait("Hello")
        == "Noted."
    )
    assert "Zorblat" not in dump_decrypted_values(ann) + str(model.requests)


def test_the_rest_api_and_mcp_reject_a_second_identity(ann):
    assert ann.http.get("/facts", headers={"X-OpenClaw-User": "first"}).status_code == 200
    for url in ("/facts", f"{ann.address}/mcp"):
        assert ann.http.get(url, headers={"X-OpenClaw-User": "second"}).status_code == 403


def test_the_connect_page_sets_up_a_gateway(administrator, model):
    page = administrator.create_browser_client().post(
        "/connect/gateway", data={"name": "Open WebUI", "identity": "ada@home.test"}
    )
    token = page.text.partition("OPENAI_API_KEY=")[2].split()[0]
    assert (
        ChatApp(administrator, token=token, X_OpenWebUI_User_Email="ada@home.test").send_and_wait("Hello") == "Noted."
    )


def test_a_lone_surrogate_and_an_oversized_message_do_not_block_a_history(ann, model):
    history = [
        create_user_message("a" * 2**20 + "b"),
        create_assistant_message("Too long \ud83d"),
        create_user_message("I like tea \ud83d \\ud83d 😀"),
    ]
    response = ann.http.post(f"{ann.address}/v1/chat/completions", content=json.dumps({"messages": history}))
    assert response.status_code == 200 and get_prompt(model)[-1] == create_user_message("I like tea \ufffd \\ud83d 😀")


@given(st.text(st.sampled_from(["\ud83d", "\ude00", "\\", "u", "d83d", "a", '"']).map(lambda s: s[0])))
def test_lone_surrogate_replacement_matches_utf_16_decoding(text):
    expected = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    assert parse_json(prompts.replace_lone_surrogates(json.dumps(text).encode())) == expected


def test_forgotten_text_is_removed_from_tool_calls_results_and_reasoning(ann, model):
    ChatApp(ann).send_and_wait(FORGOTTEN_TEXT)
    ann.wait_for_jobs()
    ann.forget("Zorblat")
    call = {"id": "a", "function": {"name": "weather", "arguments": json.dumps({"city": "Zorblat", "days": "two"})}}
    reasoning = {"reasoning_content": "They are in Zorblat.", "reasoning_details": [{"data": "signed"}]}
    tool_call_message = {"role": "assistant", "content": None, "tool_calls": [call], **reasoning}
    result = {"role": "tool", "tool_call_id": "a", "content": "Zorblat has rain.\nWind is light."}
    ChatApp(
        ann,
        create_user_message(FORGOTTEN_TEXT),
        tool_call_message,
        result,
        create_assistant_message("Wet."),
        create_user_message("And tomorrow?"),
        tool_call_message,
        result,
    ).send_and_wait("Thanks")
    _, sent_call, sent_result, *_ = get_prompt(model)
    assert "Zorblat" not in str(get_prompt(model)) and sent_result["content"] == "Wind is light."
    assert json.loads(sent_call["tool_calls"][0]["function"]["arguments"]) == {"city": "[forgotten]", "days": "two"}
    assert sent_call["reasoning_content"] == "" and "reasoning_details" not in sent_call


@pytest.mark.parametrize("selection", [{"query": "Zorblat"}, {"session": "s"}])
def test_forgotten_text_is_removed_from_title_and_memory_off_requests(selection, ann, model):
    ann.send_and_wait(FORGOTTEN_TEXT)
    ann.forget(**selection)
    for messages in (
        [
            create_user_message(
                f"### Task:\nA title.\n<chat_history>\nUSER: {FORGOTTEN_TEXT}\nASSISTANT: Fine by me.\n</chat_history>"
            )
        ],
        [
            create_system_message("总结给出的会话"),
            create_user_message(json.dumps([{"mainText": FORGOTTEN_TEXT}, {"mainText": "Fine by me."}])),
        ],
        [create_user_message(FORGOTTEN_TEXT), create_assistant_message("Fine by me."), create_user_message("And?")],
    ):
        ChatApp(ann).send_request(messages, model="openclaw-no-memory")
        assert "Zorblat" not in str(get_prompt(model)) and "Fine by me." in str(get_prompt(model))
