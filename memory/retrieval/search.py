"""Searches a user's spaces. Every entry is scored, and only the top results are decrypted."""

import time
from collections.abc import Collection, Sequence
from datetime import datetime
from itertools import islice
from uuid import UUID

import numpy as np
from django.conf import settings
from django.utils.timezone import now
from numpy.typing import NDArray

from accounts import scope
from accounts.scope import Actor, Spaces
from memory import timing
from memory.index import cache
from memory.index.item_features import MAX_CHUNKS_PER_MESSAGE
from memory.index.snapshot import Snapshot
from memory.messages.message_loader import DecryptedMessage
from memory.retrieval import gate, matching, query, results, signals, usage
from memory.retrieval import rerank as reranking
from memory.retrieval.matching import MatchStatistics
from memory.retrieval.query import Query
from memory.retrieval.ranking import MemoryKind, RankedCandidates
from memory.retrieval.results import Memory
from memory.text import tokens


def build_query(actor: Actor, text: str, at: datetime | None) -> Query:
    """Must be called outside a scope, because it can block on a remote embedder."""
    return query.parse_query(text, at=(actor.localize_time(at) or now()).astimezone(actor.zone), user_id=actor.user_id)


def rank_entries(
    spaces: Spaces,
    space_ids: list[UUID],
    parsed_query: Query,
    *,
    excluded_messages: Sequence[DecryptedMessage] = (),
    min_candidates: int = 0,
) -> tuple[RankedCandidates, MatchStatistics] | None:
    """Scores the entries of `space_ids`. Returns None if there are none.

    Omits the chunks of `excluded_messages`, which must belong to one session.
    """
    with timing.INDEX.time():
        indexes = cache.get_current_snapshots(space_ids, parsed_query.embedder)
    if not indexes:
        return None
    with timing.SCORE.time():
        matches, statistics = matching.match_query(
            [(spaces.keys[space_id], index) for space_id, index in indexes.items()], parsed_query
        )
        candidates = [
            signals.compute_signals(
                space_matches,
                statistics,
                parsed_query,
                _get_allowed_mask(space_matches.index, parsed_query, excluded_messages),
                min_candidates=min_candidates,
            )
            for space_matches in matches
        ]
        return RankedCandidates(candidates, now=parsed_query.at.timestamp()), statistics


def _get_allowed_mask(
    index: Snapshot, parsed_query: Query, excluded_messages: Sequence[DecryptedMessage]
) -> NDArray[np.bool_]:
    allowed = index.get_live_mask(now=time.time(), query_time=parsed_query.at.timestamp())
    if excluded_messages:
        rows = index.get_thread_rows(excluded_messages[0].session_id)
        allowed[
            rows[
                np.isin(
                    index.columns["place"][rows] // MAX_CHUNKS_PER_MESSAGE,
                    [message.position for message in excluded_messages],
                )
            ]
        ] = False
    return allowed


def recall_memories(
    actor: Actor,
    *,
    query: str,
    limit: int = 10,
    max_tokens: int | None = None,
    kinds: Collection[MemoryKind] = ("fact", "chunk"),
    at: datetime | None = None,
    space: UUID | None = None,
    rerank: bool | None = None,
    explain: bool = False,
    browsing: bool = False,
) -> list[Memory]:
    parsed_query = build_query(actor, query, at)
    rerank = settings.RERANK if rerank is None else rerank
    budget = max_tokens or np.inf
    with scope.user_scope(actor) as spaces:
        ranking = rank_entries(spaces, spaces.get_readable_ids(space), parsed_query, min_candidates=limit)
        if ranking is None:
            return []
        candidates, statistics = ranking
        mask = np.where(candidates.is_fact, "fact" in kinds, "chunk" in kinds)
        if parsed_query.embedding is None:
            mask &= candidates.evidence > 0
        is_open = gate.is_open(parsed_query, candidates, statistics)
        mask &= ~gate.get_excluded_archive_mask(candidates, is_open=is_open)
        best_hits = candidates.iter_best_hits(
            mask,
            duplicate_threshold=parsed_query.duplicate_threshold,
            budget=np.inf if rerank else budget,
            explain=explain,
        )
        hits = list(islice(best_hits, max(limit, reranking.MAX_CANDIDATES) if rerank else limit))
        memories = results.load_memories(spaces, hits)
    if rerank:
        memories = _select_within_budget(reranking.rerank_memories(parsed_query, memories), budget)[:limit]
    if is_open and not browsing:
        returned_ids = {memory.id for memory in memories}
        usage.record_chunk_usage(
            actor.user_id, gate.select_used_chunks([hit for hit in hits if hit.id in returned_ids])
        )
    return memories


def _select_within_budget(memories: list[Memory], budget: float) -> list[Memory]:
    selected = []
    for memory in memories:
        if (token_count := tokens.count_tokens(memory.text)) <= budget:
            selected.append(memory)
            budget -= token_count
    return selected
