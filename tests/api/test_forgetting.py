from concurrent.futures import ThreadPoolExecutor
from uuid import uuid4

import pytest
from django.apps import apps

from accounts import scope, sql
from accounts.models import SpaceRow, User
from tests.support.api_client import (
    create_assistant_message,
    create_shared_space,
    dump_decrypted_values,
    run_maintenance,
)
from tests.support.polling import wait_until


def create_user_message(content, **fields):
    return {"role": "user", "content": content, **fields}


def list_match_texts(preview, kind="message"):
    return [match["text"] for match in preview["matches"] if match["kind"] == kind]


@pytest.mark.parametrize(
    ("word", "content", "echo", "update_message", "repeated_message", "expected_contents"),
    [
        (
            "Zorblat",
            "I live in Zorblat, and I'm allergic to latex.",
            "Noted: you live in Zorblat. Latex is easy to avoid.",
            "I moved to North Zorblat.",
            "We meet at the Zorblat pier at 3pm.",
            ["I'm allergic to latex.", "Latex is easy to avoid."],
        ),
        (
            "麒獬",
            "我叫麒獬，我对乳胶过敏。",
            "好的，麒獬。乳胶制品不难避开。",
            "我的名字是麒獬儿。",
            "下午三点在麒獬码头见面。",
            ["我对乳胶过敏。", "乳胶制品不难避开。"],
        ),
    ],
)
def test_forgetting_a_word_erases_it_everywhere_and_preserves_other_clauses(
    ann, word, content, echo, update_message, repeated_message, expected_contents
):
    other_messages = [f"Tell me of {'x' * n}." for n in range(1, 20)]
    ann.send_and_wait(content, create_assistant_message(echo), update_message, repeated_message, *other_messages)
    ann.send_and_wait(repeated_message, session="again")
    ann.patch("/sessions/s", title=f"{word} notes")
    assert run_maintenance(ann, "merge") == 1 and word in str(ann.get("/sessions/s")["summary"])

    preview = ann.post("/forget", query=word.lower())
    assert {match["kind"] for match in preview["matches"]} == {"fact", "message", "summary"}
    assert word in ann.recall(word)[0]
    receipt = ann.post(f"/forget/{preview['id']}/confirm")
    assert word not in dump_decrypted_values(ann) + str(
        [ann.recall(word), ann.get_context("hi", session="s"), ann.get("/sessions")]
    )
    assert (receipt["facts"], receipt["versions"], receipt["messages"], receipt["sessions"]) == (1, 2, 5, 1)
    assert ann.post(f"/forget/{preview['id']}/confirm") == receipt
    assert [event["counts"] for event in ann.get("/audit")["results"]] == [receipt]

    ann.wait_for_jobs()
    assert word not in dump_decrypted_values(ann) and ann.list_message_contents() == [
        *expected_contents,
        *other_messages,
    ]
    assert [fact["predicate"] for fact in ann.list_facts()] == ["allergy"] and expected_contents[0] in ann.recall(
        expected_contents[0]
    )
    assert expected_contents[0] in ann.get("/sessions/s")["summary"]["preferences"]


def test_a_preview_matches_substrings_in_archived_rows_without_unarchiving_them(ann):
    ann.send_and_wait("Parcel ZX-447190 holds the blueprints.", "The party is at eight.")
    run_maintenance(ann, "decay", 61)
    assert list_match_texts(ann.post("/forget", query="zx-447")) == ["Parcel ZX-447190 holds the blueprints."]
    assert (
        list_match_texts(ann.post("/forget", query="art"))
        == list_match_texts(ann.post("/forget", query="Qwxyzzy"))
        == []
    )
    ann.wait_for_jobs()
    assert ann.get_counts()["archived_chunks"] == 2


def test_items_can_be_excluded_and_an_unknown_id_erases_nothing(ann):
    ann.send_and_wait("I live in Zorblat.", "The Zorblat fair is lovely.", "Zorblat has a tram.")
    preview = ann.post("/forget", query="Zorblat")
    error_response = ann.http.post(f"/forget/{preview['id']}/confirm", json={"keep": [str(uuid4())]})
    assert error_response.status_code == 400 and len(ann.list_message_contents()) == 3
    tram_chunk_id = next(chunk["id"] for chunk in ann.get("/chunks")["results"] if "tram" in chunk["text"])
    fair_match_id = next(match["id"] for match in preview["matches"] if "fair" in match["text"])
    ann.post(f"/forget/{preview['id']}/confirm", keep=[tram_chunk_id, fair_match_id, ann.list_facts()[0]["id"]])
    assert ann.list_message_contents() == ["The Zorblat fair is lovely.", "Zorblat has a tram."]
    assert ann.list_fact_triples() == [("user", "city", "Zorblat")]


