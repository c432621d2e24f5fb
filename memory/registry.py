"""The kinds of memory that are derived from messages.

Erasure, quarantine, retention, export, re-embedding and key rotation iterate over `DERIVED_TYPES`.
"""

from collections.abc import Sequence
from uuid import UUID

from accounts.keys import SpaceKeys
from memory.chunks.derived_type import ChunkType
from memory.facts.derived_type import FactType
from memory.index import entries
from memory.index.derived_type import DerivedType
from memory.index.item_features import IndexItem
from memory.summaries.derived_type import SummaryType

# In the order of erasure.
DERIVED_TYPES: list[DerivedType] = [FactType(), ChunkType(), SummaryType()]


def load_index_items(keys: SpaceKeys, entry_ids: Sequence[UUID]) -> list[IndexItem]:
    """Raises `LookupError` if no type owns one of `entry_ids`, since replacing that entry would lose it."""
    items = [item for derived_type in DERIVED_TYPES for item in derived_type.load_index_items(keys, entry_ids)]
    if missing_ids := set(entry_ids) - {item.id for item in items}:
        raise LookupError(f"{len(missing_ids)} index entries of space {keys.space_id} belong to no derived type.")
    return items


def replace_entries(keys: SpaceKeys, prepared: Sequence[entries.PreparedEntry]) -> None:
    entry_ids = [entry.item.id for entry in prepared]
    entries.remove_entries(keys, entry_ids)
    entries.add_entries(keys, prepared, user_id=None)
    for derived_type in DERIVED_TYPES:
        derived_type.sync_entries(keys, entry_ids)
