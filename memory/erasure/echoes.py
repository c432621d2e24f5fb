"""Finds echoes of erased content: assistant sentences that repeat or paraphrase it.

A reply is retained if it is more similar to retained content, because "you live in York" is also similar to
"I live in Leeds".
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from uuid import UUID

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from accounts import scope, sql
from memory.erasure import plan_builder, sentence_vectors
from memory.erasure.description_matching import ADDRESSES_USER, PhraseMatcher
from memory.erasure.plan_builder import PlanBuilder
from memory.erasure.sentence_vectors import MAX_SCANNED_ITEMS, MAX_SENTENCES, EmbeddedTexts, ScopeFactory
from memory.index.item_features import Trait
from memory.index.snapshot import Snapshot
from memory.messages import message_loader
from memory.messages.message_loader import REMEMBERED_ROLES, DecryptedMessage
from memory.models import Chunk, Role, Statement, Version
from memory.text import redaction, secrets, spans, speech_acts, terms
from memory.text.filler import is_filler

# Similarity thresholds for a reply whose prompt contained the memory (linked), a reply whose prompt did not (unlinked),
# and a sentence that does not address the user (impersonal).
_MIN_LINKED_SIMILARITY, _MIN_UNLINKED_SIMILARITY, _MIN_IMPERSONAL_SIMILARITY = 0.2, 0.3, 0.5
# The minimum of: similarity to the erased content minus the highest similarity to retained content.
_MIN_LINKED_MARGIN, _MIN_UNLINKED_MARGIN = -0.05, 0.1
_MAX_SEEDS = 64


class EchoTrace(BaseModel):
    """Identifies the echoes of erased content: its sentences, its fact objects, and its chunk and fact ids."""

    seeds: list[str]
    values: list[str]
    memories: list[UUID]


def _collect_seed_sentences(search: PlanBuilder) -> list[str]:
    """Returns the original sentences that the plan erases."""
    messages = list(search.load_messages(islice(search.plan.get_affected_message_ids(), MAX_SCANNED_ITEMS)))
    secrets_by_session = message_loader.load_held_secrets(search.keys, {message.session_id for message in messages})
    seed_sentences = [
        secrets.redact_values(sentence, secrets_by_session.get(message.session_id, []))
        for message in sorted((m for m in messages if m.role in REMEMBERED_ROLES), key=lambda m: m.role != Role.USER)
        if message.role != Role.ASSISTANT or not any(m.role == Role.USER for m in messages)
        for start, end in search.plan.get_removed_spans(message)
        for _, sentence in spans.iter_sentence_offsets(message.content[start:end])
        if not (is_filler(sentence) or speech_acts.has_only_requests(sentence))
    ]
    return seed_sentences + [claim.text for claim in search.claims if not claim.quote]


def _collect_affected_memory_ids(search: PlanBuilder) -> list[UUID]:
    """Returns the ids of the chunks and facts that the plan deletes or changes."""
    chunks = Chunk.objects.filter(search.in_space, message_id__in=search.plan.get_affected_message_ids()).values_list(
        "id", "merged_into"
    )
    statements = Statement.objects.filter(search.in_space, message_id__in=search.plan.get_affected_message_ids())
    statements |= Statement.objects.filter(search.in_space, id__in=search.plan.statements)
    memory_ids = {
        *search.plan.facts,
        *statements.values_list("fact_id", flat=True),
        *(memory_id for pair in chunks for memory_id in pair),
    }
    return [memory_id for memory_id in memory_ids if memory_id]


def find_linked_replies(search: PlanBuilder, memory_ids: list[UUID]) -> list[DecryptedMessage]:
    """Returns any user's replies whose prompt contained one of `memory_ids`, and the replies to erased messages."""
    rows = sql.execute_query(
        "SELECT id FROM memory_message WHERE space_id = %(space)s AND used IS NOT NULL AND role = 'assistant'"
        " AND EXISTS (SELECT FROM unnest(used || quarantined_by) one"
        " WHERE one IN (SELECT unnest(%(memories)b::uuid[])))"
        " UNION SELECT reply.id FROM unnest(%(touched)b::uuid[]) given (id),"
        " LATERAL (SELECT * FROM memory_message WHERE space_id = %(space)s AND id = given.id AND role = 'user'"
        " OFFSET 0) m,"
        " LATERAL (SELECT * FROM memory_message WHERE space_id = %(space)s AND session_id = m.session_id"
        " AND (at, position) > (m.at, m.position) ORDER BY at, position LIMIT 1) reply"
        " WHERE reply.role = 'assistant' AND reply.author_id = m.author_id",
        {
            "space": search.keys.space_id,
            "memories": memory_ids,
            "touched": list(search.plan.get_affected_message_ids()),
        },
    )
    return list(search.load_messages({reply_id for (reply_id,) in rows} - search.plan.messages))