def test_forgetting_a_list_item_or_a_past_value_preserves_other_values(ann):
    ann.send_and_wait("I'm allergic to peanuts and shrimp.", "I live in Zorblat.", "I moved to York.")
    peanut_fact = next(fact for fact in ann.list_facts() if fact["object"] == "peanuts")
    ann.patch(f"/facts/{peanut_fact['id']}", object="cashews")
    for word in ("peanuts", "Zorblat"):
        ann.forget(word)
        assert word not in dump_decrypted_values(ann)
    assert [fact[2] for fact in ann.list_fact_triples()] == ["cashews", "shrimp", "York"]


def test_a_description_matches_only_messages_about_the_user(ann):
    other_messages = ["My mother lives in Wuhan.", "How long do cats live?", "What is a nurse's usual salary?"]
    ann.send_and_wait(
        "I live in Leeds.",
        "My salary is 61,000.",
        *other_messages,
        create_assistant_message("Which dentist do you see?"),
        "Dr Okafor.",
    )
    for description in ("where I live", "everything about my salary", "dentist"):
        ann.forget(description)
    assert ann.list_message_contents() == other_messages and ann.list_fact_triples() == [("mother", "city", "Wuhan")]


def test_a_description_matches_across_languages(ann):
    ann.send_and_wait("我上个月离婚了。", "绿萝要放在散光处。", "I bought a new bicycle.")
    assert list_match_texts(ann.post("/forget", query="my divorce")) == ["我上个月离婚了。"]


def test_the_model_selects_indirect_matches_for_a_description(ann, model):
    ann.send_and_wait("I have not spoken to Owen since the funeral.")
    model.scripts["useful"] = {"useful": [1]}
    assert list_match_texts(ann.post("/forget", query="the family rift")) == [
        "I have not spoken to Owen since the funeral."
    ]
    model.scripts["useful"] = "rubbish"
    assert list_match_texts(ann.post("/forget", query="the family rift")) == []


def test_forgetting_erases_a_paraphrase_and_preserves_an_unrelated_reply(ann, model):
    ann.send_and_wait("I'm allergic to peanuts.", "I live in York.")
    model.scripts["reply"] = "Satay is risky, as groundnuts give you a reaction. Try the steamed fish."
    ann.chat("What should I order?", session="dinner")
    model.scripts["reply"] = "You could take the early train from York."
    assert "peanuts" in str(ann.post("/chat", session="trip", message="How do I get to the coast?")["used"])
    ann.wait_for_jobs()
    assert "Satay is risky, as groundnuts give you a reaction." in list_match_texts(
        ann.post("/forget", query="peanuts")
    )
    ann.delete(f"/facts/{next(fact['id'] for fact in ann.list_facts() if fact['object'] == 'peanuts')}")
    assert ann.list_message_contents("dinner")[1:] == ["Try the steamed fish."]
    assert ann.list_message_contents("trip")[1:] == ["You could take the early train from York."]


def test_in_flight_extraction_does_not_restore_erased_content(ann, model):
    fact = {"quote": "I keep Zorblat bees", "subject": "user", "predicate": "keeps", "object": "Zorblat bees"}
    model.scripts["facts"] = {"facts": [fact]}
    model.unblocked.clear()
    ann.send_messages("I keep Zorblat bees. I row on Sundays.")
    wait_until(lambda: model.get_requests("facts"))
    ann.forget("Zorblat")
    model.unblocked.set()
    ann.wait_for_jobs()
    assert "Zorblat" not in dump_decrypted_values(ann) and ann.list_message_contents() == ["I row on Sundays."]


def test_an_in_flight_reply_does_not_restore_erased_content(ann, model):
    ann.send_and_wait("I live in Zorblat.")
    model.scripts["reply"] = "You live in Zorblat."
    model.unblocked.clear()
    with ThreadPoolExecutor() as pool:
        chat_future = pool.submit(ann.chat, "Where do I live?", session="other")
        wait_until(lambda: model.get_requests("reply"))
        ann.forget("Zorblat")
        model.unblocked.set()
        chat_future.result()
    assert "Zorblat" not in dump_decrypted_values(ann)


@pytest.mark.parametrize(
    "create_metadata", [lambda n: {"id": str(n)}, lambda n: {"at": f"2026-01-01T10:0{n}"}, lambda n: {}]
)
def test_erased_content_is_blocked_in_a_resent_history_and_stored_in_a_new_message(ann, create_metadata):
    turns = [
        create_user_message("I live in Zorblat."),
        create_assistant_message("Zorblat is lovely. Any plans?"),
        create_user_message("I row, and I love Zorblat."),
    ]
    history = [turn | create_metadata(index) for index, turn in enumerate(turns)]
    ann.send_and_wait(*history)
    ann.forget("Zorblat")
    ann.send_and_wait(*history)
    assert "Zorblat" not in dump_decrypted_values(ann)
    ann.send_and_wait("I live in Zorblat.")
    assert ann.list_fact_triples() == [("user", "city", "Zorblat")]


