"""Derives, from what release 0.1.0 stored: former memberships, the health trait, and jobs that remove names."""

import json
from typing import Any
from uuid import UUID

from django.db import migrations

from accounts import keys

FACT_IN_EVERY_PROMPT, HEALTH = 2, 16384
HEALTH_PREDICATES = {"allergy", "avoids", "condition", "diet", "medication"}
CONTRIBUTORS = """
    SELECT author_id FROM memory_message WHERE space_id = %(space)s
    UNION SELECT author_id FROM memory_statement WHERE space_id = %(space)s
    UNION SELECT author_id FROM memory_file WHERE space_id = %(space)s
"""


def mark_health_facts(cursor: Any, space_id: UUID) -> None:
    """A fact that is in every prompt and not pinned is a health fact. Of a pinned one, only the predicate tells."""
    cursor.execute(
        "SELECT v.id, v.pinned, v.wording, s.wrapped_key FROM memory_version v"
        " JOIN memory_entry e ON e.space_id = v.space_id AND e.id = v.id JOIN accounts_space s ON s.id = v.space_id"
        " WHERE v.space_id = %s AND e.traits & %s > 0",
        [space_id, FACT_IN_EVERY_PROMPT],
    )
    health_ids = []
    for row, pinned, wording, wrapped_key in cursor.fetchall():
        text = keys.unwrap_keys(space_id, wrapped_key).decrypt(wording, column="memory_version.wording", row=row)
        if not pinned or json.loads(text)["predicate"] in HEALTH_PREDICATES:
            health_ids.append(row)
    cursor.execute(
        "UPDATE memory_entry SET traits = traits | %s WHERE space_id = %s AND id = ANY(%s::uuid[])",
        [HEALTH, space_id, health_ids],
    )


def derive_columns(apps: Any, schema_editor: Any) -> None:
    with schema_editor.connection.cursor() as cursor:
        cursor.execute("SELECT DISTINCT space_id FROM accounts_membership")
        for (space_id,) in cursor.fetchall():
            # Row-level security binds the tables' owner too.
            cursor.execute("SELECT set_config('openclaw.space', %s, true)", [str(space_id)])
            mark_health_facts(cursor, space_id)
            cursor.execute(
                "INSERT INTO accounts_formermembership (id, user_id, space_id) SELECT gen_random_uuid(), u.id, %(space)s"
                f" FROM accounts_user u WHERE u.id IN ({CONTRIBUTORS})"
                " AND u.id NOT IN (SELECT user_id FROM accounts_membership WHERE space_id = %(space)s)",
                {"space": space_id},
            )
            cursor.execute(
                "INSERT INTO memory_job (id, space_id, user_id, kind, queue, targets, load, state, attempts, failures,"
                " due_at, created_at) SELECT gen_random_uuid(), %(space)s, author_id, 'anonymise', 'bulk', '{}', 1,"
                f" 'waiting', 0, 0, now(), now() FROM ({CONTRIBUTORS}) authors"
                " WHERE author_id NOT IN (SELECT id FROM accounts_user)",
                {"space": space_id},
            )


class Migration(migrations.Migration):
    dependencies = [("memory", "0002_echoes_and_causes")]

    operations = [migrations.RunPython(derive_columns)]
