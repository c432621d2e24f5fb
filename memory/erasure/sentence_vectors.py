"""Embeds stored sentences in order to find paraphrases.

The index supplies candidate messages, whose sentences are then compared individually. If the embedder is unavailable,
there are no candidates.
"""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass

import numpy as np

from memory.chunks import groups
from memory.erasure.plan_builder import PlanBuilder
from memory.index import cache
from memory.index.item_features import Trait
from memory.index.snapshot import Floats, Snapshot
from memory.messages import message_loader
from memory.messages.message_loader import DecryptedMessage
from memory.providers import embedder
from memory.providers.connection import BadResponse, ProviderUnavailable
from memory.retrieval import reference, shortlist
from memory.text import secrets, spans
from memory.text.filler import is_filler

# Opens the transaction for database reads. No transaction is open during an embedder call.
ScopeFactory = Callable[[], AbstractContextManager[object]]

MAX_NEAREST_CHUNKS, MAX_SENTENCES, MAX_SCANNED_ITEMS = 30, 600, 2000


@dataclass(frozen=True)
class EmbeddedTexts:
    rows: Floats
    embedder: tuple[str, int]
    closeness: Callable[[Floats], Floats]


@dataclass(frozen=True)
class CandidateSentence:
    search: PlanBuilder
    message: DecryptedMessage
    start: int
    text: str

    def add_to_plan(self) -> None:
        self.search.plan.add_redaction(self.search.keys, self.message, [(self.start, self.start + len(self.text))])


def embed_texts(texts: Sequence[str]) -> EmbeddedTexts | None:
    if not texts:
        return None
    try:
        vectors = embedder.embed_texts(
            [secrets.redact_values(t, [s.value for s in secrets.find_secrets(t)]) for t in texts], timeout_seconds=10
        )
        return EmbeddedTexts(
            vectors.rows,
            (vectors.embedder, vectors.rows.shape[1]),
            reference.get_reference_vectors(vectors.embedder).normalise_cosines,
        )
    except ProviderUnavailable, BadResponse:
        return None


def get_index_snapshot(search: PlanBuilder, embeddings: EmbeddedTexts) -> Snapshot | None:
    return cache.get_current_snapshots([search.keys.space_id], embeddings.embedder).get(search.keys.space_id)


def find_nearest_messages(search: PlanBuilder, seeds: EmbeddedTexts, *, by_user: bool) -> list[DecryptedMessage]:
    if (index := get_index_snapshot(search, seeds)) is None:
        return []
    max_similarities = np.max(
        [index.compute_cosines(vector) for vector in search.keys.mask_vectors(seeds.rows)], axis=0
    )
    allowed_mask = index.present & ~index.is_fact & ((index.columns["traits"] & int(Trait.BY_USER) > 0) == by_user)
    chunk_ids = index.get_ids(shortlist.select_top_rows(max_similarities, allowed_mask, MAX_NEAREST_CHUNKS))
    chunks = groups.get_group_members(search.keys, chunk_ids)
    return list(
        search.load_messages({chunk.message_id for chunk in chunks if search.author_id in (None, chunk.author_id)})
    )


def list_candidate_sentences(search: PlanBuilder, messages: Sequence[DecryptedMessage]) -> list[CandidateSentence]:
    """Returns the sentences of `messages` that are not in the plan yet, except filler.

    Sentences that contain a held secret are omitted, so that the secret is never sent to an embedder.
    """
    secrets_by_session = message_loader.load_held_secrets(search.keys, {message.session_id for message in messages})
    return [
        CandidateSentence(search, message, start, text)
        for message in messages
        for start, text in spans.iter_sentence_offsets(message.content)
        if not (is_filler(text) or spans.clip_spans(search.plan.get_removed_spans(message), start, start + len(text)))
        and not any(value in text for value in secrets_by_session.get(message.session_id, ()))
    ]
