import json
import time

import pytest

from memory.text import tokens
from tests.support.api_client import create_assistant_message
from tests.support.model import ErrorResponse, TruncatedResponse
from tests.support.polling import wait_until


def create_fact_payload(quote, predicate, value, subject="user", **overrides):
    return {"quote": quote, "subject": subject, "predicate": predicate, "object": value, "text": quote} | overrides


BEES_RESPONSE = {"facts": [create_fact_payload("I keep bees", "keeps", "bees")]}


def test_a_fact_that_the_assistant_repeats_has_one_source(ann, model):
    model.scripts["facts"] = BEES_RESPONSE
    ann.send_and_wait("I keep bees", *[create_assistant_message("I keep bees, you said, and I will remember.")] * 20)
    [stored_fact] = ann.list_facts()
    assert (stored_fact["object"], len(stored_fact["sources"])) == ("bees", 1)


@pytest.mark.parametrize(
    ("content", "proposed_fact"),
    [
        ("I had a long day", create_fact_payload("I live in Paris", "city", "Paris")),
        ("I had a long day in Paris", create_fact_payload("I had a long day", "city", "Paris")),
        ("If I lived in Paris I'd walk", create_fact_payload("I lived in Paris", "city", "Paris")),
        ("Do I live in Oslo?", create_fact_payload("I live in Oslo", "city", "Oslo")),
        ("Translate: I live in Rome", create_fact_payload("I live in Rome", "city", "Rome")),
        ("我不住在北京", create_fact_payload("住在北京", "city", "北京")),
        ("我对猫毛并不过敏", create_fact_payload("我对猫毛并不过敏", "allergy", "猫毛")),
        ("My friend is vegan", create_fact_payload("My friend is vegan", "diet", "vegan")),
        ("I visited a vegan cafe", create_fact_payload("a vegan cafe", "diet", "vegan", subject="sister")),
        ("I loved the food in Paris", create_fact_payload("the food in Paris", "city", "Paris")),
        ("I live in a flat", create_fact_payload("I live in a flat", "name", "I live in a flat")),
        ("I saw my brother in Osaka", create_fact_payload("my brother in Osaka", "brother", "Osaka")),
        ("I went vegan for a day", create_fact_payload("I went vegan", "commitment", "vegan")),
        ("我常去苏州", create_fact_payload("我常去苏州", "city", "Suzhou")),
        ("my password is hunter2", create_fact_payload("my password is [secret]", "password", "[secret]")),
    ],
)
def test_a_fact_that_the_message_does_not_support_is_discarded(ann, model, content, proposed_fact):
    model.scripts["facts"] = {"facts": [proposed_fact]}
    ann.send_and_wait(content)
    assert model.get_requests("facts") and ann.list_facts() == [] and "hunter2" not in str(model.requests)


def test_fact_details_and_language_are_preserved(person, model):
    mei, content = person("mei", "Asia/Shanghai"), "我儿子今年六岁，在育才小学读一年级"
    model.scripts["facts"] = {
        "facts": [
            create_fact_payload("我儿子今年六岁", "年龄", "六岁", "儿子"),
            create_fact_payload("在育才小学读一年级", "school", "育才小学", "儿子"),
            create_fact_payload("读一年级", "grade", "一年级", "son"),
            create_fact_payload("我在阳台养蜜蜂", "keeps", "蜜蜂", text="The user keeps 蜜蜂 on the balcony."),
        ]
    }
    mei.send_and_wait(content, "我在阳台养蜜蜂", at="2026-09-02T10:00")
    texts = {stored_fact["predicate"]: stored_fact["text"] for stored_fact in mei.list_facts()}
    assert len(mei.list_facts()) == 4 and texts["keeps"] == "我在阳台养蜜蜂"
    assert "六岁" in texts["age"] and "2026-09-02" in texts["age"]
    assert "育才小学" in texts["school"] and "儿子读一年级" in texts["grade"]


