import os

import psycopg
import pytest
from django.conf import settings
from django.db import connection

from openclaw_site.launcher import postgres
from tests.support.api_client import create_shared_space
from tests.support.model import ErrorResponse, TruncatedResponse
from tests.support.polling import find_free_port, wait_until


def test_a_new_session_recalls_messages_from_an_earlier_session(ann, model):
    ann.post("/chat", session="old", message="Our tortoise Biscuit hibernates in the shed.")
    ann.wait_for_jobs()
    model.scripts["reply"] = "In the shed."
    response = ann.post("/chat", session="new", message="Where does our tortoise hibernate?")
    assert response["reply"] == "In the shed."
    assert response["used"][0]["sources"][0]["session"] == "old"
    assert "Biscuit hibernates in the shed" in model.get_requests("reply")[-1]["messages"][-1]["content"]
    assert ann.list_message_contents("new") == ["Where does our tortoise hibernate?", "In the shed."]


def test_a_stream_emits_used_delta_and_done_events(ann, model):
    model.scripts["reply"] = "你好，\n\nAnn. Welcome."
    events = ann.stream_chat_events(session="s", message="hello")
    assert [name for name, _ in events] == ["used", *["delta"] * 5, "done"]
    assert "".join(data["text"] for _, data in events[1:-1]) == events[-1][1]["reply"] == ann.list_message_contents()[1]


@pytest.mark.parametrize(
    "failure", [ErrorResponse(500), ErrorResponse(401), ErrorResponse(400), TruncatedResponse("Half a rep"), ""]
)
def test_the_message_is_stored_when_the_model_fails(ann, model, failure):
    model.scripts["reply"] = failure
    response = ann.http.post("/chat", json={"session": "s", "message": "My flight is BA117."})
    assert response.status_code == 502 and "chat model" in response.json()["detail"]
    assert ann.stream_chat_events(session="s", message="Hello?")[-1][0] == "error"
    ann.wait_for_jobs()
    assert ann.list_message_contents() == ["My flight is BA117.", "Hello?"]


def test_a_read_only_member_cannot_chat_in_a_shared_space(ann, bob, model):
    body = {"session": "s", "message": "hello", "space": create_shared_space(owner=ann, reader=bob)}
    assert bob.http.post("/chat", json=body).status_code == 403 and model.requests == []


def test_an_unreachable_model_names_its_setting(ann, configure):
    configure(LLM_URL=f"http://127.0.0.1:{find_free_port()}/v1", LLM_MODEL="gone")
    assert "OPENCLAW_LLM_URL" in ann.http.post("/chat", json={"session": "s", "message": "hi"}).json()["detail"]


def test_a_stream_holds_no_database_connection_and_the_message_survives_a_disconnect(ann, model):
    model.scripts["reply"] = "A long reply."
    model.unblocked.clear()
    with ann.http.stream(
        "POST", "/chat", json={"session": "s", "message": "My flight is BA117.", "stream": True}
    ) as response:
        lines = response.iter_lines()
        next(line for line in lines if line == "event: delta")
        connection.close()
        wait_until(lambda: (stats := connection.pool.get_stats())["pool_available"] == stats["pool_size"])
    wait_until(lambda: model.get_requests("facts"))
    model.unblocked.set()
    ann.wait_for_jobs()
    assert ann.list_message_contents() == ["My flight is BA117."]


def test_chat_without_a_model_names_the_setting_and_stores_the_message(ann):
    response = ann.http.post("/chat", json={"session": "s", "message": "I live in Leeds."})
    assert response.status_code == 503 and "OPENCLAW_LLM_URL" in response.json()["detail"]
    ann.wait_for_jobs()
    assert ann.list_fact_triples() == [("user", "city", "Leeds")]


def test_chat_responds_during_a_broker_outage_and_jobs_run_after_recovery(ann, model, broker):
    broker.stop()
    try:
        assert ann.post("/chat", session="s", message="My flight is BA117.")["reply"] == "Noted."
        assert ann.get("/me")["pending_jobs"] > 0
        assert ann.http.get(f"{settings.CONFIG.address}/readyz").status_code == 503
    finally:
        broker.start()
    ann.wait_for_jobs()
    assert ann.recall("flight")[0] == "My flight is BA117."


def test_chat_responds_during_an_embedder_outage_and_jobs_run_after_recovery(ann, model, remote_embedder):
    remote_embedder.is_down = True
    assert ann.post("/chat", session="s", message="下周去办港澳通行证")["reply"] == "Noted."
    assert wait_until(lambda: ann.recall("通行证什么时候办")) == ["下周去办港澳通行证"]
    wait_until(lambda: any("embedder" in (job["error"] or "") for job in ann.get("/jobs")["results"]))
    assert ann.recall("travel permit for Hong Kong") == []
    assert "港澳" in ann.get_system_prompt("通行证要带什么材料")
    remote_embedder.is_down = False
    ann.wait_for_jobs()
    assert ann.recall("travel permit for Hong Kong")[0] == "下周去办港澳通行证"


def test_the_service_recovers_after_the_database_drops_its_connections(ann):
    connection.close()
    with psycopg.connect(postgres.build_url(settings.CONFIG, postgres.SUPERUSER_ROLE)) as admin:
        admin.execute("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'openclaw'")
    statuses = [ann.http.get("/me").status_code for _ in range(4)]
    assert set(statuses) <= {200, 503} and statuses[-1] == 200


def test_openai_credentials_from_the_environment_are_never_sent(ann, model):
    os.environ.update(OPENAI_API_KEY="sk-not-ours", OPENAI_ORG_ID="org-not-ours")
    ann.post("/chat", session="s", message="hello")
    assert model.headers and "not-ours" not in "".join(map(str, model.headers))
