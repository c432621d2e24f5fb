"""Trims a history to the model's context window, preserving as much user text as possible. No I/O.

Long tool results are truncated first. Then the oldest turns are dropped, and their user messages are quoted.
"""

from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple

from memory.models import Role
from memory.proxy.history_comparison import PromptLine, find_last_user_index
from memory.text import tokens

_MIN_TOOL_TOKENS, _QUOTE_OVERHEAD = 24, 2


class TrimPlan(NamedTuple):
    # Earlier lines are dropped, except system messages. It indexes a user message, so no tool call loses its result.
    start_index: int = 0
    # Token limits of truncated tool results, by line index.
    tool_limits: dict[int, int] = {}
    # The user's lines before `start_index` that are quoted, and the number that appear only in the summary.
    quoted_indexes: Sequence[int] = ()
    summarised_count: int = 0
    # Total for all retained and quoted lines.
    token_count: int = 0


def plan_trim(lines: Sequence[PromptLine], contents: Sequence[str], budget: int) -> TrimPlan:
    """`contents` are the lines' contents with forgotten text removed. The result can still exceed `budget`."""

    def get_sizes(limit: int) -> list[int]:
        return [min(line.token_count, limit) if line.role == Role.TOOL else line.token_count for line in lines]

    # The highest limit at which everything fits, but at least a quarter of the budget.
    limit = bisect_right(range(budget + 1), budget, key=lambda limit: sum(get_sizes(limit))) - 1
    sizes = get_sizes(max(limit, budget // 4, _MIN_TOOL_TOKENS))
    quote_sizes = {
        n: tokens.count_tokens(contents[n]) + _QUOTE_OVERHEAD for n, line in enumerate(lines) if line.role == Role.USER
    }
    start_index, retained_tokens, quoted_tokens, last_user_index = 0, sum(sizes), 0, find_last_user_index(lines)
    while start_index < last_user_index and (
        retained_tokens + min(quoted_tokens, budget * 3 // 4) > budget
        or (start_index and start_index not in quote_sizes)
    ):
        retained_tokens -= sizes[start_index] * (lines[start_index].role != Role.SYSTEM)
        quoted_tokens += quote_sizes.get(start_index, 0)
        start_index += 1
    # The last turn alone can be too long, in an agent's loop. Its oldest tool results are truncated first.
    for index in (n for n in range(start_index, len(lines)) if lines[n].role == Role.TOOL):
        saved_tokens = max(
            min(retained_tokens + min(quoted_tokens, budget // 2) - budget, sizes[index] - _MIN_TOOL_TOKENS), 0
        )
        sizes[index], retained_tokens = sizes[index] - saved_tokens, retained_tokens - saved_tokens
    dropped_indexes, quoted_indexes = [n for n in quote_sizes if n < start_index and contents[n]], []
    # The first user message usually states the task.
    for index in [*dropped_indexes[:1], *reversed(dropped_indexes[1:])]:
        if retained_tokens + quote_sizes[index] <= budget:
            quoted_indexes.append(index)
            retained_tokens += quote_sizes[index]
    limits = {n: sizes[n] for n in range(start_index, len(lines)) if sizes[n] < lines[n].token_count}
    return TrimPlan(
        start_index, limits, sorted(quoted_indexes), len(dropped_indexes) - len(quoted_indexes), retained_tokens
    )
