"""Loads and decrypts the top results of a search."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import product
from typing import Any
from uuid import UUID

from pydantic import BaseModel, Field
from pydantic.json_schema import SkipJsonSchema

from accounts import scope
from accounts.keys import SpaceKeys
from accounts.scope import Actor, Spaces
from memory import timing
from memory.chunks import queries
from memory.facts import queries as facts_queries
from memory.facts.claims import Claim
from memory.messages.sources import Source
from memory.models import Role
from memory.retrieval.ranking import Hit, MemoryKind
from memory.text import terms


class Memory(BaseModel):
    id: UUID
    kind: MemoryKind
    text: str
    name: str | None = None
    role: Role | None = None
    at: datetime
    score: float
    space: UUID
    author: str | None = Field(None, description="Whose account it came from, in a shared space.")
    sources: list[Source]
    outdated: bool = Field(False, description="A chunk that states a fact which has since changed.")
    explanation: dict[str, float] | None = Field(
        None, description="With `explain`: the parts that add up to the score."
    )
    tells_time: SkipJsonSchema[bool] = Field(exclude=True)


def _build_memory(hit: Hit, **stored_fields: Any) -> Memory:
    ranking_fields = {
        "kind": hit.kind,
        "score": hit.score,
        "explanation": hit.score_components or None,
        "tells_time": hit.tells_time,
    }
    return Memory.model_validate(stored_fields | ranking_fields | {"space": hit.space_id})


def _is_claim_repeated(chunk: queries.StoredChunk, claim: Claim) -> bool:
    """An assistant's reply paraphrases a claim, so it is matched by the terms of `claim.object`."""
    if chunk.role == Role.ASSISTANT:
        return bool(object_terms := set(terms.extract_terms(claim.object))) and object_terms <= set(
            terms.extract_terms(chunk.text)
        )
    return bool(claim.quote) and claim.quote in chunk.text


def _load_chunk_memories(keys: SpaceKeys, hits: dict[UUID, Hit]) -> Iterator[tuple[UUID, Memory]]:
    loaded = queries.load_chunks(keys, hits)
    statement_message_ids = [chunk.stated_in for chunk in loaded.values() if chunk.stated_in]
    superseded_claims = (
        facts_queries.find_superseded_claims(keys, statement_message_ids) if statement_message_ids else {}
    )
    for chunk_id, c in loaded.items():
        outdated = c.stated_in in superseded_claims and any(
            _is_claim_repeated(c, claim) for claim in superseded_claims[c.stated_in]
        )
        fields = {"text": c.text, "name": c.name, "role": c.role, "at": c.at, "sources": c.sources, "author": c.author}
        yield chunk_id, _build_memory(hits[chunk_id], id=chunk_id, outdated=outdated, **fields)


def _load_fact_memories(keys: SpaceKeys, hits: dict[UUID, Hit]) -> Iterator[tuple[UUID, Memory]]:
    for version_id, fact in facts_queries.load_facts(keys, hits).items():
        fields = {"name": fact.author, "author": fact.author, "at": fact.valid_from, "sources": fact.sources}
        yield version_id, _build_memory(hits[version_id], id=fact.id, text=fact.text, **fields)


def load_memories(spaces: Spaces, hits: Sequence[Hit]) -> list[Memory]:
    """Preserves the order of `hits`, omitting those that were erased or expired after scoring."""
    return list(load_memories_by_hit_id(spaces, hits).values())


def load_memories_by_hit_id(spaces: Spaces, hits: Sequence[Hit]) -> dict[UUID, Memory]:
    """Like `load_memories`, but keyed by hit id, which for a fact is its version id."""
    memories: dict[UUID, Memory] = {}
    with timing.DECRYPT.time():
        for space_id, kind in {(hit.space_id, hit.kind) for hit in hits}:
            group_hits = {hit.id: hit for hit in hits if (hit.space_id, hit.kind) == (space_id, kind)}
            memories.update(
                (_load_fact_memories if kind == "fact" else _load_chunk_memories)(spaces.keys[space_id], group_hits)
            )
    return {hit.id: memories[hit.id] for hit in hits if hit.id in memories}


def reload_memories(actor: Actor, ids: Sequence[UUID]) -> list[Memory]:
    """Returns the current state of the facts and chunks in `ids` that still exist."""
    with scope.user_scope(actor) as spaces:
        current_versions = (
            facts_queries.query_current_versions(spaces.get_readable_ids())
            .filter(fact_id__in=ids)
            .values_list("space_id", "id")
        )
        ids_by_kind: dict[MemoryKind, Iterable[tuple[UUID, UUID]]] = {
            "fact": current_versions,
            "chunk": product(spaces.get_readable_ids(), ids),
        }
        hits = [
            Hit(space_id, item_id, kind, 0, False, 0, False)
            for kind, id_pairs in ids_by_kind.items()
            for space_id, item_id in id_pairs
        ]
        memories = {memory.id: memory for memory in load_memories(spaces, hits)}
    return [memories[item_id] for item_id in ids if item_id in memories]
