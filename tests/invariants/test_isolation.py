"""Postgres row-level security isolates spaces, regardless of the application's queries."""

from uuid import uuid4

import pytest
from django.apps import apps
from django.db import IntegrityError, ProgrammingError, models

from accounts import scope, sql
from accounts.fields import DigestField, SealedField
from memory.models import Chunk, ErasureTrace, JobError, Message, QuarantinedSentence
from tests.support.api_client import create_shared_space

# Content-free tables that are read before there is a scope, or across scopes.
CONTROL_TABLES = {"accounts_user", "accounts_membership", "accounts_token", "accounts_masterkey", "memory_job"}
CONTROL_TABLES |= {"memory_usage", "memory_embedderinuse", "memory_run", "accounts_auditevent"}
CONTROL_TABLES |= {"accounts_installation", "accounts_invitation", "accounts_grant", "memory_flag"}
CONTROL_TABLES |= {"accounts_gateway", "accounts_gatewaylink", "accounts_formermembership", "accounts_tokenidentity"}
FRAMEWORK_TABLE_PREFIXES = ("auth_", "django_", "accounts_user_")
# Columns that hold operator- or program-defined text, never user content.
PLAINTEXT_COLUMNS = {"User.username", "User.password", "User.timezone", "Entry.embedder", "EmbedderInUse.name"}
PLAINTEXT_COLUMNS |= {"AuditEvent.counts", "Gateway.name", "Import.skip_counts"}
PROJECT_MODELS = [model for model in apps.get_models() if model._meta.app_label in ("accounts", "memory")]


def list_content_tables():
    names = [name for (name,) in sql.execute_query("SELECT tablename::text FROM pg_tables WHERE schemaname = 'public'")]
    return [name for name in names if name not in CONTROL_TABLES and not name.startswith(FRAMEWORK_TABLE_PREFIXES)]


def count_rows(table):
    return sql.execute_query(f"SELECT count(*) FROM {table}")[0][0]


@pytest.fixture
def filled(ann, model):
    """Ann, with a row in every content table."""
    ann.send_and_wait("I live in Leeds. My password is hunter2.")
    ann.send_and_wait("I collect stamps.", session="gone")
    ann.post(f"/forget/{ann.post('/forget', session='gone')['id']}/confirm")
    ann.upload("/attachments", "a.txt", b"A file.")
    ann.upload("/imports", "a.md", b"- A note.")
    ann.post("/shares", kind="fact", id=ann.list_facts()[0]["id"], space=create_shared_space(owner=ann))
    with scope.user_scope(ann.actor):
        JobError.objects.create(space_id=ann.actor.private_space_id, text=b"")
        ErasureTrace.objects.create(space_id=ann.actor.private_space_id, trace=b"")
        QuarantinedSentence.objects.create(space_id=ann.actor.private_space_id, item_id=uuid4(), word_count=1)
        assert all(count_rows(table) for table in list_content_tables())
    return ann


def test_every_content_table_has_forced_policies():
    for table in list_content_tables():
        assert sql.execute_query(
            "SELECT relrowsecurity, relforcerowsecurity, (SELECT count(*) FROM pg_policy WHERE polrelid = c.oid)"
            " FROM pg_class c WHERE relname = %s",
            [table],
        ) == [(True, True, 4)], table


def test_every_content_index_starts_with_space_id():
    for table in set(list_content_tables()) - {"accounts_space"}:
        for (definition,) in sql.execute_query("SELECT indexdef FROM pg_indexes WHERE tablename = %s", [table]):
            assert "(space_id" in definition


def test_every_free_text_column_is_encrypted_or_hashed():
    for model in PROJECT_MODELS:
        for field in model._meta.concrete_fields:
            if isinstance(field, models.CharField | models.TextField | models.JSONField | models.BinaryField):
                column_name = f"{model.__name__}.{field.name}"
                assert (
                    isinstance(field, SealedField | DigestField) or field.choices or column_name in PLAINTEXT_COLUMNS
                ), column_name


def test_the_application_role_cannot_bypass_row_level_security():
    assert sql.execute_query("SELECT rolsuper, rolbypassrls FROM pg_roles WHERE rolname = current_user") == [
        (False, False)
    ]
    for statement in ("ALTER TABLE memory_chunk DISABLE ROW LEVEL SECURITY", "TRUNCATE memory_entry"):
        with pytest.raises(ProgrammingError):
            sql.execute_query(statement)