def test_an_erased_message_id_can_be_reused_with_new_content(ann):
    ann.send_and_wait(create_user_message("I live in Leeds.", id="1"))
    ann.delete("/sessions/s")
    assert (
        ann.send_and_wait(create_user_message("I live in Leeds.", id="1"))["stored"] == 0
        and ann.get("/sessions")["results"] == []
    )
    assert ann.send_and_wait(create_user_message("I live in York.", id="1"))["stored"] == 1


@pytest.mark.parametrize(
    ("content", "forget_request", "confirmation", "word"),
    [
        ("I live in Leeds.", "forget where I live", "Yes please", "Leeds"),
        ("我住在苏州。", "忘掉我的住址", "是的", "苏州"),
    ],
)
def test_a_chat_forget_request_previews_matches_and_erases_on_confirmation(
    ann, content, forget_request, confirmation, word
):
    ann.send_and_wait(content, "I like rowing.")
    assert word in ann.chat(forget_request) and len(ann.list_facts()) == 2
    assert word not in ann.chat(confirmation)
    assert (
        ann.list_message_contents() == ["I like rowing."]
        and word not in dump_decrypted_values(ann)
        and forget_request not in dump_decrypted_values(ann)
    )


def test_a_chat_confirmation_erases_only_directly_after_the_preview(ann, model):
    ann.send_and_wait("I live in Leeds.")
    for text in ("don't forget the milk", "forget it, next question", "别忘了买牛奶", "yes"):
        assert ann.chat(text) == "Noted."
    ann.chat("forget where I live")
    assert ann.chat("no") == "Nothing was erased." and ann.chat("yes") == "Noted."
    ann.chat("forget where I live")
    assert [ann.chat("Shall I buy a boat?"), ann.chat("yes")] == ["Noted.", "Noted."]
    assert ann.list_fact_triples() == [("user", "city", "Leeds")]


def test_forget_that_selects_the_last_turn_and_items_are_excluded_by_number(ann):
    ann.send_and_wait(
        "I like rowing.", "I owe Zorblat money.", create_assistant_message("That debt to Zorblat can wait.")
    )
    preview_reply = ann.chat("Please forget that.")
    assert "1. I owe Zorblat money." in preview_reply and "rowing" not in preview_reply
    ann.chat("yes, but keep 1")
    assert ann.list_message_contents() == ["I like rowing.", "I owe Zorblat money."]


def test_forgetting_a_date_range_erases_only_messages_within_it(ann):
    for month, text in enumerate(["I like rowing.", "I like chess.", "I like baking."], 1):
        ann.send_and_wait(text, at=f"2026-0{month}-15")
    assert ann.forget(since="2026-02-01", until="2026-03-01")["facts"] == 1
    assert ann.list_message_contents() == ["I like rowing.", "I like baking."]
    ann.forget(everything=True)
    assert ann.get_counts() == {"facts": 0, "chunks": 0, "archived_chunks": 0}
    assert ann.http.post("/forget", json={}).status_code == 400


def test_confirming_a_stale_preview_erases_nothing(ann):
    ann.send_and_wait("Zorblat is far. Quuxly is near. The rest stays.")
    first, second = (ann.post("/forget", query=word)["id"] for word in ("Zorblat", "Quuxly"))
    ann.post(f"/forget/{first}/confirm")
    assert ann.http.post(f"/forget/{second}/confirm").status_code == 409
    assert ann.list_message_contents() == ["Quuxly is near. The rest stays."]


def test_forgetting_in_a_shared_session_erases_only_the_callers_messages(ann, bob):
    space = create_shared_space(owner=ann, member=bob)
    for member in (ann, bob):
        member.send_and_wait(create_user_message(f"Zorblat is {member.actor.username}", id="1"), space=space)
    preview = bob.post("/forget", query="Zorblat")
    assert ann.http.post(f"/forget/{preview['id']}/confirm").status_code == 404
    bob.post(f"/forget/{preview['id']}/confirm")
    assert ann.list_message_contents(space=space) == [f"Zorblat is {ann.actor.username}"]


def test_deleting_an_account_deletes_its_rows_and_key(ann, bob):
    space = create_shared_space(owner=ann, member=bob)
    assert ann.http.delete("/me").status_code == 409
    bob.send_and_wait("I live in Oslo. My password is hunter2.")
    bob.send_and_wait("I like chess.", space=space)
    bob.delete("/me")
    assert bob.http.get("/me").status_code == 401 and not User.objects.filter(pk=bob.actor.user_id).exists()
    assert "chess" not in dump_decrypted_values(ann)
    with scope.new_space_scope(bob.actor.private_space_id):
        tables = [
            "accounts_space",
            *(model._meta.db_table for model in apps.get_models() if issubclass(model, SpaceRow)),
        ]
        assert not any(sql.execute_query(f"SELECT FROM {table}") for table in tables)
