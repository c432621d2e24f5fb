from datetime import timedelta

import pytest
from django.utils.timezone import now

from accounts.models import Invitation, User
from tests.support.api_client import create_assistant_message, create_shared_space, dump_decrypted_values


def list_fact_texts(person, **params):
    return sorted(fact["text"] for fact in person.list_facts(**params))


def test_an_invitation_works_once_and_only_until_it_expires(person, ann, bob):
    space, eve = create_shared_space(owner=ann), person("eve")
    first, second, third = (ann.post(f"/spaces/{space}/invitations") for _ in range(3))
    assert bob.post("/invitations/accept", code=first["code"])["name"] == "Our home"
    assert bob.get_status_code("POST", "/invitations/accept", code=second["code"]) == 409
    Invitation.objects.filter(id=second["id"]).update(expires_at=now() - timedelta(seconds=1))
    ann.delete(f"/spaces/{space}/invitations/{third['id']}")
    for invitation in (first, second, third):
        assert eve.get_status_code("POST", "/invitations/accept", code=invitation["code"]) == 404
    assert ann.get_status_code("POST", f"/spaces/{ann.actor.private_space_id}/invitations") == 400


def test_first_person_resolves_to_the_speaker_and_results_name_the_author(ann, bob):
    space = create_shared_space(owner=ann, member=bob)
    ann.send_and_wait({"role": "user", "content": "I live in Leeds.", "id": "1"}, "我对花生过敏", space=space)
    bob.send_and_wait({"role": "user", "content": "I live in Oslo.", "id": "1"}, space=space)
    assert list_fact_texts(bob) == [
        f"{ann.name} lives in Leeds.",
        f"{ann.name}对花生过敏。",
        f"{bob.name} lives in Oslo.",
    ]
    results = bob.post("/recall", query=f"Where does {ann.name} live?")["results"]
    assert "Leeds" in results[0]["text"] and {hit["name"] for hit in results} == {ann.name, bob.name}
    prompt = bob.get_system_prompt("What should I cook?")
    assert f"The user is {bob.name}" in prompt and f"{ann.name}对花生过敏" in prompt and "用户" not in prompt
    window = [message["content"] for message in bob.get_context("And me?", session="s", space=space)["messages"]]
    assert f"{ann.name}: I live in Leeds." in window and "I live in Oslo." in window


def test_patching_a_fact_with_its_displayed_fields_preserves_its_id(ann):
    space = create_shared_space(owner=ann)
    fact = ann.post("/facts", subject=ann.name, predicate="city", object="Leeds", space=space)
    updated_fact = ann.patch(f"/facts/{fact['id']}", subject=fact["subject"], text=fact["text"], object="York")
    assert (updated_fact["id"], updated_fact["text"]) == (fact["id"], f"{ann.name} lives in York.")


def test_members_edit_only_their_own_facts_and_owners_can_erase_any(person, ann, bob):
    cat = person("cat")
    space = create_shared_space(owner=ann, member=bob, reader=cat)
    ann.send_and_wait("I live in Leeds.", space=space)
    bob.send_and_wait("I live in Oslo.", space=space)
    ann_fact_id, bob_fact_id = (fact["id"] for fact in sorted(ann.list_facts(), key=lambda fact: fact["object"]))
    for member in (bob, cat):
        assert (
            member.get_status_code("PATCH", f"/facts/{ann_fact_id}", object="York")
            == member.get_status_code("DELETE", f"/facts/{ann_fact_id}")
            == 403
        )
        assert member.get_status_code("PATCH", f"/sessions/s?space={space}", title="Mine") == 403
    assert ann.get_status_code("PATCH", f"/facts/{bob_fact_id}", object="York") == 403
    ann.delete(f"/facts/{bob_fact_id}")
    assert "Oslo" not in dump_decrypted_values(bob)
    assert [(event["action"], event["by"]) for event in bob.get("/audit")["results"]] == [("erased", ann.name)]


def test_the_last_owner_must_transfer_ownership_or_delete_the_space(ann, bob):
    space = create_shared_space(owner=ann, member=bob)
    membership_path = f"/spaces/{space}/members/{ann.name}"
    assert (
        ann.get_status_code("DELETE", membership_path)
        == ann.get_status_code("PATCH", membership_path, role="member")
        == ann.get_status_code("DELETE", "/me")
        == 409
    )
    ann.patch(f"/spaces/{space}/members/{bob.name}", role="owner")
    ann.send_and_wait("The boiler is serviced in March.", space=space)
    ann.delete(membership_path)
    assert ann.recall("boiler") == [] and bob.recall("boiler")
    bob.delete(f"/spaces/{space}")
    assert bob.recall("boiler") == [] and len(bob.get("/spaces")["results"]) == 1


def test_removal_takes_effect_on_the_next_request(ann, bob):
    space = create_shared_space(owner=ann, member=bob)
    ann.send_and_wait("The boiler is serviced in March.", space=space)
    scoped_client = bob.create_token_client(space=space)
    assert bob.recall("boiler") and scoped_client.recall("boiler")
    ann.delete(f"/spaces/{space}/members/{bob.name}")
    assert bob.recall("boiler") == [] and scoped_client.get_status_code("GET", "/me") == 401


