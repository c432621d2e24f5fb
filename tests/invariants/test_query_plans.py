from uuid import UUID, uuid4

import psycopg
from django.conf import settings

from accounts import scope, sql, users
from accounts.scope import Actor
from memory.chunks import queries
from memory.ingestion.pipeline import JobPolicy, ingest_messages
from memory.messages.store import NewMessage
from openclaw_site.launcher import postgres


def test_a_large_space_among_many_small_ones_is_read_by_index(ann):
    """Counts the rows that Postgres reads, which a bad plan multiplies by the size of the space."""
    ann.send_and_wait(*[f"Parcel {n} has arrived." for n in range(600)])
    other_actors = [Actor.from_user(users.create_user(username=f"small-{uuid4().hex}")) for _ in range(150)]
    for actor in other_actors:
        with scope.user_scope(actor) as spaces:
            ingest_messages(
                actor,
                spaces.get_writable_keys(),
                session="s",
                messages=[NewMessage(role="user", content="hi")],
                policy=JobPolicy.NONE,
            )
    with psycopg.connect(postgres.build_url(settings.CONFIG, postgres.SUPERUSER_ROLE), autocommit=True) as admin:
        admin.execute("ANALYZE")
    ids = [UUID(chunk["id"]) for chunk in ann.get("/chunks", limit=10)["results"]]
    rows_read_query = (
        "SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class WHERE relname ~ '^(memory_)?(message|chunk)'"
    )
    with scope.user_scope(ann.actor) as spaces:
        sql.execute_query("SET LOCAL plan_cache_mode = force_generic_plan")
        [(before,)] = sql.execute_query(rows_read_query)
        assert len(queries.load_chunks(spaces.get_readable_keys(), ids)) == 10
        assert sql.execute_query(rows_read_query)[0][0] - before <= 40


def test_only_the_primary_key_can_be_chosen_to_find_rows_by_id(ann):
    """The planner assumes a small space, so it could skip-scan a large space through any other index on `id`."""
    competing_indexes = sql.execute_query(
        "SELECT indexrelid::regclass::text FROM pg_index JOIN pg_attribute ON attrelid = indrelid AND attname = 'id'"
        " WHERE indrelid::regclass::text ~ '^memory_' AND attnum = ANY(indkey) AND NOT indisprimary AND indpred IS NULL"
    )
    assert competing_indexes == []
