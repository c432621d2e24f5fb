"""The prompt sent to the model when a history exceeds the context window."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memory.proxy import trim_planner
from memory.proxy.history_comparison import PromptLine
from memory.text import tokens
from tests.support.api_client import create_assistant_message
from tests.support.app import ChatApp, create_system_message, create_user_message
from tests.support.model import create_context_limit_script, get_prompt

TASK = "Rename ledger_total to invoice_sum in the billing module"
TOOL_CALL = {"role": "assistant", "content": None, "tool_calls": [{"id": "a", "function": {"arguments": "{}"}}]}
TOOL_RESULT = {"role": "tool", "tool_call_id": "a", "content": "value = compute(row)\n" * 5000}
HISTORY = [
    create_system_message("Be brief."),
    create_user_message(TASK),
    create_assistant_message("OK."),
    create_user_message("Read it first"),
    TOOL_CALL,
    TOOL_RESULT,
    create_assistant_message("Done."),
]


def test_history_is_not_trimmed_while_the_server_accepts_it(ann, model):
    ChatApp(ann, *HISTORY, *HISTORY[3:]).send_and_wait("next page")
    assert get_prompt(model) == [*HISTORY, *HISTORY[3:], create_user_message("next page")]


@pytest.mark.parametrize("is_listed", [False, True])
def test_the_window_is_detected_and_a_tool_result_is_truncated_before_the_task(is_listed, ann, model):
    model.scripts["reply"] = create_context_limit_script(8192)
    model.documents["/v1/models"] = is_listed and {"data": [{"id": "scripted", "max_model_len": 8192}]}
    app = ChatApp(ann, *HISTORY)
    assert app.send_and_wait("next page") == app.send_and_wait("and the next") == "Noted."
    assert get_prompt(model)[:5] == HISTORY[:5] and "shortened" in get_prompt(model)[-1]["content"]
    assert len(model.get_requests("reply")) == (2 if is_listed else 3)
    [session] = ann.get("/sessions")["results"]
    assert ann.list_message_contents(session["session"])[-4:] == ["next page", "Noted.", "and the next", "Noted."]


def test_user_messages_are_quoted_when_their_turns_do_not_fit(ann, model, configure):
    configure(MODEL_WINDOW=4096)
    turns = [
        message
        for n in range(20)
        for message in (create_user_message(f"keep rule {'x' * n}"), create_assistant_message(f"word{n} " * 300))
    ]
    ChatApp(ann, create_user_message(TASK), create_assistant_message("OK."), *turns).send_and_wait("next page")
    assert len(get_prompt(model)) < 10
    assert all(message["content"] in str(get_prompt(model)) for message in [create_user_message(TASK), *turns[::2]])


def test_tools_reasoning_and_the_output_limit_count_towards_the_window(ann, model, configure):
    configure(MODEL_WINDOW=8192)
    model.scripts["reply"] = create_context_limit_script(8192)
    turns = [
        message
        for n in range(6)
        for message in (
            create_user_message(f"Step {n}"),
            create_assistant_message(f"Did {n}", reasoning_content="hm " * 1000),
        )
    ]
    tools = [{"type": "function", "function": {"name": "read", "description": "Reads a file. " * 700}}]
    assert ChatApp(ann, *turns).send_and_wait("Go on with it", tools=tools, max_tokens=32_000) == "Noted."
    assert len(model.get_requests("reply")) == 1 and "Step 0" in str(get_prompt(model))


@pytest.mark.parametrize(
    "documents",
    [
        {"/api/ps": {"models": []}},
        {"/props": {"default_generation_settings": {"n_ctx": 4096}}},
        {"/api/v0/models": {"data": [{"id": "scripted", "loaded_context_length": 4096, "max_context_length": 10**6}]}},
    ],
    ids=["Ollama", "llama.cpp", "LM Studio"],
)
def test_a_local_servers_window_bounds_the_prompt(documents, ann, model):
    def load_model(request):
        model.documents["/api/ps"] = {"models": [{"name": "scripted:latest", "context_length": 4096}]}
        return {"done_reason": "load"}

    model.documents, model.scripts["/api/generate"] = dict(documents), load_model
    ann.send_messages(*(f"Parcel {n} " * 400 for n in range(8)))
    ann.chat("And then?")
    assert 1000 < sum(tokens.count_tokens(message["content"]) for message in get_prompt(model)) < 4096


def test_builtin_chat_shrinks_its_prompt_after_a_context_length_error(ann, model):
    model.scripts["reply"] = create_context_limit_script(4096)
    ann.send_messages(*(f"Parcel {n} " * 400 for n in range(8)))
    assert ann.chat("And then?") == "Noted."
    assert str(get_prompt(model)).count("And then?") == 1


@given(st.lists(st.tuples(st.sampled_from(["system", "user", "assistant", "tool"]), st.integers(1, 900)), min_size=1))
def test_a_trim_keeps_quotes_or_counts_every_user_message(roles_and_sizes):
    lines = [PromptLine(role, "word" * size * (role == "user"), size + 4) for role, size in roles_and_sizes]
    trim = trim_planner.plan_trim(lines, [line.content for line in lines], 2000)
    dropped_indexes = [index for index, line in enumerate(lines[: trim.start_index]) if line.role == "user"]
    assert not trim.start_index or lines[trim.start_index].role == "user"
    assert set(trim.quoted_indexes) <= set(dropped_indexes) and len(trim.quoted_indexes) + trim.summarised_count == len(
        dropped_indexes
    )
    assert all(lines[index].role == "tool" for index in trim.tool_limits)
    assert trim.token_count <= 2000 or all(line.role != "user" for line in lines[trim.start_index + 1 :])
    assert sum(line.token_count for line in lines) > 2000 or trim[:2] == (0, {})
