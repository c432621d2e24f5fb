"""Selects the facts and chunks for a turn's prompt."""

from collections.abc import Sequence, Set
from itertools import islice
from typing import NamedTuple
from uuid import UUID

from django.conf import settings

from accounts.scope import Spaces
from memory.index.item_features import Trait
from memory.messages.message_loader import DecryptedMessage
from memory.retrieval import gate, query_patterns, rerank, results, search, usage
from memory.retrieval.query import Query
from memory.retrieval.results import Memory
from memory.text.filler import is_filler

_MAX_ALWAYS_INCLUDED_FACTS = 100


def get_gate_override(query: Query) -> bool | None:
    """Returns whether to include chunks according to `settings.RECALL_GATE`, or None to use the default gate."""
    if settings.RECALL_GATE == "triggers":
        return query_patterns.RECALL_TRIGGER.search(query.text) is not None
    if settings.RECALL_GATE == "model" and not is_filler(query.text):
        return rerank.predict_search_needed(query)
    return None


class MemoryCandidates(NamedTuple):
    """`memories` is in order of priority for inclusion in the memory block."""

    memories: list[Memory]
    # The ids of the health and pinned facts in `memories`, and the total count of each kind.
    health_ids: Set[UUID] = frozenset()
    pinned_ids: Set[UUID] = frozenset()
    health_count: int = 0
    pinned_count: int = 0


def select_memories(
    spaces: Spaces,
    space_ids: list[UUID],
    query: Query,
    *,
    window_messages: Sequence[DecryptedMessage],
    budget: int,
    gate_override: bool | None,
) -> MemoryCandidates:
    """Returns health facts, pinned facts, other relevant facts, then chunks. None repeats `window_messages`."""
    ranking = search.rank_entries(spaces, space_ids, query, excluded_messages=window_messages)
    if ranking is None:
        return MemoryCandidates([])
    ranked, statistics = ranking
    always_mask, health_mask = (ranked.traits & int(trait) > 0 for trait in (Trait.ALWAYS, Trait.HEALTH))
    health_hits, pinned_hits = (
        list(islice(ranked.iter_best_hits(mask, duplicate_threshold=None), _MAX_ALWAYS_INCLUDED_FACTS))
        for mask in (health_mask, always_mask & ~health_mask)
    )
    hits = list(
        islice(ranked.iter_best_hits(ranked.is_fact & ~always_mask, duplicate_threshold=None), settings.CONTEXT_FACTS)
    )
    if gate.is_open(query, ranked, statistics) if gate_override is None else gate_override:
        hits += gate.select_relevant_chunks(query, ranked, budget=budget)
        usage.record_chunk_usage(query.user_id, gate.select_used_chunks(hits))
    loaded = results.load_memories_by_hit_id(spaces, [*health_hits, *pinned_hits, *hits])
    health_ids, pinned_ids = (
        {loaded[hit.id].id for hit in group_hits if hit.id in loaded} for group_hits in (health_hits, pinned_hits)
    )
    window_texts = {message.content.strip() for message in window_messages}
    selected = [memory for memory in loaded.values() if memory.kind == "fact" or memory.text not in window_texts]
    return MemoryCandidates(
        selected, health_ids, pinned_ids, int(health_mask.sum()), int((always_mask & ~health_mask).sum())
    )


def rerank_chunks(query: Query, candidate_memories: list[Memory]) -> list[Memory]:
    facts, chunks = ([memory for memory in candidate_memories if memory.kind == kind] for kind in ("fact", "chunk"))
    return facts + rerank.rerank_memories(query, chunks) if settings.RERANK else candidate_memories
