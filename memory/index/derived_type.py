"""The interface of a kind of memory that is derived from messages. `memory.registry` lists the implementations."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple
from uuid import UUID

from pydantic import BaseModel

from accounts.keys import SpaceKeys
from accounts.models import SpaceRow
from accounts.scope import Actor
from memory.index.item_features import IndexItem
from memory.messages.edits import MessageEdit
from memory.models import Session

# By message id or session id: field names and values to add to its export record.
type ExportFields = dict[UUID, dict[str, Any]]


class QuarantineChange(NamedTuple):
    item_id: UUID
    is_quarantined: bool
    # The messages that are now quarantined for `item_id`.
    message_ids: Collection[UUID]
    # Those, and the messages that were quarantined for it before.
    changed_message_ids: Collection[UUID]


class DerivedType:
    """Each method does nothing by default. Callers of a method that writes hold the space's lock.

    A method that takes `entry_ids` ignores the ids of other types' index entries.
    """

    # The tables that contain this type's rows.
    models: tuple[type[SpaceRow], ...] = ()
    # The name of its file in an export, if it has records that belong to no message or session.
    export_filename: str | None = None

    def load_index_items(self, keys: SpaceKeys, entry_ids: Sequence[UUID]) -> Iterable[IndexItem]:
        """Includes expired and quarantined rows, which keep their entries."""
        return ()

    def sync_entries(self, keys: SpaceKeys, entry_ids: Sequence[UUID]) -> None:
        """Copies state that an `Item` does not contain to entries that were just recreated."""

    def load_embedding_texts(self, keys: SpaceKeys, entry_ids: Sequence[UUID]) -> dict[UUID, str]:
        return {}

    def handle_new_vectors(self, keys: SpaceKeys, entry_ids: Sequence[UUID]) -> None:
        """Invalidates whatever was computed from the entries' previous vectors."""

    def erase_for_messages(
        self, keys: SpaceKeys, edits: Sequence[MessageEdit], *, spared_ids: Collection[UUID], user_id: int | None
    ) -> dict[str, int]:
        """Runs before the messages are updated or deleted. Returns counts by field name of `Erased`."""
        return {}

    def find_source_messages(self, keys: SpaceKeys, item_id: UUID) -> set[UUID]:
        """Returns the ids of the messages that `item_id` was derived from, or none if it is of another type."""
        return set()

    def apply_quarantine(self, keys: SpaceKeys, change: QuarantineChange) -> None:
        """Runs after the messages' `quarantined_by` column is updated."""

    def apply_retention(self, keys: SpaceKeys, changed_message_ids: Collection[UUID], *, user_id: int | None) -> None:
        """Runs after the space's retention period and its messages' `expires_at` column are updated."""

    def export_message_fields(self, keys: SpaceKeys, message_ids: Sequence[UUID]) -> ExportFields:
        return {}

    def export_session_fields(self, keys: SpaceKeys, sessions: Sequence[Session]) -> ExportFields:
        return {}

    def export_records(self, actor: Actor, space: UUID) -> Iterator[BaseModel]:
        """Yields the lines of `export_filename`. It opens its own transactions."""
        return iter(())
