import json
from datetime import timedelta
from uuid import uuid4

import httpx
from django.apps import apps
from django.contrib.auth.tokens import default_token_generator
from django.utils.timezone import now

from accounts import scope, tokens, users
from accounts.fields import SealedField
from accounts.models import SpaceRow, User
from accounts.scope import Actor
from memory.jobs import job_queue
from memory.models import Job, Run
from tests.support.polling import wait_until
from workers import runner


class Person:
    """An HTTP client for the REST API, authenticated as one user."""

    def __init__(self, address, token, actor=None):
        self.address, self.token, self.actor = address, token, actor
        self.http = httpx.Client(base_url=f"{address}/api/v1", headers={"Authorization": f"Bearer {token}"}, timeout=60)

    @classmethod
    def create_with_user(cls, address, name, timezone, **columns):
        user = users.create_user(username=f"{name}-{uuid4().hex[:8]}", timezone=timezone)
        User.objects.filter(pk=user.pk).update(**columns)
        actor = Actor.from_user(user)
        return cls(address, tokens.create_token(actor, name="tests").token, actor)

    @property
    def name(self):
        return self.actor.username

    def create_token_client(self, **limits):
        return Person(self.address, self.post("/tokens", **limits)["token"], self.actor)

    def get_status_code(self, method, path, **body):
        return self.http.request(method, path, json=body).status_code

    def create_browser_client(self):
        """Returns an HTTP client with this user's session and CSRF cookies, for the HTML pages."""
        client = httpx.Client(base_url=self.address, timeout=60)
        user = User.objects.get(pk=self.actor.user_id)
        link = f"/sign-in/{user.pk}.{default_token_generator.make_token(user)}"
        client.get(link)
        client.post(link, headers={"X-CSRFToken": client.cookies["csrftoken"]})
        client.headers["X-CSRFToken"] = client.cookies["csrftoken"]
        return client

    def send_request(self, method, path, body=None, **params):
        response = self.http.request(method, path, json=body, params=params or None)
        assert response.is_success, response.text
        return response.json() if response.content else None

    def get(self, path, **params):
        return self.send_request("GET", path, **params)

    def post(self, path, **body):
        return self.send_request("POST", path, body)

    def patch(self, path, **body):
        return self.send_request("PATCH", path, body)

    def delete(self, path, **params):
        return self.send_request("DELETE", path, **params)

    def send_messages(self, *messages, session="s", at=None, **options):
        """Posts `messages`. Each is a message dict, or a string to use as the content of a user message."""
        defaults = {"at": at} if at else {}
        batch = [
            defaults | (message if isinstance(message, dict) else {"role": "user", "content": message})
            for message in messages
        ]
        return self.post("/messages", session=session, messages=batch, **options)

    def send_and_wait(self, *messages, **options):
        receipt = self.send_messages(*messages, **options)
        self.wait_for_jobs()
        return receipt

    def wait_for_jobs(self, timeout=60):
        wait_until(lambda: self.get("/me")["pending_jobs"] == 0, timeout)
        assert self.get("/jobs")["results"] == []

    def recall(self, query, **options):
        return [hit["text"] for hit in self.post("/recall", query=query, **{"kinds": ["chunk"]} | options)["results"]]

    def get_context(self, message, session="new", **options):
        return self.post("/context", session=session, message=message, **options)

    def get_system_prompt(self, message, **options):
        """Returns the content of the system message that `/context` builds for `message`."""
        return self.get_context(message, **options)["messages"][0]["content"]

    def list_facts(self, **params):
        return self.get("/facts", **params)["results"]

    def list_fact_triples(self, **params):
        return sorted((fact["subject"], fact["predicate"], fact["object"]) for fact in self.list_facts(**params))

    def list_message_contents(self, session="s", **params):
        return [m["content"] for m in self.get(f"/sessions/{session}/messages", **params)["results"]]

    def forget(self, query=None, keep=(), **selection):
        preview = self.post("/forget", **selection | ({"query": query} if query else {}))
        return self.post(f"/forget/{preview['id']}/confirm", keep=list(keep))

    def chat(self, message, session="s", **options):
        return self.post("/chat", session=session, message=message, **options)["reply"]

    def upload(self, path, name, data, **form):
        """Upload a file, and return its report once all its jobs are done."""
        response = self.http.post(path, files={"file": (name, data)}, data=form)
        assert response.status_code == 202, response.text
        self.wait_for_jobs()
        return self.get(f"{path}/{response.json()['id']}")

    def export(self):
        return self.http.get("/export").raise_for_status().content

    def get_counts(self):
        return self.get("/me")["counts"]

    def stream_chat_events(self, **body):
        headers = {"Accept": "text/event-stream"}
        text = self.http.post("/chat", json=body | {"stream": True}, headers=headers).text
        blocks = [block.split("\n") for block in text.strip().split("\n\n")]
        return [(name.removeprefix("event: "), json.loads(data.removeprefix("data: "))) for name, data in blocks]


def create_assistant_message(content, **fields):
    return {"role": "assistant", "content": content, **fields}


def create_shared_space(**members):
    """Creates a shared space and returns its id. `members` maps each role to a `Person`, and must include `owner`."""
    owner = members.pop("owner")
    space = owner.post("/spaces", name="Our home")["id"]
    for role, member in members.items():
        member.post("/invitations/accept", code=owner.post(f"/spaces/{space}/invitations", role=role)["code"])
    return space


def run_maintenance(person, kind, days_ahead=0, space=None):
    """Runs the maintenance job `kind` and returns the number of changed items.

    It covers only `space` (default: the private space of `person`), because other tests share this installation.
    """
    run = Run.objects.create(kind=kind, as_of=now() + timedelta(days_ahead))
    job_queue.enqueue_job(
        space or person.actor.private_space_id,
        user_id=None,
        kind=Job.Kind(kind),
        queue=Job.Queue.BULK,
        targets=[],
        run_id=run.pk,
    )
    assert runner.run_jobs_to_completion(Job.objects.filter(run=run)) == 0
    return Run.objects.get(pk=run.pk).changed


def dump_decrypted_values(person):
    """Returns the plaintext of every encrypted column in the spaces of `person`, joined by newlines."""
    with scope.user_scope(person.actor) as spaces:
        return "\n".join(
            spaces.keys[row.space_id]
            .decrypt_bytes(getattr(row, field.name), column=f"{model._meta.db_table}.{field.name}", row=row.id)
            .decode(errors="replace")
            for model in apps.get_models()
            if issubclass(model, SpaceRow)
            for row in model.objects.filter(space_id__in=spaces.get_readable_ids())
            for field in model._meta.concrete_fields
            if isinstance(field, SealedField) and getattr(row, field.name)
        )
