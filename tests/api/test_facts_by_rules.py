"""Rule-based fact extraction, with no chat model configured."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.api_client import create_assistant_message


def list_version_objects(person):
    [fact] = person.list_facts()
    return [version["object"] for version in person.get(f"/facts/{fact['id']}/versions")["results"]]


def test_changing_and_reverting_a_value_creates_versions(ann):
    ann.send_and_wait("我住在苏州", session="1")
    ann.send_and_wait("我搬到成都了", session="2")
    assert ann.list_fact_triples() == [("user", "city", "成都")] and list_version_objects(ann) == ["苏州", "成都"]
    facts, _, chunks = ann.get_system_prompt("我住在哪里").partition("From earlier")
    assert "成都" in facts and "苏州" not in facts
    assert ["outdated" in line for line in chunks.splitlines() if "苏州" in line] == [True]
    ann.send_and_wait("我又搬回苏州了", session="3")
    assert list_version_objects(ann) == ["苏州", "成都", "苏州"]
    results = ann.post("/recall", query="我住在哪里", kinds=["chunk"])["results"]
    assert [result["text"] for result in results if result["outdated"]] == ["我搬到成都了"]


def test_a_backdated_message_creates_a_past_version(ann):
    ann.send_and_wait("I live in Bristol", at="2025-01-01")
    [original_fact] = ann.list_facts()
    ann.send_and_wait("I live in Leeds", at="2022-01-01")
    assert list_version_objects(ann) == ["Leeds", "Bristol"] and ann.list_facts()[0]["id"] == original_fact["id"]
    assert ann.list_fact_triples(as_of="2023-06-01") == [("user", "city", "Leeds")]


def test_allergies_accumulate_until_one_is_retracted(ann):
    ann.send_and_wait("I'm allergic to peanuts", "I'm also allergic to shrimp", "我对芒果和花粉过敏")
    assert {fact[2] for fact in ann.list_fact_triples()} == {"peanuts", "shrimp", "芒果", "花粉"}
    ann.send_and_wait("I'm no longer allergic to peanuts.", "我对芒果不过敏了")
    assert {fact[2] for fact in ann.list_fact_triples()} == {"shrimp", "花粉"}


@pytest.mark.parametrize(
    ("like_message", "dislike_message", "value"),
    [("I love jogging", "I don't like jogging any more", "jogging"), ("我喜欢跑步", "我现在不喜欢跑步了", "跑步")],
)
def test_a_reversal_leaves_only_the_dislike(ann, like_message, dislike_message, value):
    ann.send_and_wait(like_message, dislike_message)
    assert ann.list_fact_triples() == [("user", "dislikes", value)] and list_version_objects(ann) == [value, value]


def test_facts_about_other_people_keep_their_subject_and_language(ann):
    ann.send_and_wait("I live in Leeds", "My brother is vegan", "我妈住在武汉", "我女儿叫朵朵", "我小女儿叫果果")
    assert ann.list_fact_triples() == [
        ("brother", "diet", "vegan"),
        ("user", "city", "Leeds"),
        ("user", "daughter", "朵朵"),
        ("user", "daughter", "果果"),
        ("妈", "city", "武汉"),
    ]
    assert "用户的女儿叫朵朵。" in [fact["text"] for fact in ann.list_facts()]


def test_named_speakers_in_one_account_do_not_overwrite_each_other(ann):
    ann.send_and_wait(
        *(
            {"role": "user", "name": name, "content": f"I live in {city}."}
            for name, city in [("A", "Oslo"), ("B", "Rome")]
        )
    )
    assert ann.list_fact_triples() == [("A", "city", "Oslo"), ("B", "city", "Rome")]


def test_echoes_add_nothing_and_a_repeat_adds_confidence_and_a_source(ann):
    ann.send_and_wait("I'm allergic to latex", *[create_assistant_message("I'm allergic to latex")] * 20)
    [initial_fact] = ann.list_facts()
    ann.send_and_wait("As I am allergic to latex", "I am allergic to LATEX!")
    [repeated_fact] = ann.list_facts()
    assert (len(initial_fact["sources"]), len(repeated_fact["sources"])) == (1, 2) and repeated_fact[
        "confidence"
    ] > initial_fact["confidence"]


def test_concurrent_statements_leave_one_current_value(ann):
    def submit_city(city):
        ann.send_messages("I'm allergic to latex", f"I live in {city}", session=city)
        ann.post("/facts", subject="user", predicate="住在", object=f"New {city}")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(submit_city, ["Leeds", "York", "Bath", "Hull"]))
    ann.wait_for_jobs()
    assert [fact[1] for fact in ann.list_fact_triples()] == ["allergy", "city"]


def test_an_edit_persists_when_an_older_message_is_processed_afterwards(ann):
    ann.send_and_wait("I live in Leeds", "I'm allergic to peanuts", at="2024-01-01")
    for fact in ann.list_facts():
        ann.patch(f"/facts/{fact['id']}", object={"city": "York", "allergy": "cashews"}[fact["predicate"]])
    ann.send_and_wait("I live in Hull", "I'm allergic to peanuts", at="2025-01-01")
    assert [fact[2] for fact in ann.list_fact_triples()] == ["cashews", "York"]


def test_relative_dates_reach_the_prompt_resolved(person):
    mei = person("mei", "Asia/Shanghai")
    mei.send_and_wait("昨天拔了牙", "记住，明天要交房租", at="2024-03-09T16:30:00Z")
    assert "昨天 (2024-03-09)拔了牙" in mei.get_system_prompt("我哪天拔的牙")
    assert "2024-03-11" in mei.list_facts(as_of="2024-03-11T12:00")[0]["text"] and mei.list_facts() == []


def test_text_that_no_rule_matches_creates_a_chunk_and_no_fact(ann):
    ann.send_and_wait(
        "I keep bees", create_assistant_message("周四前给你选址报告"), "我儿子今年六岁，在育才小学读一年级"
    )
    assert ann.list_fact_triples() == [("儿子", "age", "六岁"), ("儿子", "school", "育才小学")]
    assert ann.recall("bees")[0] == "I keep bees" and ann.recall("选址报告")[0] == "周四前给你选址报告"
