"""Sample data with which every route can be called."""

import re
from uuid import uuid4

from memory.models import Job


def create_sample_items(ann, space):
    """Creates one resource of each type for `ann` in `space`, and returns their ids by URL parameter name."""
    secret_id = ann.send_and_wait("I live in Zorblat. My password is hunter2.", space=space)["held_secrets"][0]["id"]
    attachment, import_report = (
        ann.upload("/attachments", "a.txt", b"Zorblat", space=space),
        ann.upload("/imports", "a.md", b"- A note", space=space),
    )
    job = Job.objects.create(
        space_id=space, user_id=ann.actor.user_id, kind="index", queue="index", targets=[], load=1, state="failed"
    )
    is_shared = space != str(ann.actor.private_space_id)
    return {
        "space_id": space,
        "fact_id": ann.list_facts(space=space)[0]["id"],
        "chunk_id": ann.get("/chunks", space=space)["results"][0]["id"],
        "secret_id": secret_id,
        "token_id": ann.get("/tokens")["results"][0]["id"],
        "job_id": job.id,
        "preview_id": ann.post("/forget", query="Zorblat")["id"],
        "invitation_id": ann.post(f"/spaces/{space}/invitations")["id"] if is_shared else uuid4(),
        "username": ann.name,
        "session": "s",
        "version": 1,
        "attachment_id": attachment["id"],
        "import_id": import_report["id"],
        "gateway_id": uuid4(),
    }


def format_route(route, ids):
    ids = ids | {"item_id": ids["fact_id" if "facts" in route else "chunk_id"]}
    return re.sub(r"<\w+:(\w+)>", lambda match: str(ids[match[1]]), route)