def collect_trace(searches: Sequence[PlanBuilder]) -> EchoTrace:
    return EchoTrace(
        seeds=list(dict.fromkeys(seed for search in searches for seed in _collect_seed_sentences(search)))[
            :MAX_SCANNED_ITEMS
        ],
        values=[value.text for search in searches for value in search.build_value_matchers()],
        memories=[memory_id for search in searches for memory_id in _collect_affected_memory_ids(search)],
    )


def _find_later_replies(search: PlanBuilder) -> Iterator[DecryptedMessage]:
    """Replies that had one of the plan's messages in their window or summary."""
    rows = sql.execute_query(
        "SELECT reply.id FROM (SELECT session_id, min(at) at"
        f" FROM {sql.build_id_lookup('memory_message', 'm')} GROUP BY session_id) first,"
        " LATERAL (SELECT id FROM memory_message WHERE space_id = %s AND session_id = first.session_id"
        f" AND at >= first.at AND role = 'assistant' ORDER BY at LIMIT {MAX_SCANNED_ITEMS}) reply",
        [list(search.plan.get_affected_message_ids()), search.keys.space_id, search.keys.space_id],
    )
    return search.load_messages({reply_id for (reply_id,) in rows} - search.plan.messages)


def _add_repetitions_to_plan(
    search: PlanBuilder, trace: EchoTrace, replies: Iterable[DecryptedMessage], *, linked: bool
) -> None:
    phrases = [PhraseMatcher(seed) for seed in trace.seeds if len(terms.extract_terms(seed)) > 1]
    values = [*map(PhraseMatcher, trace.values)]
    for reply in replies:
        repeated_spans = redaction.find_spans_by_predicate(
            reply.content, lambda text: any(p.matches_text(text) for p in phrases), by_user=False
        )
        search.plan.add_redaction(
            search.keys, reply, repeated_spans + plan_builder.find_value_spans(reply, values, linked=linked)
        )


def add_echoes_to_plans(open_scope: ScopeFactory, searches: Sequence[PlanBuilder]) -> None:
    """Adds to each plan the assistant sentences that repeat or paraphrase the erased content."""
    with open_scope():
        for search in searches:
            search.add_captions()
        trace = collect_trace(searches)
        linked_replies = {search: find_linked_replies(search, trace.memories) for search in searches}
        values = [*map(PhraseMatcher, trace.values)]
        for search, replies in linked_replies.items():
            _add_repetitions_to_plan(search, trace, replies, linked=True)
            if search.keys.shared:
                _add_repetitions_to_plan(search, trace, _find_later_replies(search), linked=False)
            if values:
                for reply in search.find_matching_messages(
                    lambda text: any(v.may_match_text(text) for v in values), role=Role.ASSISTANT
                ):
                    search.plan.add_redaction(
                        search.keys, reply, plan_builder.find_value_spans(reply, values, linked=False)
                    )
    if seed_embeddings := sentence_vectors.embed_texts(trace.seeds[:_MAX_SEEDS]):
        for search, replies in linked_replies.items():
            _add_paraphrases_to_plan(open_scope, search, seed_embeddings, replies, trace.memories)


