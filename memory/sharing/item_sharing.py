"""Shares a fact or chunk. The target space receives only its text, without the source conversation."""

from dataclasses import replace
from uuid import UUID

from django.utils.timezone import now
from pydantic import BaseModel

from accounts import scope
from accounts.error_codes import ErrorCode
from accounts.errors import Invalid
from accounts.keys import SpaceKeys
from accounts.scope import Actor, Spaces
from memory.chunks import queries
from memory.editing import facts as fact_editing
from memory.erasure import share_links
from memory.facts import queries as facts_queries
from memory.ingestion.pipeline import JobPolicy, ingest_messages
from memory.messages.store import InsertOptions, NewMessage
from memory.models import Chunk, Role, Version
from memory.retrieval.ranking import MemoryKind

# The session that holds the copies of chunks.
SHARED_SESSION_NAME = "shared memories"


class Shared(BaseModel):
    kind: MemoryKind
    id: UUID
    space: UUID


def share_item(actor: Actor, *, kind: MemoryKind, item_id: UUID, space: UUID) -> Shared:
    with scope.user_scope(actor) as spaces:
        target = spaces.get_writable_keys(space)
        # Lock both spaces in id order, as erasure does, to avoid a deadlock.
        rows = Version.objects.filter(fact_id=item_id) if kind == "fact" else Chunk.objects.filter(id=item_id)
        for space_id in sorted(
            {space, *rows.filter(space_id__in=spaces.get_readable_ids()).values_list("space_id", flat=True)}
        ):
            scope.lock_space(spaces.keys[space_id])
        (_share_fact if kind == "fact" else _share_chunk)(spaces, item_id, target)
    return Shared(kind=kind, id=item_id, space=space)


def _require_different_space(keys: SpaceKeys, target: SpaceKeys) -> None:
    if keys.space_id == target.space_id:
        raise Invalid(ErrorCode.ALREADY_IN_SPACE)


def _share_fact(spaces: Spaces, fact_id: UUID, target: SpaceKeys) -> None:
    keys, history = facts_queries.lock_fact_for_edit(spaces, fact_id)
    _require_different_space(keys, target)
    if not history[-1].standing:
        raise Invalid(ErrorCode.FACT_NOT_CURRENT)
    claim, author_id = fact_editing.build_claim_from_version(keys, history[-1]), spaces.actor.user_id
    copy = fact_editing.record_manual_statement(
        spaces.actor, target, claim.model_copy(update={"at": now()}), history[-1].expires_at
    )
    share_links.create_share_link(
        keys, author_id=author_id, item_id=fact_id, text=claim.text, target_id=target.space_id, copy_id=copy.id
    )


def _share_chunk(spaces: Spaces, chunk_id: UUID, target: SpaceKeys) -> None:
    keys, _ = queries.lock_editable_chunk(spaces, chunk_id)
    _require_different_space(keys, target)
    chunk, actor = queries.require_chunk(keys, chunk_id), replace(spaces.actor, paused=False)
    if chunk.role == Role.DOCUMENT:
        raise Invalid(ErrorCode.FILE_NOT_SHAREABLE)
    message = NewMessage(
        role=chunk.role, content=chunk.text, id=chunk_id.hex, name=chunk.name, at=chunk.at, expires_at=chunk.expires_at
    )
    options = InsertOptions(is_history=False)
    ingested = ingest_messages(
        actor, target, session=SHARED_SESSION_NAME, messages=[message], policy=JobPolicy.INDEXING, options=options
    )
    for copy in ingested.messages:
        share_links.create_share_link(
            keys, author_id=actor.user_id, item_id=chunk_id, text=chunk.text, target_id=target.space_id, copy_id=copy.id
        )
