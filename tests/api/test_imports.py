import io
import json
import zipfile

from django.core.management import call_command
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from accounts import scope
from memory.models import Blob
from memory.transfer import import_jobs
from tests.support.api_client import (
    create_assistant_message,
    create_shared_space,
    dump_decrypted_values,
    run_maintenance,
)
from tests.support.files import create_chatgpt_conversation, create_zip
from tests.support.polling import wait_until


def get_report_counts(report):
    return report["state"], report["imported"], report["skipped"], len(report["errors"])


def test_two_shards_with_one_broken_conversation_import_once(ann):
    first_shard = [
        create_chatgpt_conversation("a", "I live in Leeds.", "Lovely."),
        create_chatgpt_conversation("broken", "x") | {"mapping": 5},
    ]
    second_shard = [
        create_chatgpt_conversation("b", "我对花生过敏"),
        create_chatgpt_conversation("c", "I live in Zorblat.", is_do_not_remember=True),
    ]
    entries = {
        "conversations-000.json": first_shard,
        "conversations-001.json": second_shard,
        "user.json": {"id": 1},
        "notes.md": "- x",
    }
    report = ann.upload("/imports", "export.zip", export := create_zip(entries))
    assert (
        get_report_counts(report) == ("done", 3, 2, 1)
        and "conversations-000.json: item 2 (broken)" in report["errors"][0]
    )
    assert ann.list_fact_triples() == [("user", "allergy", "花生"), ("user", "city", "Leeds")]
    assert ann.get("/sessions/chatgpt-a/messages")["results"][0]["at"] == "2023-11-14T22:13:20Z"
    assert get_report_counts(ann.upload("/imports", "export.zip", export)) == ("done", 0, 5, 1)
    with scope.user_scope(ann.actor):
        assert not Blob.objects.exists()


def test_forgotten_content_is_never_reimported_and_an_undone_import_can_be_repeated(ann):
    export = json.dumps(
        [create_chatgpt_conversation("a", "I live in Zorblat. I like tea.", "Zorblat is lovely.", title="Zorblat")]
    )
    report = ann.upload("/imports", "c.json", export)
    ann.delete(f"/imports/{report['id']}")
    assert ann.get_counts()["chunks"] == 0 and "Zorblat" not in dump_decrypted_values(ann)
    assert ann.upload("/imports", "c.json", export)["imported"] == 2
    ann.post("/facts", subject="user", predicate="likes", object="Zorblat")
    ann.upload("/attachments", "a.txt", "The ferry to Zorblat is at nine. Bring a coat.")
    native_export = ann.export()
    for selection in ({"query": "Zorblat"}, {"everything": True}):
        ann.forget(**selection)
        for name, content in (("c.json", export), ("own.zip", native_export)):
            ann.upload("/imports", name, content)
        assert "Zorblat" not in dump_decrypted_values(ann)
        assert b"Zorblat" not in b"".join(
            map((archive := zipfile.ZipFile(io.BytesIO(ann.export()))).read, archive.namelist())
        )


def test_an_import_resumes_after_a_crash_and_can_be_cancelled(ann, bob, monkeypatch):
    lines = "\n".join(
        json.dumps({"session": f"s{n % 7}", "role": "tool", "content": f"Parcel {n}"}) for n in range(900)
    )
    original_store, caller_ids = import_jobs._store_batch, []

    def store_then_crash(*arguments):
        result = original_store(*arguments)
        caller_ids.append(arguments[0].user_id)
        if caller_ids.count(ann.actor.user_id) == 2 or caller_ids.count(bob.actor.user_id) > 1:
            raise MemoryError
        return result

    monkeypatch.setattr(import_jobs, "_store_batch", store_then_crash)
    assert get_report_counts(ann.upload("/imports", "a.jsonl", lines)) == ("done", 900, 0, 0)
    assert ann.list_message_contents("s0", limit=1000) == [f"Parcel {n}" for n in range(0, 900, 7)]
    import_id = bob.http.post("/imports", files={"file": lines}).json()["id"]
    wait_until(lambda: bob.get(f"/imports/{import_id}")["imported"])
    assert get_report_counts(bob.post(f"/imports/{import_id}/cancel")) == ("cancelled", 150, 0, 0)
    bob.wait_for_jobs()
    assert "Parcel 899" not in dump_decrypted_values(bob)


def test_model_extraction_of_an_import_requires_a_confirmed_call_count(ann, model):
    fact = {"quote": "I keep bees", "subject": "user", "predicate": "hobby", "object": "bees"}
    model.scripts["facts"] = {"facts": [fact | {"predicate": "keeps"}]}
    texts = ["I keep bees.", *(f"I walked {n} miles along the river. " * 12 for n in range(60))]
    report = ann.upload("/imports", "c.json", json.dumps([create_chatgpt_conversation("a", *texts)]))
    assert model.requests == [] and report["model_calls"] > 2
    assert ann.get_status_code("POST", f"/imports/{report['id']}/extract", calls=1) == 409
    ann.post(f"/imports/{report['id']}/extract", calls=report["model_calls"])
    ann.wait_for_jobs()
    assert ("user", "keeps", "bees") in ann.list_fact_triples() and abs(
        len(model.requests) - report["model_calls"]
    ) <= 1


