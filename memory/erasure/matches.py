"""Converts a plan to a list of matches that the user can review and exclude from erasure."""

from collections import defaultdict
from datetime import datetime
from typing import Literal
from uuid import UUID

from django.db.models import Q
from pydantic import BaseModel, Field

from accounts.keys import SpaceKeys
from memory.erasure.plan import Plan
from memory.facts import claims, versions
from memory.messages import edits, message_loader
from memory.models import Chunk, Message, Role, Session, Statement
from memory.text import secrets, tokens

_MAX_PREVIEW_TOKENS = 300
_QUARANTINED_PLACEHOLDER = "[quarantined]"


class Match(BaseModel):
    id: UUID = Field(description="Name it in `keep` to spare it.")
    kind: Literal["fact", "message", "summary"]
    text: str = Field(description="The words that would go.")
    space: UUID
    session: str | None = None
    role: Role | None = None
    at: datetime | None = None
    chunks: list[UUID] = Field([], description="A message's chunks. Keeping one keeps the message.")


def _find_statements_to_erase(keys: SpaceKeys, plan: Plan) -> list[Statement]:
    """Returns the statements that `plan` erases: those that it selects, and those whose quote it removes."""
    rows = Statement.objects.filter(space_id=keys.space_id)
    selected_filter = Q(fact_id__in=plan.facts) | Q(id__in=plan.statements)
    derived_statements = [
        statement
        for statement in rows.filter(~selected_filter, message_id__in=plan.get_affected_message_ids())
        if not {statement.id, statement.fact_id} & plan.spared
    ]
    redacted_messages = message_loader.load_messages(
        keys,
        [
            statement.message_id
            for statement in derived_statements
            if statement.message_id and statement.message_id not in plan.messages
        ],
        verbatim=True,
    )
    remaining_content = {
        message.id: edits.MessageEdit(message, plan.get_removed_spans(message)).new_content
        for message in redacted_messages
    }
    return [
        *rows.filter(selected_filter),
        *(
            statement
            for statement in derived_statements
            if not claims.contains_quote(
                remaining_content.get(statement.message_id or statement.id, ""),
                versions.decrypt_claim(keys, statement).quote,
            )
        ),
    ]


def list_plan_matches(keys: SpaceKeys, plan: Plan, *, limit: int, user_id: int) -> tuple[list[Match], int]:
    """Returns the first `limit` matches, facts first, and the total count.

    Quarantined text is shown only if `user_id` is its author.
    """
    claims_by_fact, quarantined_ids = defaultdict(list), set[UUID]()
    for row in sorted(_find_statements_to_erase(keys, plan), key=lambda row: (row.created_at, row.id)):
        claims_by_fact[row.fact_id or row.id].append(versions.decrypt_claim(keys, row))
        if row.quarantined_by and row.author_id != user_id:
            quarantined_ids.add(row.fact_id or row.id)
    matches = [
        Match(
            id=fact_id,
            kind="fact",
            text=" ".join(dict.fromkeys(c.text for c in claims)),
            space=plan.space,
            at=claims[0].at,
        )
        for fact_id, claims in (
            (row, sorted(claims, key=lambda c: c.at, reverse=True)) for row, claims in claims_by_fact.items()
        )
    ]
    in_space = Q(space_id=keys.space_id)
    ordered_message_ids = (
        Message.objects.filter(in_space, id__in=plan.get_affected_message_ids())
        .order_by("-role", "-at")
        .values_list("id", flat=True)
    )
    messages = message_loader.load_messages(keys, ordered_message_ids[:limit], verbatim=True)
    session_ids = {message.session_id for message in messages}
    sessions = {row.id: row for row in Session.objects.filter(in_space, id__in=session_ids | plan.headings)}
    secrets_by_session, chunk_ids_by_message = message_loader.load_held_secrets(keys, session_ids), defaultdict(list)
    for chunk_id, message_id in Chunk.objects.filter(in_space, message_id__in=[m.id for m in messages]).values_list(
        "id", "message_id"
    ):
        chunk_ids_by_message[message_id].append(chunk_id)
    for m in messages:
        removed_text = " … ".join(m.content[start:end].strip(" \n,，") for start, end in plan.get_removed_spans(m))
        matches.append(
            Match(
                id=m.id,
                kind="message",
                text=tokens.truncate_middle(
                    secrets.redact_values(removed_text, secrets_by_session.get(m.session_id, [])), _MAX_PREVIEW_TOKENS
                ),
                space=plan.space,
                session=sessions[m.session_id].decrypt_field(keys, "name"),
                role=m.role,
                at=m.at,
                chunks=chunk_ids_by_message[m.id],
            )
        )
    for session in (sessions[row] for row in sorted(plan.headings) if row in sessions):
        title = session.decrypt_field(keys, "title") if session.title else ""
        matches.append(
            Match(
                id=session.id, kind="summary", text=title, space=plan.space, session=session.decrypt_field(keys, "name")
            )
        )
    quarantined_messages = Message.objects.filter(
        in_space, id__in=[m.id for m in messages], quarantined_by__isnull=False
    )
    quarantined_ids |= set(
        quarantined_messages.exclude(author_id=user_id, quarantined_as_echo=False).values_list("id", flat=True)
    )
    for match in (match for match in matches if match.id in quarantined_ids):
        match.text = _QUARANTINED_PLACEHOLDER
    return matches[:limit], len(claims_by_fact) + len(plan.get_affected_message_ids()) + len(plan.headings)


def resolve_retained_ids(keys: SpaceKeys, plan: Plan, keep: set[UUID]) -> tuple[set[UUID], set[UUID]]:
    """Returns the ids in `keep` that belong to `plan`, and all ids that must be retained as a result."""
    erased_statements = _find_statements_to_erase(keys, plan)
    chunks = Chunk.objects.filter(
        Q(id__in=keep) | Q(merged_into__in=keep), space_id=keys.space_id, message_id__in=plan.get_affected_message_ids()
    )
    message_id_by_chunk = dict(chunks.values_list("id", "message_id"))
    known_ids = keep & {
        *plan.get_affected_message_ids(),
        *plan.headings,
        *message_id_by_chunk,
        *(row.fact_id or row.id for row in erased_statements),
    }
    return known_ids, {
        *known_ids,
        *message_id_by_chunk.values(),
        *(row.id for row in erased_statements if row.fact_id in keep),
    }
