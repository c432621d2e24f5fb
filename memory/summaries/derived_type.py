"""Summaries as a derived type. A summary is a column of its session, and is rebuilt when a message in it changes."""

from collections.abc import Collection, Sequence
from uuid import UUID

from accounts.keys import SpaceKeys
from memory.index.derived_type import DerivedType, ExportFields, QuarantineChange
from memory.messages import expiry
from memory.messages.edits import MessageEdit
from memory.models import Session
from memory.summaries import summariser


class SummaryType(DerivedType):
    models = (Session,)

    def erase_for_messages(
        self, keys: SpaceKeys, edits: Sequence[MessageEdit], *, spared_ids: Collection[UUID], user_id: int | None
    ) -> dict[str, int]:
        # Notes from an expired message expire at the same time as the message.
        unexpired_ids = [edit.message.id for edit in edits if not expiry.is_expired(edit.message.expires_at)]
        deleted_ids = {edit.message.id for edit in edits if not edit.new_content}
        session_ids = summariser.find_affected_sessions(keys, unexpired_ids)
        return {
            "summaries": summariser.invalidate_summaries(keys, session_ids, user_id=user_id, deleted_ids=deleted_ids)
        }

    def apply_quarantine(self, keys: SpaceKeys, change: QuarantineChange) -> None:
        summariser.invalidate_summaries(
            keys, summariser.find_affected_sessions(keys, change.changed_message_ids), user_id=None
        )

    def apply_retention(self, keys: SpaceKeys, changed_message_ids: Collection[UUID], *, user_id: int | None) -> None:
        summariser.invalidate_summaries(
            keys, summariser.find_affected_sessions(keys, changed_message_ids), user_id=user_id
        )

    def export_session_fields(self, keys: SpaceKeys, sessions: Sequence[Session]) -> ExportFields:
        # In a shared space, a summary also contains other members' content.
        own_sessions = () if keys.shared else sessions
        return {row.id: {"summary": summariser.decrypt_notes(keys, row.id, row.summary)} for row in own_sessions}
