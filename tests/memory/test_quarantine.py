"""Quarantine and erasure in a shared space propagate to the replies that used the item."""

import pytest

from memory.models import Flag
from memory.moderation import flag_review
from tests.support.api_client import create_shared_space, dump_decrypted_values
from tests.support.polling import wait_until

SENTENCE = "The neighbour keeps a stolen Zorblat in his garage."


@pytest.fixture
def space(ann, bob, model):
    """Returns the id of a shared space in which Bob posted SENTENCE.

    Replies to Ann quote it in Bob's session, in another shared session, and twice in a private session.
    """
    space = create_shared_space(owner=ann, member=bob)
    bob.send_and_wait(SENTENCE, space=space)
    model.scripts["reply"] = f"{SENTENCE} Lock your bicycle."
    for session, target in (("s", space), ("shared", space), ("private", None), ("private", None)):
        ann.chat("What did we hear about the neighbour's garage?", session=session, space=target)
    ann.wait_for_jobs()
    return space


def report_sentence(person):
    [chunk] = [chunk for chunk in person.get("/chunks")["results"] if chunk["text"] == SENTENCE]
    return person.post("/reports", kind="chunk", id=chunk["id"], reason="Libel")["id"]


def set_flag_state(moderator, flag_id, state):
    flag_review.resolve_flags(moderator.actor, flag_ids=[flag_id], state=Flag.State(state))


def dump_visible_data(person, space):
    sessions = person.get("/sessions")["results"]
    messages = [person.list_message_contents(row["session"], space=row["space"]) for row in sessions]
    prompts = [person.get_context("And the garage?", row["session"], space=row["space"]) for row in sessions]
    preview = person.post("/forget", session="s", space=space)
    return str([sessions, messages, prompts, preview, person.recall("neighbour garage"), person.get("/chunks")])


def test_quarantine_release_and_erasure_propagate_to_every_reply(space, ann, moderator):
    set_flag_state(moderator, flag_id := report_sentence(ann), "quarantined")
    assert "Zorblat" not in dump_visible_data(ann, space)
    set_flag_state(moderator, flag_id, "released")
    assert str(ann.list_message_contents("private")).count("Zorblat") == 2
    set_flag_state(moderator, flag_id, "quarantined")
    set_flag_state(moderator, flag_id, "erased")
    assert (
        "Zorblat" not in dump_decrypted_values(ann)
        and ann.list_message_contents("private")[1::2] == ["Lock your bicycle."] * 2
    )


@pytest.mark.parametrize("is_quarantined", [False, True])
def test_erasure_by_the_author_propagates_to_other_members_private_replies(is_quarantined, space, ann, bob, moderator):
    if is_quarantined:
        set_flag_state(moderator, report_sentence(ann), "quarantined")
    bob.forget("Zorblat")
    assert "Zorblat" not in dump_decrypted_values(ann)
    wait_until(lambda: ann.list_message_contents("private")[1::2] == ["Lock your bicycle."] * 2)


@pytest.mark.parametrize("state", ["quarantined", "erased"])
def test_the_author_cannot_resubmit_moderated_content(state, ann, bob, moderator):
    space = create_shared_space(owner=ann, member=bob)
    bob.send_and_wait(SENTENCE, space=space)
    set_flag_state(moderator, report_sentence(ann), state)
    bob.send_and_wait(f"As I said, {SENTENCE.upper()}", "The kayak is red.", session="again", space=space)
    assert (
        ann.list_message_contents("again", space=space) == ["The kayak is red."]
        and len(bob.list_message_contents("again", space=space)) == 2
    )
    fact = {"subject": "neighbour", "predicate": "note", "object": "Zorblat", "text": SENTENCE, "space": space}
    assert bob.get_status_code("POST", "/facts", **fact) == 403


def test_transferred_contributions_stay_quarantined(ann, bob, moderator):
    space = create_shared_space(owner=ann, member=bob)
    bob.send_and_wait(SENTENCE, space=space)
    set_flag_state(moderator, report_sentence(ann), "quarantined")
    bob.delete(f"/spaces/{space}/members/{bob.name}", contributions="take")
    bob.wait_for_jobs()
    assert bob.list_message_contents("Our home: s") == [SENTENCE] and bob.recall("Zorblat") == []
    set_flag_state(moderator, Flag.objects.get(space_id=bob.actor.private_space_id).id, "released")
    assert bob.recall("Zorblat") == [SENTENCE]
