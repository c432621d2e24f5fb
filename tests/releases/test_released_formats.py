"""Each release's backup and export still load completely. `create_fixture.py` generated the fixtures."""

import io
import json
import shutil
import zipfile
from pathlib import Path

import pytest
from django.core.management import get_commands
from drf_spectacular.generators import SchemaGenerator

from openclaw_site.config import Config
from tests.support.api_client import Person
from tests.support.installation import Installation
from tests.support.polling import wait_until

for_each_release = pytest.mark.parametrize(
    "directory",
    sorted(path.parent for path in Path(__file__).parent.glob("*/expected.json")),
    ids=lambda path: path.name,
)


def select_recorded_fields(actual, expected):
    """`actual` without the fields that later releases added."""
    if isinstance(expected, dict):
        return {key: select_recorded_fields(actual[key], value) for key, value in expected.items()}
    if isinstance(expected, list) and len(actual) == len(expected):
        return list(map(select_recorded_fields, actual, expected, strict=True))
    return actual


def read_export(content):
    """Each entry's bytes or, for JSON Lines, its documents in a fixed order."""

    def parse_entry(name):
        if not name.endswith(".jsonl"):
            return archive.read(name)
        documents = map(json.loads, archive.read(name).splitlines())
        return sorted(
            documents,
            key=lambda document: (
                document["space"],
                document.get("session", ""),
                document.get("versions", [{}])[0].get("id", ""),
            ),
        )

    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: parse_entry(name) for name in archive.namelist() if name != "manifest.json"}


@for_each_release
def test_a_released_backup_restores_completely(directory, tmp_path):
    recorded = (directory / "expected.json").read_text()
    # Release 0.1.0 kept a deleted account's username on its messages.
    expected = json.loads(recorded.replace(json.loads(recorded)["deleted_username"], "a former member"))
    with Installation(tmp_path) as installation:
        installation.master_key_path.parent.mkdir()
        shutil.copy(directory / "test-only.key", installation.master_key_path)
        installation.master_key_path.chmod(0o600)
        installation.run("restore", str(directory / "database.backup"), "--keep-tokens")
        installation.start_all_services(OPENCLAW_DECAY_EVERY_HOURS="0", OPENCLAW_MERGE_EVERY_HOURS="0")
        people = {name: Person(installation.address, token) for name, token in expected["tokens"].items()}
        ann, pending = people["ann"], people["pending"]

        wait_until(lambda: "a former member" in [chunk["name"] for chunk in ann.get("/chunks")["results"]])
        for name, responses in expected["responses"].items():
            for path, results in responses.items():
                assert select_recorded_fields(people[name].get(path)["results"], results) == results, (name, path)
        exported = read_export((directory / "export.zip").read_bytes())
        assert select_recorded_fields(read_export(ann.export()), exported) == exported
        assert ann.recall("When is rent due?")[0].startswith("Rent")
        assert "The neighbour is a crook." not in ann.recall("neighbour")
        body = {"model": "openclaw-memory", "messages": [{"role": "user", "content": "Hello"}]}
        # 503: the user is linked, and no model is set.
        for identity, status in (("bob@example.com", 503), ("eve@example.com", 403)):
            url, headers = f"{installation.address}/v1/chat/completions", {"X-OpenClaw-User": identity}
            assert people["gateway"].http.post(url, json=body, headers=headers).status_code == status
        assert "ladder" in str(read_export(people["former"].export()))

        assert wait_until(lambda: pending.list_fact_triples() == [("user", "city", "Oslo")])
        [job] = wait_until(lambda: len(jobs := pending.get("/jobs")["results"]) == 1 and jobs)
        assert (job["state"], job["error"]) == ("failed", "The embedder refused the text.")
        pending.post(f"/jobs/{job['id']}/retry")
        pending.wait_for_jobs()
        assert pending.recall("tent")[0] == "The tent is green."

        # Both facts are pinned, and the allergy still has priority.
        prompt = ann.get_system_prompt("Do I like chess?")
        assert prompt.index("penicillin") < prompt.index("chess")
        erased = {"session": "shed", "role": "user", "content": "The spare key is under the Zorblat pot."}
        report = ann.upload("/imports", "old.jsonl", json.dumps(erased | {"at": "2025-01-01T00:00:00Z"}))
        assert report["skipped_by_reason"]["forgotten"] == 1


@for_each_release
def test_a_released_export_imports_completely(directory, ann):
    def describe_memory(get_results):
        facts = [fact for fact in get_results("/facts") if fact["subject"] in ("user", "Milo")]
        return (
            {
                (fact["text"], fact["pinned"], tuple(v["object"] for v in get_results(f"/facts/{fact['id']}/versions")))
                for fact in facts
                if fact["space"] != expected["shared_space"]
            },
            sorted((c["text"], c["pinned"]) for c in get_results("/chunks?archived=true")),
            [attachment["name"] for attachment in get_results("/attachments")],
        )

    expected = json.loads((directory / "expected.json").read_text())
    recorded = expected["responses"]["ann"]
    assert ann.upload("/imports", "export.zip", (directory / "export.zip").read_bytes())["errors"] == []
    assert describe_memory(lambda path: ann.get(path)["results"]) == describe_memory(recorded.get)
    for session in (candidate for candidate in recorded["/sessions"] if candidate["space"] != expected["shared_space"]):
        messages = recorded[f"/sessions/{session['session']}/messages?space={session['space']}"]
        assert ann.list_message_contents(session["session"]) == [message["content"] for message in messages]


@for_each_release
def test_every_documented_endpoint_command_and_setting_still_exists(directory, ann):
    documented = json.loads((directory / "interfaces.json").read_text())
    paths = SchemaGenerator().get_schema(public=True)["paths"]
    assert set(documented["operations"]) <= {f"{method.upper()} {path}" for path in paths for method in paths[path]}
    assert [path for path in documented["paths"] if ann.http.options(ann.address + path).status_code == 404] == []
    assert set(documented["commands"]) <= get_commands().keys()
    assert set(documented["settings"]) <= {f"OPENCLAW_{name.upper()}" for name in Config.model_fields}
