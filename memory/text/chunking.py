"""Splits a message into chunks at sentence boundaries. Each chunk is an unmodified substring of the message."""

import math
import re
from collections.abc import Iterator

from memory.text import sentences, tokens

MAX_TOKENS = 200
_LAST_BREAK = re.compile(r".*[\s,，、:：]", re.DOTALL)


def split_into_chunks(text: str) -> list[str]:
    token_count = tokens.count_tokens(text)
    if token_count <= MAX_TOKENS:
        return [text.strip()] if text.strip() else []
    # Equal chunk sizes avoid a final fragment that is too short to be meaningful.
    target_tokens = token_count / math.ceil(token_count / MAX_TOKENS)
    chunks, parts, chunk_tokens = [], list[str](), 0
    for segment in _iter_segments(text):
        segment_tokens = tokens.count_tokens(segment)
        if chunk_tokens >= target_tokens or chunk_tokens + segment_tokens > MAX_TOKENS:
            chunks.append("".join(parts))
            parts, chunk_tokens = [], 0
        parts.append(segment)
        chunk_tokens += segment_tokens
    chunks.append("".join(parts))
    return [chunk.strip() for chunk in chunks if chunk.strip()]


def _iter_segments(text: str) -> Iterator[str]:
    for sentence in sentences.split_sentences(text):
        start = 0
        while start < len(sentence):
            segment = sentence[start : start + 4 * MAX_TOKENS + 1]
            if tokens.count_tokens(segment) > MAX_TOKENS:
                segment = tokens.truncate_end(segment, MAX_TOKENS)
                if (break_match := _LAST_BREAK.match(segment)) and break_match.end() > len(segment) // 2:
                    segment = break_match[0]
            yield segment
            start += len(segment)
