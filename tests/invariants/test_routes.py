"""Every route rejects unauthorised users, and no page's query count grows with the number of memories."""

import re
import threading

import psycopg
import pytest
from django.urls import get_resolver

from accounts import scope
from memory.chunks.export import ChunkRecord
from memory.models import Job
from memory.transfer import record_import
from memory.transfer.records import Conversation, MessageRecord
from tests.support.api_client import create_shared_space, dump_decrypted_values
from tests.support.routes import create_sample_items, format_route

METHODS = ("GET", "POST", "PATCH", "DELETE")


def iterate_routes(patterns=None, prefix="/"):
    for entry in get_resolver().url_patterns if patterns is None else patterns:
        if hasattr(entry, "url_patterns"):
            yield from iterate_routes(entry.url_patterns, prefix + str(entry.pattern))
        elif not str(entry.pattern).startswith(("^", "(")):
            yield prefix + str(entry.pattern)


@pytest.mark.parametrize("shared", [False, True])
def test_no_role_is_authorised_with_another_users_ids(shared, person, ann, moderator, administrator):
    member, reader = person("bob"), person("cat")
    shared_space = create_shared_space(owner=ann, member=member, reader=reader)
    ids = create_sample_items(ann, shared_space if shared else str(ann.actor.private_space_id))
    form = {
        "name": "x",
        "role": "owner",
        "calls": 1,
        "reason": "x",
        "object": "x",
        "text": "x",
        "space": create_shared_space(owner=ann, member=member) if shared else ids["space_id"],
    }
    initial_state = (
        sorted(dump_decrypted_values(ann).splitlines()),
        ann.get("/spaces"),
        ann.get("/tokens"),
        ann.get("/jobs"),
    )
    # Gateways belong to administrators, and the rest take no id of Ann's.
    tested_routes = [
        route
        for route in iterate_routes()
        if "<" in route and not re.search("<str:code>|^/admin/|^/v1/|gateway", route)
    ]
    assert len(tested_routes) > 30
    for requester in (person("eve"), moderator, administrator, member, reader):
        has_membership, browser = shared and requester in (member, reader), requester.create_browser_client()
        for route, method in ((route, method) for route in tested_routes for method in METHODS):
            path = format_route(route, ids) + f"?space={ids['space_id']}" * ("session" in route)
            if route.startswith("/api/"):
                body = (
                    {"name": "x"} if route.endswith("<uuid:space_id>") else {"calls": 1} if "extract" in route else {}
                )
                response = requester.http.request(method, requester.address + path, json=body)
            else:
                response = browser.request(method, path, data=form)
            # A member may read, report, and erase their own part of a session.
            is_allowed = (
                method == "GET"
                or "report" in route
                or (requester is member and method == "DELETE" and "session" in route)
            )
            if not (has_membership and is_allowed):
                assert response.status_code in ((403, 404, 405) if has_membership else (404, 405)), (
                    requester.name,
                    method,
                    route,
                )
            assert has_membership or "Zorblat" not in response.text
    assert (
        sorted(dump_decrypted_values(ann).splitlines()),
        ann.get("/spaces"),
        ann.get("/tokens"),
        ann.get("/jobs"),
    ) == initial_state


def test_each_admin_page_is_for_one_role(ann, moderator, administrator):
    authorised_user_by_path = {"memory/flag/": moderator}
    authorised_user_by_path |= dict.fromkeys(
        ["accounts/user/", "accounts/user/add/", "accounts/membership/", "memory/job/"], administrator
    )
    authorised_user_by_path |= dict.fromkeys(
        ["model/", "usage/", "gateways/", f"accounts/user/{ann.actor.user_id}/change/"], administrator
    )
    for requester in (ann, moderator, administrator):
        client = requester.create_browser_client()
        for path, authorised_user in authorised_user_by_path.items():
            assert client.get(f"/admin/{path}", follow_redirects=True).status_code == (
                200 if requester is authorised_user else 403
            ), path


def test_every_page_makes_as_many_queries_at_2_000_memories_as_at_10(person, monkeypatch):
    executed_queries, execute = [], psycopg.Cursor.execute

    def record_and_execute(cursor, query, *args, **kwargs):
        # Queries on `accounts_installation` are excluded: the model URL is reloaded every few seconds.
        if threading.current_thread().name.startswith("request") and "accounts_installation" not in str(query):
            executed_queries.append(query)
        return execute(cursor, query, *args, **kwargs)

    def count_queries_by_route(size):
        ann = person(is_staff=True, is_superuser=True, is_moderator=True)
        records = [
            MessageRecord(
                id=str(n),
                role="user",
                content=(text := f"Parcel {n}"),
                chunks=[ChunkRecord(text=text, archived=n % 2)],
                statements=[],
                at="2020-01-01",
            )
            for n in range(size)
        ]
        with scope.user_scope(ann.actor) as spaces:
            conversations = [Conversation(session=f"c{n}", messages=records[n : n + 100]) for n in range(0, size, 100)]
            record_import.store_records(ann.actor, spaces.get_writable_keys(), conversations)
            Job.objects.filter(user_id=ann.actor.user_id).delete()
        for n in range(size // 100 + 1):
            ann.post("/facts", subject=f"Person {n}", predicate="likes", object="tea")
        ids, client, counts = create_sample_items(ann, str(ann.actor.private_space_id)), ann.create_browser_client(), {}
        pages = [
            route
            for route in iterate_routes()
            if not re.search(r"^/(api|v1|mcp|metrics|export)|<str:code>|/admin/.*(<|log|json|autoc)", route)
        ]
        for route in [*pages, "/?session=c0"]:
            executed_queries.clear()
            if client.get(format_route(route, ids)).status_code == 200:
                counts[route] = len(executed_queries)
        return counts

    monkeypatch.setattr(psycopg.Cursor, "execute", record_and_execute)
    baseline_counts = count_queries_by_route(10)
    assert (
        len(baseline_counts) > 20 and baseline_counts["/facts"] > 0 and count_queries_by_route(2_000) == baseline_counts
    )
