"""Finds the session that a resent history belongs to, and loads the metadata of its stored messages."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import NamedTuple
from uuid import UUID, uuid4

from accounts import sql
from accounts.keys import SpaceKeys
from memory.messages.expiry import build_visible_sql
from memory.models import Session
from memory.proxy import alignment

# How many of the latest messages are looked up, and how many sessions are then compared.
_MAX_LOOKUP_DIGESTS, _MAX_CANDIDATE_SESSIONS = 12, 8
# Maximum number of stored messages that the client omitted between the messages that it sent.
_MAX_EXTRA_MESSAGES = 400
# An identical first message within this period is treated as a regeneration, and after it as a new chat.
_REGENERATION_PERIOD = timedelta(minutes=10)


class MessageMetadata(NamedTuple):
    digest: bytes
    id: UUID
    role: str
    visible: bool
    off_the_record: bool
    parent_digest: bytes | None


@dataclass(frozen=True)
class MatchedSession:
    name: str
    id: UUID | None = None
    summary: bytes | None = None
    # Its latest messages, oldest first.
    messages: list[MessageMetadata] = field(default_factory=list)

    @property
    def digests(self) -> list[bytes]:
        return [message.digest for message in self.messages]


def _load_session(
    keys: SpaceKeys, author_id: int, sent_count: int, session_id: UUID, name: bytes, summary: bytes | None
) -> MatchedSession:
    rows = sql.execute_query(
        f"SELECT content_digest, id, role, {build_visible_sql('m')},"
        f" off_the_record AND quarantined_by IS NULL, parent_digest"
        " FROM memory_message m WHERE space_id = %s"
        " AND session_id = %s AND author_id = %s AND role IN ('user', 'assistant')"
        " ORDER BY at DESC, position DESC LIMIT %s",
        [keys.space_id, session_id, author_id, sent_count + _MAX_EXTRA_MESSAGES],
    )
    messages = [MessageMetadata(*row) for row in reversed(rows)]
    return MatchedSession(Session.decrypt_value(keys, "name", session_id, name), session_id, summary, messages)


def find_session_by_name(keys: SpaceKeys, author_id: int, name: str, *, sent_count: int) -> MatchedSession:
    rows = sql.execute_query(
        "SELECT id, name, summary FROM memory_session WHERE space_id = %s AND name_digest = %s",
        [keys.space_id, keys.compute_digest("session", name)],
    )
    return _load_session(keys, author_id, sent_count, *rows[0]) if rows else MatchedSession(name)


def _find_sessions_with_digests(
    keys: SpaceKeys, author_id: int, digests: Sequence[bytes], *, sent_count: int, max_age: timedelta | None
) -> list[MatchedSession]:
    rows = sql.execute_query(
        "SELECT s.id, s.name, s.summary FROM (SELECT space_id, session_id, count(DISTINCT content_digest) shared"
        " FROM memory_message WHERE space_id = %s AND content_digest = ANY(%b::bytea[]) GROUP BY 1, 2) m"
        f" {sql.build_lookup_join('memory_session', 's', 'm', id='m.session_id')}"
        " WHERE coalesce(s.updated_at > now() - %s::interval, true)"
        f" ORDER BY shared DESC, s.next_position = %s DESC, s.updated_at DESC LIMIT {_MAX_CANDIDATE_SESSIONS}",
        [keys.space_id, list(digests), max_age, sent_count],
    )
    return [_load_session(keys, author_id, sent_count, *row) for row in rows]


def _build_new_session() -> MatchedSession:
    return MatchedSession(f"chat-{uuid4().hex[:12]}")


def find_session_by_history(
    keys: SpaceKeys, author_id: int, history: Sequence[bytes], distinctive_digests: set[bytes]
) -> MatchedSession:
    """`distinctive_digests` are the user's non-filler messages. Greetings and replies could match any session."""
    recent_distinctive = [digest for digest in history if digest in distinctive_digests][-_MAX_LOOKUP_DIGESTS:]
    # If none of those is stored, the history may still continue a session that contains only a greeting.
    for lookup_digests in (recent_distinctive, history[-_MAX_LOOKUP_DIGESTS:]):
        candidates = (
            _find_sessions_with_digests(keys, author_id, lookup_digests, sent_count=len(history), max_age=None)
            if lookup_digests
            else []
        )
        if lookup_digests is not recent_distinctive:
            candidates = [
                candidate
                for candidate in candidates
                if set(candidate.digests) <= set(history) or not recent_distinctive
            ]
        if candidates:
            return max(candidates, key=lambda candidate: alignment.score_match(history, candidate.digests))
    return _build_new_session()


def find_session_by_first_message(
    keys: SpaceKeys, author_id: int, message_digest: bytes, *, is_distinctive: bool
) -> MatchedSession:
    candidates = (
        _find_sessions_with_digests(keys, author_id, [message_digest], sent_count=0, max_age=_REGENERATION_PERIOD)
        if is_distinctive
        else []
    )
    single_turn_sessions = (
        candidate
        for candidate in candidates
        if [m.digest for m in candidate.messages if m.role == "user"] == [message_digest]
    )
    return next(single_turn_sessions, None) or _build_new_session()