def test_an_export_contains_only_its_users_contributions(person, ann, bob, tmp_path):
    space = create_shared_space(owner=ann, member=bob)
    ann.send_and_wait("I live in Leeds.", space=space)
    bob.send_and_wait("I live in Oslo.", space=space)
    bob.send_and_wait("The kayak is red.")
    bob.send_and_wait("I am Zorblat.", session="unrecorded", off_the_record=True)
    assert bob.upload("/imports", "own.zip", bob.export())["imported"] == 0
    call_command("export", bob.name, tmp_path / "bob.zip")
    call_command("import", (cat := person("cat")).name, tmp_path / "bob.zip", stdout=(stdout := io.StringIO()))
    assert stdout.getvalue().startswith("2 messages imported") and bob.get("/audit")["results"][0]["by"] is None
    assert sorted(cat.recall("Oslo")) == ["I live in Oslo.", "The kayak is red."]
    assert (
        cat.upload("/imports", "a.md", "- A note", space=(target_space := create_shared_space(owner=cat)))["space"]
        == target_space
    )
    assert bob.create_token_client(read_only=True).http.post("/imports", files={"file": "- A note"}).status_code == 403


def snapshot_memory(person):
    def strip_ids(rows, *excluded_fields):
        rows = [{k: v for k, v in row.items() if k not in ("id", "space", *excluded_fields)} for row in rows]
        for source in (source for row in rows for source in row.get("sources", ())):
            source.pop("attachment", None)
        return sorted(rows, key=str)

    def list_results(path):
        return person.get(path, limit=1000)["results"]

    sessions = list_results("/sessions")
    return {
        "sessions": strip_ids(sessions, "created_at", "updated_at"),
        "messages": {row["session"]: list_results(f"/sessions/{row['session']}/messages") for row in sessions},
        "facts": sorted(
            (strip_ids(list_results(f"/facts/{fact['id']}/versions")) for fact in person.list_facts()), key=str
        ),
        # Any chunk of a merged group may be returned, so `at` and the order of `sources` are ignored.
        "chunks": strip_ids(
            [chunk | {"at": None, "sources": sorted(chunk["sources"], key=str)} for chunk in list_results("/chunks")]
        ),
        "files": sorted(
            (file["name"], person.http.get(f"/attachments/{file['id']}/content").content)
            for file in list_results("/attachments")
        ),
        "secrets": person.get("/me")["held_secrets"],
    }


SAMPLE_CONTENTS = st.sampled_from(
    ["I live in Leeds.", "我搬到成都了", "I love tea.", "=cmd() <b>", "My password is hunter2", "ok"]
)
MESSAGE_CONTENTS = SAMPLE_CONTENTS | st.text(min_size=1, max_size=40)


def test_export_and_import_round_trip_preserves_memory(person):
    @settings(max_examples=4, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
    @given(
        st.lists(st.tuples(st.sampled_from("ab"), MESSAGE_CONTENTS, st.booleans()), min_size=6, max_size=14),
        st.booleans(),
    )
    def check_round_trip(turns, runs_maintenance):
        ann, expires_at = person(), "2190-01-01T00:00:00Z"
        ann.send_and_wait(
            "We meet Dr Okafor at 3pm.", "I live in York.", *["The kayak is red."] * 2, *["ok"] * 20, session="a"
        )
        for session, content, by_user in turns:
            ann.send_messages(
                content if by_user else create_assistant_message(content, name="Bot", expires_at=expires_at),
                session=session,
            )
        ann.send_and_wait("Remember the Wi-Fi password is plum4242", session="c")
        ann.patch("/sessions/a", title="Plans")
        ann.patch(f"/facts/{ann.list_facts()[0]['id']}", object="Hull", pinned=True)
        ann.post("/facts", subject="user", predicate="allergy", object="latex", expires_at=expires_at)
        ann.patch(f"/chunks/{ann.get('/chunks')['results'][0]['id']}", pinned=True, expires_at=expires_at)
        ann.upload("/attachments", "租约.txt", "Rent is due on Fridays.", caption="Our lease")
        for run_kind in ("merge", "decay") * runs_maintenance:
            run_maintenance(ann, run_kind, 61)
        bob = person()
        assert bob.upload("/imports", "own.zip", ann.export())["errors"] == []
        assert snapshot_memory(bob) == snapshot_memory(ann)
        assert bob.recall("When is rent due?")[0] == "Rent is due on Fridays."

    check_round_trip()