@pytest.mark.parametrize("kind", ["fact", "chunk"])
def test_forgetting_an_item_removes_its_copies_even_after_leaving(kind, ann, bob):
    space = create_shared_space(owner=bob, member=ann)
    ann.send_and_wait("I live in Zorblat.", "Bob's present is in the attic.")
    [item_id] = [row["id"] for row in ann.get(f"/{kind}s")["results"] if "Zorblat" in row["text"]]
    for _ in range(2):
        ann.post("/shares", kind=kind, id=item_id, space=space)
    ann.wait_for_jobs()
    assert len(bob.recall("Zorblat", kinds=[kind])) == 1 and "attic" not in dump_decrypted_values(bob)
    ann.forget("attic")
    assert bob.recall("Zorblat", kinds=[kind])
    ann.delete(f"/spaces/{space}/members/{ann.name}")
    ann.delete(f"/{kind}s/{item_id}")
    assert "Zorblat" not in dump_decrypted_values(bob)


def test_only_its_author_shares_an_item(ann, bob):
    space = create_shared_space(owner=ann, member=bob)
    fact = ann.post("/facts", subject="user", predicate="city", object="Leeds", space=space)
    assert (
        bob.get_status_code("POST", "/shares", kind="fact", id=fact["id"], space=create_shared_space(owner=bob)) == 403
    )


def test_a_member_who_leaves_can_take_their_contributions(ann, bob):
    space = create_shared_space(owner=ann, member=bob)
    ann.send_and_wait("I live in Leeds.", space=space)
    bob.send_and_wait("I live in Zorblat.", create_assistant_message("Zorblat is lovely."), space=space)
    bob.post("/facts", subject="user", predicate="allergy", object="quux", space=space, pinned=True)
    ann.patch(f"/spaces/{space}/members/{bob.name}", role="reader")
    assert ann.get_status_code("DELETE", f"/spaces/{space}/members/{bob.name}?contributions=take") == 403
    bob.delete(f"/spaces/{space}/members/{bob.name}", contributions="take")
    bob.wait_for_jobs()
    assert bob.list_fact_triples() == [("user", "allergy", "quux"), ("user", "city", "Zorblat")]
    assert bob.recall("Zorblat") and "Leeds" not in dump_decrypted_values(bob)
    assert (
        "Zorblat" not in dump_decrypted_values(ann) and "quux" not in dump_decrypted_values(ann) and ann.recall("Leeds")
    )


@pytest.mark.parametrize("leaves_contributions", [False, True])
def test_deleting_an_account_erases_contributions_unless_leave_contributions_is_set(leaves_contributions, ann, bob):
    space = create_shared_space(owner=ann, member=bob)
    bob.send_and_wait("I live in Zorblat.", space=space)
    ann.patch(f"/spaces/{space}/members/{bob.name}", role="reader")
    bob.delete("/me", leave_contributions=leaves_contributions)
    assert list_fact_texts(ann) == ["a former member lives in Zorblat."] * leaves_contributions
    assert ("Zorblat" in dump_decrypted_values(ann)) == leaves_contributions


def test_a_read_only_token_changes_nothing(ann, model):
    ann.send_and_wait("I live in Leeds.")
    reader, fact, message = (
        ann.create_token_client(read_only=True),
        ann.list_facts()[0]["id"],
        {"role": "user", "content": "x"},
    )
    assert reader.recall("Leeds")
    assert {
        reader.get_status_code("POST", "/messages", session="s", messages=[message]),
        reader.get_status_code("POST", "/chat", session="s", message="hello"),
        reader.get_status_code("POST", "/forget", query="Leeds"),
        reader.get_status_code("POST", "/spaces", name="x"),
        reader.get_status_code("PATCH", "/me", paused=True),
        reader.get_status_code("POST", "/tokens"),
        *(reader.get_status_code("DELETE", path) for path in (f"/facts/{fact}", "/sessions/s", "/me")),
    } == {403}
    assert model.get_requests("reply") == []


def test_a_space_scoped_token_cannot_access_other_spaces(ann):
    space = create_shared_space(owner=ann)
    ann.send_and_wait("I live in Zorblat.")
    scoped_client = ann.create_token_client(space=space)
    assert scoped_client.send_and_wait("I am allergic to latex.")["space"] == space
    assert "Zorblat" not in str(
        [
            scoped_client.recall("Zorblat"),
            scoped_client.list_facts(),
            scoped_client.get_system_prompt("Where do I live?"),
        ]
    )
    assert scoped_client.get_status_code("GET", f"/facts?space={ann.actor.private_space_id}") == 404
    assert {
        scoped_client.get_status_code(*call) for call in [("POST", "/tokens"), ("GET", "/tokens"), ("DELETE", "/me")]
    } == {403}
    scoped_client.forget(everything=True)
    assert "latex" not in dump_decrypted_values(ann) and ann.recall("Zorblat")


def test_quotas_reject_requests_until_capacity_is_available(person, model):
    ann = person(storage_quota=1, token_quota=60)
    ann.send_messages({"role": "tool", "content": "x" * 700_000}, session="big")
    assert (
        ann.get_status_code("POST", "/messages", session="s", messages=[{"role": "tool", "content": "x" * 700_000}])
        == 403
    )
    ann.delete("/sessions/big")
    ann.send_messages({"role": "tool", "content": "x" * 700_000})
    assert ann.chat("hi") == ann.chat("hello") == "Noted."
    assert ann.get_status_code("POST", "/chat", session="s", message="hi") == 429
    User.objects.filter(pk=ann.actor.user_id).update(token_quota=None)
    assert ann.chat("hi") == "Noted."
