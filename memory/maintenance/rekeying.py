"""Rebuilds a space's index under a new key. Terms are rehashed from the text; vectors are remasked, not re-embedded."""

from collections import defaultdict
from dataclasses import replace
from itertools import batched
from uuid import UUID

import numpy as np
from pgvector import HalfVector

from accounts import sql
from accounts.keys import SpaceKeys
from memory import registry
from memory.index import entries
from memory.models import Entry

_BATCH_SIZE = 2000


def _remask_vectors(
    old_keys: SpaceKeys, new_keys: SpaceKeys, entry_ids: list[UUID]
) -> dict[UUID, tuple[HalfVector, str]]:
    by_embedder: dict[str, dict[UUID, bytes]] = defaultdict(dict)
    remasked: dict[UUID, tuple[HalfVector, str]] = {}
    for entry_id, embedder_name, packed in sql.execute_query(
        f"SELECT e.id, embedder, substr(halfvec_send(vector), 5) FROM {sql.build_id_lookup('memory_entry', 'e')}"
        " WHERE vector IS NOT NULL",
        [entry_ids, old_keys.space_id],
    ):
        by_embedder[embedder_name][entry_id] = packed
    for embedder_name, packed_vectors in by_embedder.items():
        vectors = (
            np.frombuffer(b"".join(packed_vectors.values()), ">f2").reshape(len(packed_vectors), -1).astype(np.float32)
        )
        remasked |= {
            entry_id: (HalfVector(v), embedder_name)
            for entry_id, v in zip(packed_vectors, new_keys.mask_vectors(old_keys.unmask_vectors(vectors)), strict=True)
        }
    return remasked


def rekey_index(old_keys: SpaceKeys, new_keys: SpaceKeys) -> None:
    """The caller holds the space's lock, and changes its key in the same transaction."""
    all_entry_ids = list(
        Entry.objects.filter(space_id=old_keys.space_id).order_by("serial").values_list("id", flat=True)
    )
    for entry_ids in map(list, batched(all_entry_ids, _BATCH_SIZE, strict=False)):
        vectors, prepared = (
            _remask_vectors(old_keys, new_keys, entry_ids),
            entries.prepare_entries(new_keys, registry.load_index_items(old_keys, entry_ids), embed=False),
        )
        prepared = [
            replace(p, vector=vectors[p.item.id][0], embedder=vectors[p.item.id][1]) if p.item.id in vectors else p
            for p in prepared
        ]
        registry.replace_entries(new_keys, prepared)
