"""Aligns a resent history with stored messages by their digests. No I/O.

A history may have been trimmed, edited or regenerated, so a session can contain messages that the history lacks.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import NamedTuple

_SUFFIX_LENGTH = 6


def is_continuation(history: Sequence[Hashable], stored: Sequence[Hashable]) -> bool:
    """Whether `history` and `stored` end with the same messages."""
    suffix_length = min(len(history), len(stored), _SUFFIX_LENGTH)
    return suffix_length > 0 and list(history[-suffix_length:]) == list(stored[-suffix_length:])


class MatchScore(NamedTuple):
    """Compared as a tuple; the greatest is the best match."""

    shared_count: int
    is_continuation: bool
    # Tie-breaker: the number of stored digests that the history lacks, negated.
    negated_extra_count: int


def score_match(history: Sequence[Hashable], stored: Sequence[Hashable]) -> MatchScore:
    shared_count = len(set(history) & set(stored))
    return MatchScore(shared_count, is_continuation(history, stored), shared_count - len(set(stored)))


def find_stored_indexes(sent: Sequence[Hashable], stored: Sequence[Hashable]) -> list[int | None]:
    """Returns the index in `stored`, or None, for each digest in `sent`. Duplicates match the latest occurrences."""
    indexes_by_digest = defaultdict(list)
    for index, digest in enumerate(stored):
        indexes_by_digest[digest].append(index)
    return [indexes_by_digest[digest].pop() if indexes_by_digest[digest] else None for digest in reversed(sent)][::-1]


def find_retried_message_index(
    history: Sequence[Hashable], new_digest: Hashable, stored: Sequence[Hashable]
) -> int | None:
    """Returns the index of `new_digest` in `stored` if the client is retrying the turn, or else None."""
    if is_continuation(history, stored) or stored.count(new_digest) <= history.count(new_digest):
        return None
    return len(stored) - 1 - list(reversed(stored)).index(new_digest)