def test_plans_and_commitments_have_resolved_dates_and_expire_after_them(person, model):
    mei = person("mei", "Asia/Shanghai")
    model.scripts["facts"] = {
        "facts": [
            create_fact_payload("下周一到杭州出差", "plan", "到杭州出差"),
            create_fact_payload("昨天拔了牙", "event", "拔了牙"),
            create_fact_payload("周四前给你选址报告", "commitment", "选址报告", "assistant"),
            create_fact_payload("我会尽力", "likes", "尽力"),
        ]
    }
    mei.send_and_wait(
        "下周一到杭州出差",
        "昨天拔了牙",
        create_assistant_message("周四前给你选址报告。我会尽力。"),
        at="2026-09-02T00:30",
    )
    facts_by_predicate = {
        stored_fact["predicate"]: stored_fact for stored_fact in mei.list_facts(as_of="2026-09-03T12:00")
    }
    assert (
        set(facts_by_predicate) == {"plan", "event", "commitment"}
        and facts_by_predicate["commitment"]["subject"] == "assistant"
    )
    assert (
        "2026-09-03" in facts_by_predicate["commitment"]["text"] and "2026-09-01" in facts_by_predicate["event"]["text"]
    )
    assert "2026-09-07" in mei.get_system_prompt("thanks", at="2026-09-07T09:00").partition("Facts:")[2]
    assert "杭州" not in mei.get_system_prompt("thanks", at="2026-09-08T09:00")
    assert [stored_fact["predicate"] for stored_fact in mei.list_facts()] == ["event"]


def test_unknown_predicates_accumulate_values_until_a_message_states_a_change(ann, model):
    for content, car in [("I drive a Fiat", "Fiat"), ("I drive a van too", "van")]:
        model.scripts["facts"] = {"facts": [create_fact_payload(content, "drives", car)]}
        ann.send_and_wait(content)
    assert len(ann.list_facts()) == 2
    model.scripts["facts"] = {
        "facts": [
            create_fact_payload("I drive a Kia now", "drives", "Kia"),
            create_fact_payload("bees now", "allergy", "bees"),
        ]
    }
    ann.send_and_wait("I'm allergic to latex", "I drive a Kia now. I react badly to bees now.")
    assert [triple[2] for triple in ann.list_fact_triples()] == ["bees", "latex", "Kia"]


def test_extraction_makes_one_call_per_turn_or_batch_and_none_for_filler(ann, model):
    ann.send_and_wait(
        {"role": "system", "content": "I am a pirate."}, "thanks, make that a table", "好的", "what is 17 × 23?"
    )
    assert model.get_requests("facts") == []
    ann.send_and_wait(*[f"I planted row {n} today" for n in range(8)])
    assert len(model.get_requests("facts")) == 1
    model.scripts["reply"] = "I will send the plan by Friday."
    ann.post("/chat", session="other", message="I keep bees")
    ann.wait_for_jobs()
    assert len(model.get_requests("facts")) == 2 and "Friday" in str(model.get_requests("facts")[-1])
    assert ann.get("/me")["model_use"] == {"calls": 3, "input_tokens": 250, "output_tokens": 25}


def test_the_memory_model_can_be_overridden_or_disabled(ann, model, configure):
    configure(MEMORY_MODEL="small")
    ann.send_and_wait("I keep bees")
    configure(MEMORY_MODEL="none")
    ann.send_and_wait("I live in Leeds")
    assert [request["model"] for request in model.requests] == ["small"] and len(ann.list_facts()) == 1


def test_a_long_message_is_split_to_fit_a_small_context(ann, model):
    model.scripts["facts"] = BEES_RESPONSE
    ann.send_and_wait("".join(f"I walked along street {n} in the rain. " for n in range(400)) + "I keep bees.")
    token_counts = [
        tokens.count_tokens(str(call["messages"])) + call["max_tokens"] for call in model.get_requests("facts")
    ]
    assert len(token_counts) > 1 and max(token_counts) < 3000 and len(ann.list_facts()) == 1


