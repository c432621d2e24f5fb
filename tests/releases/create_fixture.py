"""Records what a release stores: a backup, its key, an export, and the API's responses for comparison.

Run it in a checkout of that release, alone, so that the database holds nothing else:

    FIXTURE_DIRECTORY=tests/releases/VERSION pytest tests/releases/create_fixture.py

Then list the endpoints, commands and settings that its manual documents in `interfaces.json`.
"""

import json
import os
import shutil
from pathlib import Path

from django.apps import apps
from django.conf import settings
from django.core.management import call_command

from accounts import scope
from memory.jobs import leases
from memory.maintenance import reembedding
from memory.models import Flag, Job
from memory.moderation import flag_review
from tests.support.api_client import create_assistant_message, create_shared_space, run_maintenance
from tests.support.polling import wait_until


def record_responses(person):
    paths = ["/spaces", "/tokens", "/facts", "/chunks", "/chunks?archived=true", "/secrets", "/attachments", "/imports"]
    paths += ["/sessions", "/audit"]
    paths += [f"/facts/{fact['id']}/versions" for fact in person.list_facts()]
    paths += [f"/sessions/{s['session']}/messages?space={s['space']}" for s in person.get("/sessions")["results"]]
    return {path: person.get(path)["results"] for path in paths}


def fill_private_space(ann):
    ann.send_and_wait(
        "I live in Leeds.",
        create_assistant_message("Leeds is a fine city."),
        session="moving",
        at="2024-03-01T10:00:00Z",
    )
    ann.send_and_wait("I moved to York.", "我喜欢喝茶", session="moving", at="2025-03-01T10:00:00Z")
    ann.send_and_wait("I am allergic to penicillin. I like chess.", "My password is hunter2.", session="health")
    ann.send_and_wait(*(f"Parcel {n} goes to Hull on Friday." for n in range(20)), session="parcels")
    ann.send_and_wait("The kayak is red. The spare key is under the Zorblat pot.", session="shed")
    ann.post("/facts", subject="Milo", predicate="likes", object="sardines")
    for fact in ann.list_facts():
        if fact["object"] in ("penicillin", "chess"):
            ann.patch(f"/facts/{fact['id']}", pinned=True)
    ann.patch(f"/chunks/{ann.post('/recall', query='York', kinds=['chunk'])['results'][0]['id']}", pinned=True)
    ann.upload("/attachments", "rent.txt", b"Rent is due on Fridays.")
    ann.upload("/imports", "MEMORY.md", b"- The boiler is serviced in March.")
    ann.forget("Zorblat")
    ann.post("/forget", query="kayak")
    run_maintenance(ann, "decay", days_ahead=100)


def fill_shared_space(ann, bob, former, deleted, moderator):
    space = create_shared_space(owner=ann, member=bob)
    for member, text in ((former, "The ladder is in the garage."), (deleted, "I work at Acme.")):
        member.post("/invitations/accept", code=ann.post(f"/spaces/{space}/invitations")["code"])
        member.send_and_wait(text, space=space)
    ann.delete(f"/spaces/{space}/members/{former.name}")
    deleted.delete("/me", leave_contributions=True)
    ann.post(f"/spaces/{space}/invitations")
    ann.post("/shares", kind="fact", id=next(f["id"] for f in ann.list_facts() if f["object"] == "chess"), space=space)
    bob.send_and_wait("The neighbour is a crook.", space=space)
    chunk = next(chunk for chunk in ann.get("/chunks", space=space)["results"] if "crook" in chunk["text"])
    flag = ann.post("/reports", kind="chunk", id=chunk["id"], reason="Rude")["id"]
    flag_review.reveal_flagged_item(moderator.actor, flag_id=flag, reason="Reported")
    flag_review.resolve_flags(moderator.actor, flag_ids=[flag], state=Flag.State.QUARANTINED)
    return space


def test_create_fixture(person, moderator, administrator, model, configure, monkeypatch):
    (output_directory := Path(os.environ["FIXTURE_DIRECTORY"])).mkdir(parents=True)
    ann, bob, former, deleted, pending = map(person, ["ann", "bob", "former", "deleted", "pending"])
    bob.chat("Which day is bin day?", session="bins")
    bob.wait_for_jobs()
    configure(LLM_URL="", LLM_MODEL="")
    reembedding.reembed_if_embedder_changed()
    fill_private_space(ann)
    space = fill_shared_space(ann, bob, former, deleted, moderator)
    gateway = administrator.post("/gateways", name="Chat app")
    administrator.post(f"/gateways/{gateway['id']}/links", username=bob.name, identity="bob@example.com")
    wait_until(lambda: not Job.objects.filter(user_id__isnull=False).exists())

    claim_job = leases.claim_job
    monkeypatch.setattr(leases, "claim_job", lambda job_id: None)
    pending.send_messages("The tent is green.", session="failed")
    failed_job = Job.objects.get(user_id=pending.actor.user_id, kind="index")
    while Job.objects.get(id=failed_job.id).state != "failed":
        Job.objects.filter(id=failed_job.id).update(due_at=failed_job.created_at)
        leases.record_job_failure(claim_job(failed_job.id), reason="The embedder refused the text.")
    pending.send_messages("I live in Oslo.", session="pending")

    for table in (*apps.get_app_config("accounts").get_models(), *apps.get_app_config("memory").get_models()):
        counts = []
        for client in (ann, pending):
            with scope.user_scope(client.actor):
                counts.append(table.objects.count())
        assert any(counts), f"{table.__name__} has no row."

    (output_directory / "export.zip").write_bytes(ann.export())
    people = {"ann": ann, "bob": bob, "former": former, "pending": pending}
    expected = {
        "tokens": {name: client.token for name, client in people.items()} | {"gateway": gateway["token"]},
        "shared_space": space,
        "deleted_username": deleted.name,
        "responses": {name: record_responses(people[name]) for name in ("ann", "bob")},
    }
    (output_directory / "expected.json").write_text(json.dumps(expected, ensure_ascii=False))
    call_command("backup", str(output_directory / "database.backup"))
    shutil.copy(settings.MASTER_KEY_FILE, output_directory / "test-only.key")
