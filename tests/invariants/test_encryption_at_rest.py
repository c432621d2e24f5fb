"""Submits a marker string through every input, and checks that no file, log or broker message contains it."""

import base64
import re
import threading
from contextlib import suppress
from pathlib import Path

import redis

from openclaw_site.config import Config
from openclaw_site.launcher import valkey
from tests.support.api_client import create_assistant_message
from tests.support.app import ChatApp
from tests.support.installation import Installation
from tests.support.model import ErrorResponse, ScriptedModel
from tests.support.polling import wait_until

MARKER, CHINESE_MARKER = "Zqxmarkerword", "麒麟獬豸"


def record_broker_commands(url):
    commands, monitor = [], redis.Redis.from_url(url).monitor().__enter__()

    def record_commands():
        with suppress(redis.RedisError):
            for command in monitor.listen():
                commands.append(command["command"])

    threading.Thread(target=record_commands, daemon=True).start()
    return commands


def test_a_marker_is_in_no_file_log_or_broker_message(tmp_path):
    with Installation(tmp_path) as installation, ScriptedModel() as model:
        model.scripts |= {"reply": f"Indeed, {MARKER}.", "facts": ErrorResponse(400, f"cannot read {MARKER}")}
        process = installation.start_all_services(OPENCLAW_LLM_URL=model.url, OPENCLAW_LLM_MODEL="scripted")
        commands = record_broker_commands(
            valkey.build_url(Config(data_dir=installation.environment["OPENCLAW_DATA_DIR"]))
        )
        ann = installation.add_user("ann")

        turns = [
            {"role": "user", "content": f"I live in {MARKER}. 我对{CHINESE_MARKER}过敏。", "name": MARKER, "id": MARKER}
        ]
        ann.send_messages(
            *turns,
            *[f"We met Dr {MARKER} at {n}:30" for n in range(20)],
            create_assistant_message(MARKER),
            session=MARKER,
        )
        ann.send_messages(*[{"role": "tool", "content": f"{MARKER} " * 60_000}] * 4)
        ann.post("/facts", subject=MARKER, predicate=MARKER, object=CHINESE_MARKER)
        assert ann.send_messages(f"my password is {MARKER}9", session="other")["held_secrets"]
        ann.post("/tokens", name=MARKER)
        ann.post("/reports", kind="fact", id=ann.list_facts()[0]["id"], reason=MARKER)
        ann.post("/spaces", name=MARKER)
        for path, name in (("/imports", f"{MARKER}.md"), ("/attachments", f"{MARKER}.txt")):
            ann.http.post(
                path, files={"file": (name, f"- {MARKER} {CHINESE_MARKER}\n" + "\n" * 3_000_000)}
            ).raise_for_status()
        ChatApp(ann).send_and_wait(MARKER)
        assert ann.export()
        ann.post("/chat", session=MARKER, message=f"{MARKER} {CHINESE_MARKER}?")
        ann.http.post("/chat", content=f"{MARKER} ".encode() * 300_000, headers={"Content-Type": "application/json"})
        model.scripts["reply"] = ErrorResponse(500, MARKER)
        assert ann.http.post("/chat", json={"session": MARKER, "message": MARKER}).status_code == 502
        assert ann.http.get(f"/sessions/{MARKER}x").status_code == 404
        wait_until(lambda: any(MARKER in (job["error"] or "") for job in ann.get("/jobs")["results"]))
        wait_until(lambda: MARKER in str(ann.get(f"/sessions/{MARKER}")["summary"]))
        assert MARKER in ann.recall(MARKER)[0]
        process.terminate()
        process.wait(30)

    bodies = [base64.b64decode(body) for command in commands for body in re.findall(r'"body": "([^"]+)"', command)]
    files = [path for path in Path(tmp_path).rglob("*") if path.is_file()]
    assert bodies and any("pg_wal" in path.parts for path in files)
    contents_by_location = {"broker": " ".join(commands).encode() + b"".join(bodies)} | {
        path: path.read_bytes() for path in files
    }
    for location, content in contents_by_location.items():
        for marker in (MARKER.lower(), CHINESE_MARKER, ann.token.lower()):
            assert marker.encode() not in content.lower(), location