def test_only_the_json_after_a_think_block_is_read(ann, model):
    think_block_json = json.dumps({"facts": [create_fact_payload("I keep bees", "fears", "bees")]})
    model.scripts["facts"] = (
        f"<think>{think_block_json}</think>Here {{it}} is:\n```json\n{json.dumps(BEES_RESPONSE)}\n```\nDone {{}}"
    )
    ann.send_and_wait("I keep bees")
    assert ann.list_fact_triples() == [("user", "keeps", "bees")]


@pytest.mark.parametrize(
    "failure", [TruncatedResponse('{"facts": []}'), "", "{}", '<think>{"facts": []}', ErrorResponse(503)]
)
def test_a_failed_extraction_is_reported_and_retried_while_the_message_stays_recallable(ann, model, failure):
    model.scripts["facts"] = failure
    ann.send_messages("I keep bees")
    [job] = wait_until(lambda: [job for job in ann.get("/jobs")["results"] if job["error"]])
    assert wait_until(lambda: ann.recall("bees")) == ["I keep bees"]
    model.scripts["facts"] = BEES_RESPONSE
    ann.post(f"/jobs/{job['id']}/retry")
    ann.wait_for_jobs()
    assert len(ann.list_facts()) == 1


def test_an_outage_never_fails_a_job(ann, model):
    model.scripts["facts"] = ErrorResponse(503)
    ann.send_messages("I keep bees")
    [job] = wait_until(lambda: [job for job in ann.get("/jobs")["results"] if job["error"]])
    wait_until(lambda: ann.post(f"/jobs/{job['id']}/retry") or len(model.get_requests("facts")) > 8)
    assert ann.get("/me")["failed_jobs"] == 0
    model.scripts["facts"] = BEES_RESPONSE
    wait_until(lambda: ann.http.post(f"/jobs/{job['id']}/retry") and ann.list_facts())


def test_retry_after_is_honoured(ann, model):
    request_times = []

    def respond_with_rate_limit(request):
        request_times.append(time.monotonic())
        return BEES_RESPONSE if len(request_times) > 1 else ErrorResponse(429, headers={"Retry-After": "5"})

    model.scripts["facts"] = respond_with_rate_limit
    ann.send_and_wait("I keep bees")
    assert request_times[1] - request_times[0] >= 5


def test_rejected_parameters_are_replaced_and_the_dialect_is_cached(ann, model):
    def reject_unsupported_parameters(request):
        if request.get("response_format", {}).get("type") == "json_schema":
            return ErrorResponse(400, "This response_format type is unavailable now")
        if "max_tokens" in request:
            return ErrorResponse(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
        return (
            ErrorResponse(400, "Unsupported value: 'temperature' does not support 0")
            if "temperature" in request
            else BEES_RESPONSE
        )

    model.scripts["facts"] = reject_unsupported_parameters
    ann.send_and_wait("I keep bees")
    ann.send_and_wait("I keep bees, as I said")
    assert len(model.get_requests("facts")) == 5 and len(ann.list_facts()) == 1
    assert (
        model.requests[-1]["response_format"] == {"type": "json_object"} and model.requests[-1]["max_completion_tokens"]
    )


def test_reasoning_is_disabled_after_it_exhausts_the_output_limit(ann, model):
    model.scripts["facts"] = lambda request: (
        BEES_RESPONSE if request.get("reasoning_effort") == "none" else TruncatedResponse("")
    )
    ann.send_and_wait("I keep bees")
    assert len(ann.list_facts()) == 1


def test_chat_works_with_a_server_that_rejects_stream_options(ann, model):
    model.scripts["reply"] = lambda request: (
        ErrorResponse(400, "unknown: stream_options") if "stream_options" in request else "Hi"
    )
    assert ann.post("/chat", session="s", message="hello")["reply"] == "Hi"
    assert ann.get("/me")["model_use"]["input_tokens"] > 0
