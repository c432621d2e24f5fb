"""Estimates token counts without a tokeniser: one per Chinese character and one per four other characters."""

from bisect import bisect_right

from memory.text.scripts import WIDE_RUN

_ELISION_MARKER = " […] "


def count_tokens(text: str) -> int:
    wide_count = 0 if text.isascii() else sum(map(len, WIDE_RUN.findall(text)))
    return wide_count + (len(text) - wide_count + 3) // 4


def truncate_end(text: str, budget: int) -> str:
    """Returns the longest prefix of `text` that has at most `budget` tokens."""
    text = text[: 4 * max(budget, 0)]
    return text[: bisect_right(range(1, len(text) + 1), budget, key=lambda end: count_tokens(text[:end]))]


def truncate_middle(text: str, budget: int) -> str:
    """Removes the middle of `text` to fit `budget`, because a request usually precedes or follows pasted text."""
    if len(text) <= 4 * budget and count_tokens(text) <= budget:
        return text
    half_budget = (budget - count_tokens(_ELISION_MARKER)) // 2
    if half_budget <= 0:
        return truncate_end(text, budget)
    return (
        truncate_end(text, half_budget)
        + _ELISION_MARKER
        + truncate_end(text[-4 * half_budget :][::-1], half_budget)[::-1]
    )
