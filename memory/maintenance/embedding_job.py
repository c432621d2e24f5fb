"""The job that computes missing vectors for index entries."""

from collections.abc import Sequence
from uuid import UUID

from accounts import scope
from accounts.keys import SpaceKeys
from memory.index import entries
from memory.jobs import leases
from memory.models import Job
from memory.providers import embedder
from memory.registry import DERIVED_TYPES


def _load_embedding_texts(keys: SpaceKeys, entry_ids: Sequence[UUID]) -> dict[UUID, str]:
    return dict(
        pair for derived_type in DERIVED_TYPES for pair in derived_type.load_embedding_texts(keys, entry_ids).items()
    )


def run_embedding_job(job: Job) -> None:
    with scope.space_scope(job.space_id) as keys:
        texts = _load_embedding_texts(keys, job.targets)
    vectors = embedder.embed_texts(list(texts.values())) if texts else None
    with leases.complete_job(job) as keys:
        if _load_embedding_texts(keys, job.targets) != texts:
            raise leases.SourcesChanged
        if vectors:
            entries.set_vectors(keys, list(texts), vectors)
            for derived_type in DERIVED_TYPES:
                derived_type.handle_new_vectors(keys, list(texts))
