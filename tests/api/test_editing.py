from datetime import UTC, datetime, timedelta

import pytest

from tests.support.api_client import create_assistant_message, create_shared_space


def list_version_objects(person, fact):
    return [version["object"] for version in person.get(f"/facts/{fact['id']}/versions")["results"]]


def test_a_new_value_replaces_the_old_which_can_be_restored(ann):
    leeds = ann.post("/facts", subject="user", predicate="city", object="Leeds")
    york = ann.post("/facts", subject="me", predicate="lives in", object="York")
    assert york["id"] == leeds["id"] and ann.list_fact_triples() == [("user", "city", "York")]
    assert ann.list_fact_triples(as_of=leeds["valid_from"]) == [("user", "city", "Leeds")]
    assert ann.post(f"/facts/{leeds['id']}/restore")["object"] == "Leeds"
    assert ann.post(f"/facts/{leeds['id']}/restore", version=2)["object"] == "York"
    assert list_version_objects(ann, leeds) == ["Leeds", "York", "Leeds", "York"]
    assert ann.recall("Leeds York", kinds=["fact"]) == ["The user lives in York."]


def test_correcting_one_of_many_values_leaves_the_others(ann):
    peanut_fact = ann.post("/facts", subject="user", predicate="allergy", object="peanuts", pinned=True)
    ann.post("/facts", subject="user", predicate="allergy", object="shrimp")
    updated_fact = ann.patch(f"/facts/{peanut_fact['id']}", object="cashews")
    assert (updated_fact["id"], updated_fact["pinned"], updated_fact["text"]) == (
        peanut_fact["id"],
        True,
        "The user is allergic to cashews.",
    )
    assert [fact[2] for fact in ann.list_fact_triples()] == ["cashews", "shrimp"]
    assert list_version_objects(ann, peanut_fact) == ["peanuts", "cashews"]


def test_a_facts_subject_can_be_changed(ann):
    fact = ann.post("/facts", subject="user", predicate="diet", object="vegan")
    ann.patch(f"/facts/{fact['id']}", subject="brother")
    assert ann.list_fact_triples() == [("brother", "diet", "vegan")]


def test_a_pinned_fact_is_in_every_prompt_and_an_expiry_can_be_cleared(ann):
    expires_at = (datetime.now(UTC) + timedelta(days=1)).isoformat()
    fact = ann.post("/facts", subject="user", predicate="tone", object="terse", expires_at=expires_at)
    assert fact["expires_at"] and ann.patch(f"/facts/{fact['id']}", pinned=True, expires_at=None)["expires_at"] is None
    assert "terse" in ann.get_system_prompt("17 × 23")


def test_erasing_a_fact_removes_only_its_versions_and_source_text(ann):
    ann.send_and_wait("I live in Leeds. I'm allergic to latex.", "I moved to York.")
    ann.delete(f"/facts/{next(fact['id'] for fact in ann.list_facts() if fact['predicate'] == 'city')}")
    ann.wait_for_jobs()
    responses = str([ann.list_message_contents(), ann.get("/chunks"), ann.list_facts(), ann.recall("Leeds York")])
    assert "Leeds" not in responses and "York" not in responses
    assert ann.list_fact_triples() == [("user", "allergy", "latex")] and "latex" in ann.recall("latex")[0]


def test_erasing_a_session_removes_its_derived_facts_and_chunks(ann):
    ann.send_and_wait("I live in Leeds.", session="first")
    ann.send_and_wait("I moved to York.", session="second")
    assert len(ann.recall("York")) == 2
    ann.delete("/sessions/second")
    assert ann.recall("York") == ["I live in Leeds."] and ann.list_fact_triples() == [("user", "city", "Leeds")]
    assert ann.http.get("/sessions/second").status_code == 404


def test_erasing_a_chunk_removes_its_text_from_the_message_and_the_summary(ann):
    ann.send_and_wait("We meet Dr Zorblat at 3pm.", *[f"Tell me of {'x' * n}." for n in range(1, 20)])
    assert "Zorblat" in str(ann.get("/sessions/s"))
    ann.delete(f"/chunks/{ann.post('/recall', query='Zorblat', kinds=['chunk'])['results'][0]['id']}")
    assert "Zorblat" not in str([ann.get("/sessions/s"), ann.list_message_contents(), ann.recall("Zorblat")])


def test_a_corrected_chunk_is_recalled_by_its_new_text(ann):
    ann.send_and_wait("The meeting is in room Kestrel.")
    chunk = ann.get("/chunks")["results"][0]
    assert ann.patch(f"/chunks/{chunk['id']}", text="The meeting is in room Osprey.", pinned=True)["pinned"]
    ann.wait_for_jobs()
    assert (
        ann.recall("Osprey")
        == ann.recall("会议在哪个房间")
        == ann.list_message_contents()
        == ["The meeting is in room Osprey."]
    )


def test_members_change_only_what_they_contributed(ann, bob):
    space = create_shared_space(owner=ann, member=bob)
    ann.send_and_wait("I live in Leeds.", space=space)
    bob.send_and_wait("I live in Oslo.", space=space)
    leeds = next(fact for fact in bob.list_facts() if fact["object"] == "Leeds")
    assert bob.http.delete(f"/facts/{leeds['id']}").status_code == 403
    bob.delete("/sessions/s", space=space)
    assert ann.list_message_contents(space=space) == ["I live in Leeds."]


@pytest.mark.parametrize(
    ("content", "edited_text", "expected"),
    [
        ("I am allergic to peanuts.", "The user is allergic to cashews.", "cashews"),
        ("I am allergic to peanuts.", "I'm allergic to tiger nuts", "tiger nuts"),
        ("我对花生过敏", "用户对腰果过敏。", "腰果"),
        ("I am allergic to peanuts.", "The user has a severe peanut allergy.", "peanuts"),
    ],
)
def test_editing_only_a_facts_sentence_changes_its_value_too(content, edited_text, expected, ann):
    ann.send_and_wait(content)
    [original_fact] = ann.list_facts()
    ann.patch(f"/facts/{original_fact['id']}", text=edited_text)
    assert [(fact["object"], fact["text"]) for fact in ann.list_facts()] == [(expected, edited_text)]
    assert ann.post("/recall", query=content, kinds=["chunk"])["results"][0]["outdated"] == (
        expected != original_fact["object"]
    )


def test_a_reply_that_repeats_a_corrected_fact_is_outdated_too(ann):
    ann.send_and_wait(
        "I am allergic to peanuts.",
        create_assistant_message("I will leave out every peanut dish."),
        "And dinner?",
        create_assistant_message("Try pasta."),
    )
    ann.send_and_wait("我住在杭州", create_assistant_message("杭州的西湖很美。"), session="city")
    for fact in ann.list_facts():
        ann.patch(f"/facts/{fact['id']}", object="cashews" if fact["predicate"] == "allergy" else "上海")
    results = ann.post("/recall", query="peanut pasta 杭州", kinds=["chunk"])["results"]
    assert {result["text"][:3]: result["outdated"] for result in results if result["role"] == "assistant"} == {
        "I w": True,
        "Try": False,
        "杭州的": True,
    }


def test_correcting_a_chunk_updates_its_facts_and_withholds_its_secrets(ann):
    ann.send_and_wait("I am allergic to peanuts. I like tea.")
    text = "I am allergic to cashews. I like tea. My password is hunter2."
    assert "hunter2" not in ann.patch(f"/chunks/{ann.get('/chunks')['results'][0]['id']}", text=text)["text"]
    ann.wait_for_jobs()
    assert ann.list_fact_triples() == [("user", "allergy", "cashews"), ("user", "likes", "tea")]
