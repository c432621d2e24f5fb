"""All accepted data can be exported, and an import skips only records that are present or were forgotten."""

import io
import json
import zipfile

import pytest

from tests.support.api_client import create_shared_space, dump_decrypted_values
from tests.support.polling import wait_until


def read_export(person):
    archive = zipfile.ZipFile(io.BytesIO(person.export()))
    return "".join(archive.read(name).decode() for name in archive.namelist())


def import_messages(person, **contents):
    lines = (
        json.dumps({"session": "s", "id": message_id, "role": "user", "content": content})
        for message_id, content in contents.items()
    )
    return person.upload("/imports", "a.jsonl", "\n".join(lines))


def get_skip_reasons(report):
    return {reason: count for reason, count in report["skipped_by_reason"].items() if count}


def test_times_and_sizes_at_the_limits_export_and_import(person, model):
    ann, bob = person("ann", "Asia/Kolkata"), person("bob")
    ann.send_and_wait("I live in Leeds.", at="1900-01-01T02:00:00+05:30")
    ann.send_and_wait("I like tea.", at="2199-12-31T23:00:00-10:00", expires_at="2199-12-31T23:00:00-10:00")
    ann.post("/facts", subject="user", predicate="note", object="a\x01" * 1000, text="b\x01\x02\x03" * 500)
    model.scripts["reply"] = " " * 2**20 + "ok"
    ann.http.post(f"{ann.address}/v1/chat/completions", json={"messages": [{"role": "user", "content": "Hello"}]})
    ann.wait_for_jobs()
    report = bob.upload("/imports", "export.zip", ann.export())
    assert (report["skipped"], report["errors"]) == (0, [])
    assert (
        bob.list_message_contents() == ann.list_message_contents()
        and bob.list_fact_triples() == ann.list_fact_triples()
    )


def test_shared_space_records_are_skipped_only_if_present_or_forgotten(ann, bob, person):
    space = create_shared_space(owner=ann, member=bob)
    bob.send_and_wait("The kayak is red.", "The tent is green.", space=space)
    bob.post("/facts", subject="user", predicate="likes", object="tea", space=space)
    export = bob.export()
    bob.forget("kayak")
    assert get_skip_reasons(bob.upload("/imports", "a.zip", export)) == {"present": 2, "forgotten": 1}
    bob.delete("/me")
    new_account = person("bob")
    new_account.post("/invitations/accept", code=ann.post(f"/spaces/{space}/invitations")["code"])
    assert new_account.upload("/imports", "a.zip", export)["imported"] == 3
    assert new_account.recall("tent")[0] == "The tent is green."


def test_undoing_an_import_keeps_messages_that_another_source_also_added(ann):
    first = import_messages(ann, a="I live in Leeds.", b="I like tea.", c="I like chess.")
    second = import_messages(ann, b="I like tea.", d="I like rowing.")
    assert get_skip_reasons(second) == {"present": 1}
    ann.send_and_wait({"role": "user", "content": "I like chess.", "id": "c"})
    ann.delete(f"/imports/{first['id']}")
    assert [value for *_, value in ann.list_fact_triples()] == ["chess", "rowing", "tea"] and len(
        ann.list_message_contents()
    ) == 3
    ann.delete(f"/imports/{second['id']}")
    assert ann.list_message_contents() == ["I like chess."]


def test_another_message_with_the_same_id_is_imported_but_a_corrected_one_is_not(ann):
    import_messages(ann, a="The kayak is red.")
    assert [import_messages(ann, a="The tent is green.")["imported"] for _ in range(2)] == [1, 0]
    ann.patch(f"/chunks/{ann.get('/chunks')['results'][-1]['id']}", text="The kayak is blue.")
    assert get_skip_reasons(import_messages(ann, a="The kayak is red.")) == {"present": 1}


@pytest.mark.parametrize("is_removed", [True, False])
@pytest.mark.parametrize("leaves_contributions", [True, False])
def test_export_and_deletion_cover_current_and_former_spaces(is_removed, leaves_contributions, ann, bob):
    space = create_shared_space(owner=ann, member=bob)
    ann.send_and_wait("The stove is old.", space=space)
    bob.send_and_wait("I live in Zorblat.", *[f"We meet at {n}:30." for n in range(20)], space=space)
    bob.upload("/attachments", "a.txt", "Rent is due.", space=space)
    if is_removed:
        ann.delete(f"/spaces/{space}/members/{bob.name}")
    assert "Zorblat" in (export := read_export(bob)) and export.count("Rent is due") > 2 and "stove" not in export
    assert bob.get_status_code("GET", f"/sessions/s/messages?space={space}") == (404 if is_removed else 200)
    bob.delete("/me", leave_contributions=leaves_contributions)
    assert (
        bob.name not in dump_decrypted_values(ann) and ("Zorblat" in dump_decrypted_values(ann)) == leaves_contributions
    )
    if leaves_contributions:
        wait_until(lambda: ann.recall("Zorblat")[:1] == ["I live in Zorblat."])
        results = ann.post("/recall", query=bob.name, explain=True)["results"]
        assert not any(result["explanation"]["speaker_named"] for result in results)
