"""Operations on (start, end) character spans of a text."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from operator import itemgetter

from memory.text import sentences

Span = tuple[int, int]


def iter_sentence_offsets(text: str) -> Iterator[tuple[int, str]]:
    """Yields the start offset and text of each sentence."""
    start = 0
    for sentence in sentences.split_sentences(text):
        yield start, sentence
        start += len(sentence)


def merge_spans(spans: Iterable[Span]) -> list[Span]:
    """Returns `spans` sorted, with adjacent or overlapping spans merged."""
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        elif start < end:
            merged.append((start, end))
    return merged


def clip_spans(spans: Sequence[Span], start: int, end: int) -> list[Span]:
    """Intersects sorted, disjoint `spans` with (`start`, `end`). The results are relative to `start`."""
    overlapping = spans[bisect_right(spans, start, key=itemgetter(1)) : bisect_left(spans, end, key=itemgetter(0))]
    return [(max(left, start) - start, min(right, end) - start) for left, right in overlapping]


def replace_spans(text: str, spans: Iterable[Span], mark: str = "") -> str:
    """Returns `text` with each span replaced by `mark`."""
    boundaries = [0, *(boundary for span in merge_spans(spans) for boundary in span), len(text)]
    return mark.join(text[start:end] for start, end in zip(boundaries[::2], boundaries[1::2], strict=True))