def find_private_space_echoes(space_id: UUID, trace: EchoTrace) -> PlanBuilder:
    """Finds the echoes of a shared space's item in one user's replies. Call it outside a scope.

    Only replies whose prompt contained the item or one of its echoes are read. Other replies do not derive from it.
    """
    open_scope, seen_ids = partial(scope.space_scope, space_id), set[UUID]()
    with open_scope() as keys:
        replies = find_linked_replies(search := PlanBuilder(keys, None), trace.memories)
    seeds = sentence_vectors.embed_texts(trace.seeds[:_MAX_SEEDS]) if replies else None
    while replies:
        seen_ids |= {reply.id for reply in replies}
        if seeds:
            _add_paraphrases_to_plan(open_scope, search, seeds, replies, [], only_linked=True)
        with open_scope():
            _add_repetitions_to_plan(search, trace, replies, linked=True)
            _add_repetitions_to_plan(search, trace, _find_later_replies(search), linked=False)
            replies = [
                reply
                for reply in find_linked_replies(search, _collect_affected_memory_ids(search))
                if reply.id not in seen_ids
            ]
    return search


def _add_paraphrases_to_plan(
    open_scope: ScopeFactory,
    search: PlanBuilder,
    seeds: EmbeddedTexts,
    linked_replies: list[DecryptedMessage],
    erased_ids: list[UUID],
    *,
    only_linked: bool = False,
) -> None:
    linked_ids = {reply.id for reply in linked_replies}
    with open_scope():
        nearest_replies = [] if only_linked else sentence_vectors.find_nearest_messages(search, seeds, by_user=False)
        nearest_replies = [reply for reply in nearest_replies if reply.id not in linked_ids]
        candidates = sentence_vectors.list_candidate_sentences(search, [*nearest_replies, *linked_replies])
        candidates = [
            candidate
            for candidate in candidates
            if candidate.message.id in linked_ids or ADDRESSES_USER.search(candidate.text)
        ][:MAX_SENTENCES]
        redacted_messages = [
            m for m in search.load_messages(islice(search.plan.cuts, _MAX_SEEDS)) if m.role == Role.USER
        ]
        retained_texts = [
            text
            for m in redacted_messages
            if (text := redaction.remove_spans(m.content, search.plan.get_removed_spans(m)))
        ]
        erased_ids = erased_ids + list(
            Version.objects.filter(search.in_space, fact_id__in=erased_ids).values_list("id", flat=True)
        )
        index = sentence_vectors.get_index_snapshot(search, seeds)
    if (vectors := sentence_vectors.embed_texts([candidate.text for candidate in candidates] + retained_texts)) is None:
        return
    retained_mask = _build_retained_row_mask(index, erased_ids) if index else None
    for candidate, vector in zip(candidates, vectors.rows, strict=False):
        is_linked = candidate.message.id in linked_ids
        min_similarity = (
            (_MIN_LINKED_SIMILARITY if is_linked else _MIN_UNLINKED_SIMILARITY)
            if ADDRESSES_USER.search(candidate.text)
            else _MIN_IMPERSONAL_SIMILARITY
        )
        if (similarity := seeds.closeness(seeds.rows @ vector).max()) >= min_similarity:
            retained_similarities = [vectors.rows[len(candidates) :] @ vector]
            retained_similarities += (
                [index.compute_cosines(search.keys.mask_vectors(vector))[retained_mask]] if index else []
            )
            margin = similarity - seeds.closeness(np.concatenate(retained_similarities)).max(initial=-1)
            if margin >= (_MIN_LINKED_MARGIN if is_linked else _MIN_UNLINKED_MARGIN):
                candidate.add_to_plan()


def _build_retained_row_mask(index: Snapshot, erased_ids: list[UUID]) -> NDArray[np.bool_]:
    """Returns a mask of the index rows that the user wrote and that are not in `erased_ids`."""
    is_retained = ~np.isin(
        index.short_ids, np.frombuffer(b"".join(erased_id.bytes[:8] for erased_id in erased_ids), np.int64)
    )
    return np.asarray(
        is_retained & index.present & ~index.is_low_information & (index.columns["traits"] & int(Trait.BY_USER) > 0)
    )
