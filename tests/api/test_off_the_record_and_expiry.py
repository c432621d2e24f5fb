import time
from datetime import UTC, datetime, timedelta

import pytest

from memory.messages import store
from tests.support.api_client import create_assistant_message, dump_decrypted_values, run_maintenance
from tests.support.polling import wait_until


def format_time_from_now(**offset):
    return (datetime.now(UTC) + timedelta(**offset)).isoformat()


@pytest.mark.parametrize(("path", "flag_name"), [("/me", "paused"), ("/sessions/s", "off_the_record")])
def test_off_the_record_turns_appear_only_in_the_window_until_they_expire(ann, model, monkeypatch, path, flag_name):
    ann.send_and_wait("I'm allergic to latex.", session="earlier")
    model.requests.clear()
    monkeypatch.setattr(store, "OFF_THE_RECORD_TTL", timedelta(seconds=3))
    assert ann.patch(path, **{flag_name: True})[flag_name]
    ann.chat("I live in Zorblat.")
    ann.wait_for_jobs()
    prompt = str(ann.get_context("Any gloves?", session="s")["messages"])
    assert "Zorblat" in prompt and "latex" in prompt
    assert ann.get_counts() == {"facts": 1, "chunks": 1, "archived_chunks": 0} and not model.get_requests("facts")
    wait_until(lambda: "Zorblat" not in dump_decrypted_values(ann))
    ann.patch(path, **{flag_name: False})
    ann.send_and_wait("I live in York.")
    assert ("user", "city", "York") in ann.list_fact_triples()


def test_expired_content_is_hidden_while_the_broker_is_down(ann, broker):
    ann.send_and_wait(
        "I live in Zorblat. I like rowing.",
        create_assistant_message("Zorblat suits you."),
        "The code is Quuxly at 9:30.",
    )
    ann.send_and_wait(*[f"Tell me of {'x' * n}." for n in range(1, 20)])
    ann.send_and_wait("I like Wibbles.", session="brief", expires_at=format_time_from_now(seconds=4))
    broker.stop()
    try:
        expires_at = format_time_from_now(seconds=1)
        ann.patch(
            f"/facts/{next(f['id'] for f in ann.list_facts() if f['predicate'] == 'city')}", expires_at=expires_at
        )
        ann.patch(
            f"/chunks/{ann.post('/recall', query='Quuxly', kinds=['chunk'])['results'][0]['id']}", expires_at=expires_at
        )
        wait_until(lambda: len(ann.list_facts()) == 1)
        time.sleep(1)
        responses = [ann.get(path) for path in ("/facts", "/chunks", "/sessions", "/sessions/s/messages")]
        responses += [ann.recall("live Zorblat Quuxly Wibbles"), ann.get_context("hi", session="s")]
        assert not any(word in str(responses) for word in ("in Zorblat", "Quuxly", "Wibbles", "brief"))
        assert "Quuxly" in dump_decrypted_values(ann)
    finally:
        broker.start()
    run_maintenance(ann, "expire")
    ann.wait_for_jobs()
    assert not any(word in dump_decrypted_values(ann) for word in ("Zorblat", "Quuxly", "Wibbles", "brief"))
    assert ann.list_message_contents()[0] == "I like rowing." and ann.list_fact_triples() == [
        ("user", "likes", "rowing")
    ]


def test_a_fact_with_a_cleared_expiry_persists_after_its_message_expires(ann):
    ann.send_and_wait("I like rowing. Zorblat!", expires_at=format_time_from_now(seconds=3))
    ann.patch(f"/facts/{ann.list_facts()[0]['id']}", expires_at=None)
    wait_until(lambda: "Zorblat" not in dump_decrypted_values(ann))
    assert ann.list_fact_triples() == [("user", "likes", "rowing")]


def test_a_reply_that_may_echo_off_the_record_content_is_off_the_record(ann, model):
    model.scripts["reply"] = "Your town is Zorblat."
    ann.chat("I live in Zorblat.", off_the_record=True)
    ann.chat("Where was that again?")
    ann.send_and_wait(create_assistant_message("As I said, Zorblat."))
    assert "Zorblat" not in str([ann.get("/chunks"), ann.list_facts(), ann.get("/sessions")])
    assert [message["off_the_record"] for message in ann.get("/sessions/s/messages")["results"]].count(False) == 1


def test_an_upload_is_rejected_while_memory_is_paused(ann):
    ann.patch("/me", paused=True)
    assert ann.http.post("/attachments", files={"file": ("a.txt", b"Zorblat")}).status_code == 409
    assert "Zorblat" not in dump_decrypted_values(ann)
