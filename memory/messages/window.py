"""Selects the recent messages of a session that are included in the prompt verbatim.

A turn is a user's message and the replies to it. Lists in this module are ordered from newest to oldest.
"""

from collections.abc import Sequence
from typing import NamedTuple
from uuid import UUID

from accounts import sql
from accounts.keys import SpaceKeys
from memory.messages.expiry import build_visible_sql
from memory.models import Role
from memory.providers import model_window

MAX_TURNS = 15
MAX_WINDOW_TOKENS = 12_000
# The tokens that a chat template adds to each message.
MESSAGE_OVERHEAD_TOKENS = 4
# The maximum number of messages in one prompt.
_MAX_MESSAGES = 400


class MessageHeader(NamedTuple):
    id: UUID
    role: str
    tokens: int
    is_unsummarised: bool


def get_prompt_token_limit() -> int:
    """Returns the model's context size minus a reserve for instructions, tools and the reply."""
    size = model_window.get_size() or model_window.DEFAULT_SIZE
    return size - min(6000, size * 3 // 16)


def get_window_token_limit() -> int:
    """Returns `MAX_WINDOW_TOKENS`, or half the prompt limit if that is smaller."""
    return min(MAX_WINDOW_TOKENS, get_prompt_token_limit() // 2)


def get_message_token_limit() -> int:
    """Limits each earlier message, so that a pasted document does not displace the rest of the conversation."""
    return get_window_token_limit() // 3


def compute_token_cost(header: MessageHeader) -> int:
    return min(header.tokens, get_message_token_limit()) + MESSAGE_OVERHEAD_TOKENS


def load_recent_headers(keys: SpaceKeys, session_id: UUID) -> list[MessageHeader]:
    rows = sql.execute_query(
        "SELECT id, role, tokens, unfolded FROM memory_message m WHERE space_id = %s AND session_id = %s"
        f" AND role IN ('user', 'assistant') AND {build_visible_sql('m')} ORDER BY at DESC, position DESC"
        f" LIMIT {_MAX_MESSAGES}",
        [keys.space_id, session_id],
    )
    return [MessageHeader(*row) for row in rows]


def count_window_messages(headers: Sequence[MessageHeader]) -> int:
    """Returns how many of the newest `headers` are in the window."""
    turn_count, remaining_tokens = 0, get_window_token_limit()
    for count, header in enumerate(headers):
        remaining_tokens -= compute_token_cost(header)
        if turn_count == MAX_TURNS or remaining_tokens < 0 or count == _MAX_MESSAGES // 2:
            return count
        turn_count += header.role == Role.USER
    return len(headers)


def select_prompt_headers(headers: Sequence[MessageHeader], token_budget: int) -> list[MessageHeader]:
    """Returns the window's headers and the older unsummarised ones, up to `token_budget`."""
    window_length = count_window_messages(headers)
    selected = []
    for header in [*headers[:window_length], *(header for header in headers[window_length:] if header.is_unsummarised)]:
        token_budget -= compute_token_cost(header)
        if token_budget < 0:
            break
        selected.append(header)
    return selected