def test_raw_sql_without_a_scope_returns_no_rows(filled):
    assert {count_rows(table) for table in list_content_tables()} == {0}


def test_raw_sql_in_another_scope_returns_none_of_the_users_rows(filled, bob):
    for other_scope in (scope.user_scope(bob.actor), scope.space_scope(bob.actor.private_space_id)):
        with other_scope:
            for table in list_content_tables():
                column = "id" if table == "accounts_space" else "space_id"
                assert (
                    sql.execute_query(f"SELECT FROM {table} WHERE {column} = %s", [filled.actor.private_space_id]) == []
                )


def test_changing_rows_requires_write_permission(person, ann, bob):
    space = create_shared_space(owner=ann, reader=bob)
    ann.send_and_wait("The boiler is serviced in March.", space=space)
    assert bob.recall("boiler") == ["The boiler is serviced in March."]
    for outsider in (bob, person("eve")):
        with scope.user_scope(outsider.actor):
            assert Message.objects.filter(space_id=space).update(tokens=0) == 0
            assert Message.objects.filter(space_id=space).delete()[0] == 0
        with pytest.raises(ProgrammingError, match="row-level security"), scope.user_scope(outsider.actor):
            JobError.objects.create(space_id=space, text=b"")


def test_a_foreign_key_cannot_reference_another_space(filled, bob):
    with scope.user_scope(filled.actor):
        message = Message.objects.all()[0]
    with pytest.raises(IntegrityError), scope.user_scope(bob.actor):
        Chunk.objects.create(
            space_id=bob.actor.private_space_id,
            id=uuid4(),
            message_id=message.id,
            author_id=bob.actor.user_id,
            part=0,
            text=b"",
            at=message.at,
        )


def test_scopes_do_not_nest(ann, bob):
    with scope.user_scope(ann.actor), pytest.raises(RuntimeError), scope.user_scope(bob.actor):
        pass


def test_users_with_the_same_session_and_message_ids_share_nothing(ann, bob):
    ann.send_and_wait({"role": "user", "content": "I live in Leeds.", "id": "1"})
    assert bob.recall("Leeds") == []
    bob.send_and_wait({"role": "user", "content": "I live in Oslo.", "id": "1"})
    assert bob.recall("Leeds") == bob.list_message_contents() == ["I live in Oslo."]
    assert "Leeds" not in str(bob.get_context("Do I live near the coast?", session="s"))
    assert bob.get("/me")["counts"] == {"facts": 1, "chunks": 1, "archived_chunks": 0}


def test_another_users_resources_return_404(filled, bob):
    fact, chunk, token = (filled.get(path)["results"][-1]["id"] for path in ("/facts", "/chunks", "/tokens"))
    space = str(filled.actor.private_space_id)
    requests = [
        (verb, item_path, {})
        for verb in ("GET", "PATCH", "DELETE")
        for item_path in (f"/facts/{fact}", f"/chunks/{chunk}")
    ]
    requests += [
        (verb, f"/sessions/s{query_string}", {})
        for verb in ("GET", "DELETE")
        for query_string in ("", f"?space={space}")
    ]
    requests += [("GET", f"/{path}?space={space}", {}) for path in ("facts", "chunks", "sessions/s/messages")]
    requests += [("GET", f"/facts/{fact}/versions", {}), ("POST", f"/facts/{fact}/restore", {})]
    requests += [("DELETE", f"/tokens/{token}", {}), ("POST", "/recall", {"query": "Leeds", "space": space})]
    requests += [("POST", path, {"session": "s", "message": "hi", "space": space}) for path in ("/chat", "/context")]
    for method, path, body in requests:
        assert bob.http.request(method, path, json=body).status_code == 404, (method, path)


def test_a_chat_in_a_shared_space_uses_no_private_memory(ann, bob):
    space = create_shared_space(owner=ann, member=bob)
    ann.send_and_wait("I am planning a surprise party for Bob at the boathouse.")
    assert "boathouse" in ann.get_system_prompt("Where is the surprise party I planned?")
    assert "boathouse" not in ann.get_system_prompt("Where is the surprise party I planned?", space=space)
    assert bob.recall("surprise party") == []
