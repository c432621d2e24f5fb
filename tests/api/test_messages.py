import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from urllib.parse import quote

import pytest

from tests.support.api_client import create_assistant_message, create_shared_space
from tests.support.polling import wait_until

VALID_MESSAGE = {"role": "user", "content": "A good message."}
JSON_HEADERS = {"Content-Type": "application/json"}


def test_messages_are_returned_unchanged_in_time_then_submission_order(ann):
    texts = ["  spaces\r\n", "NUL \x00 here", "🙂👨‍👩‍👧", "שלום مرحبا", "<script>=cmd()", ""]
    ann.send_messages(*texts, at="2024-05-02T10:00:00Z")
    ann.send_and_wait("earlier", at="2024-05-01T10:00:00Z")
    assert ann.list_message_contents() == ["earlier", *texts]


def test_a_time_with_no_offset_is_in_the_users_zone(person):
    mei = person("mei", "Asia/Shanghai")
    mei.send_messages("昨天拔了牙", at="2024-03-10T00:30:00")
    assert mei.get("/sessions/s/messages")["results"][0]["at"] == "2024-03-09T16:30:00Z"


def test_the_role_is_case_insensitive(ann):
    ann.send_messages({"role": "User ", "content": "hello"})
    assert ann.get("/sessions/s/messages")["results"][0]["role"] == "user"


def test_a_repeated_id_is_stored_once_under_concurrent_requests(ann):
    with ThreadPoolExecutor(4) as pool:
        receipts = list(
            pool.map(lambda _: ann.send_messages(VALID_MESSAGE | {"id": "1"}, VALID_MESSAGE | {"id": "1"}), range(4))
        )
    ann.send_and_wait(VALID_MESSAGE | {"id": "1"}, session="another")
    assert sum(receipt["stored"] for receipt in receipts) == 1
    assert ann.get("/me")["counts"]["chunks"] == 2


def test_two_members_can_use_one_id_in_a_shared_session(ann, bob):
    space = create_shared_space(owner=ann, member=bob)
    for member in (ann, bob):
        member.send_messages(VALID_MESSAGE | {"id": "1"}, space=space)
    assert len(ann.list_message_contents(space=space)) == 2


@pytest.mark.parametrize("name", ["a/b", "旅行 计划", "a?b#c%20"])
def test_any_session_name_can_be_read_back(ann, name):
    ann.send_messages(VALID_MESSAGE, session=name)
    assert ann.get(f"/sessions/{quote(name, safe='')}")["session"] == name
    assert ann.list_message_contents(quote(name, safe="")) == [VALID_MESSAGE["content"]]


@pytest.mark.parametrize(
    ("invalid_message", "expected_error"),
    [
        ({"role": "robot", "content": "x"}, "messages[1].role"),
        ({"role": "user"}, "messages[1].content"),
        (VALID_MESSAGE | {"content": 5}, "messages[1].content"),
        (VALID_MESSAGE | {"content": "字" * 350_000}, "1 MB"),
        (VALID_MESSAGE | {"at": "yesterday"}, "ISO 8601"),
        (VALID_MESSAGE | {"at": "0001-01-01T00:00:00+14:00"}, "between the years"),
        (VALID_MESSAGE | {"time": "2024-01-01"}, "messages[1].time"),
        (VALID_MESSAGE | {"content": "\ud800"}, "not valid JSON"),
    ],
)
def test_one_invalid_message_rejects_the_whole_batch(ann, invalid_message, expected_error):
    response = ann.http.post(
        "/messages",
        content=json.dumps({"session": "s", "messages": [VALID_MESSAGE, invalid_message]}),
        headers=JSON_HEADERS,
    )
    assert response.status_code == 400 and expected_error in response.json()["detail"]
    assert ann.get("/sessions")["results"] == []


@pytest.mark.parametrize("path", ["/messages", "/chat"])
@pytest.mark.parametrize(
    ("body", "expected_status", "expected_error"),
    [
        (b"{", 400, "not valid JSON"),
        (b"\xff\xfe{}", 400, "UTF-8"),
        (b"[]", 400, "JSON object"),
        (b"", 400, "session"),
        (b"[" * 100_000, 400, "nesting"),
        (b" " * (20 * 2**20 + 1), 413, "20 MB"),
    ],
    ids=["cut", "encoding", "array", "empty", "deep", "large"],
)
def test_an_invalid_body_is_rejected_with_its_cause(ann, path, body, expected_status, expected_error):
    for content in (body, iter([body])):
        response = ann.http.post(path, content=content, headers=JSON_HEADERS)
        assert response.status_code == expected_status and expected_error in response.json()["detail"]


@pytest.mark.parametrize(
    ("method", "path", "body", "expected_status"),
    [
        ("POST", "/messages", {"session": "s", "messages": [VALID_MESSAGE] * 1001}, 400),
        ("POST", "/messages", {"session": "a\nb", "messages": [VALID_MESSAGE]}, 400),
        ("POST", "/recall", {"query": " "}, 400),
        ("POST", "/recall", {"query": "a", "limit": 201}, 400),
        ("POST", "/recall", {"query": "a", "kinds": ["song"]}, 400),
        ("GET", "/facts?cursor=WzEsMl0=", None, 400),
        ("GET", "/chunks?cursor=%00", None, 400),
        ("GET", "/chunks?space=mine", None, 400),
        ("GET", "/facts/1", None, 404),
        ("GET", "/sessions/%00%ff", None, 404),
        ("PUT", "/me", {}, 405),
    ],
)
def test_other_invalid_requests_return_a_problem_document(ann, method, path, body, expected_status):
    response = ann.http.request(method, path, json=body)
    assert response.status_code == response.json()["status"] == expected_status


def test_lists_are_paged_without_gaps_or_repeats(ann):
    ann.send_and_wait(*[f"Parcel {n} has arrived." for n in range(7)])
    for path in ("/sessions/s/messages?limit=3", "/chunks?limit=3"):
        ids = []
        while path:
            page = ann.get(path)
            ids, path = ids + [item["id"] for item in page["results"]], page["next"]
        assert len(ids) == len(set(ids)) == 7


def test_system_tool_and_filler_messages_are_stored_but_not_indexed(ann):
    non_user_messages = [{"role": role, "content": "I live in Rome."} for role in ("system", "tool")]
    ann.send_and_wait(*non_user_messages, "ok", create_assistant_message("好的"), "我对花生过敏")
    assert len(ann.list_message_contents()) == 5
    assert [chunk["text"] for chunk in ann.get("/chunks")["results"]] == ["我对花生过敏"]
    assert "Rome" not in str(ann.get_context("hello", session="s"))


def test_an_expired_message_is_immediately_hidden_from_every_endpoint(ann):
    ann.send_and_wait("I live in Leeds.", expires_at=(datetime.now(UTC) + timedelta(seconds=2)).isoformat())
    assert ann.recall("Leeds") and ann.list_facts()
    wait_until(lambda: ann.http.get("/sessions/s/messages").status_code == 404)
    assert ann.recall("Leeds", kinds=["fact", "chunk"]) == ann.list_facts() == ann.get("/chunks")["results"] == []
    assert "Leeds" not in str(ann.get_context("Where do I live?", session="s"))
