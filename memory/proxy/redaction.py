"""Removes forgotten content from text that quotes messages: tool calls, tool results, reasoning and titles.

Tombstones match whole messages and sentences, so the text is split wherever one could start. Terms that were removed
from messages in the same request are also searched for.
"""

import json
import re
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress

from accounts.keys import SpaceKeys
from memory.messages import message_loader, tombstones
from memory.messages.tombstones import Cause
from memory.models import Role
from memory.text import sentences, terms

# Replaces a fully redacted text, because many chat templates require alternating roles.
PLACEHOLDER = "[forgotten]"
# The closing quote is optional, so that an unclosed string is scanned once. The second group marks an object's key.
_JSON_STRING = re.compile(r'("(?:[^"\\\n]|\\.)*+"?)(\s{0,8}:)?')
_TAG = r"</?[\w-]{1,30}>"
# No delimiter; a speaker's label in a transcript; any label or list marker.
_DELIMITERS = [
    re.compile(r"(\A)"),
    re.compile(rf"((?:^(?:user|assistant|ai|human|用户|助手)[:：]|{_TAG})\s*+)", re.IGNORECASE | re.MULTILINE),
    re.compile(rf"((?:[:：]|^[-*>] |^\d{{1,3}}\. |{_TAG})\s*+)", re.MULTILINE),
]
_MAX_JSON_DEPTH = 3

type _Cleaner = Callable[[Sequence[str]], list[str]]


def remove_forgotten(keys: SpaceKeys, author_id: int, texts: Sequence[str]) -> list[str]:
    """Removes forgotten sentences from `texts`. A stored text is unchanged: it was never forgotten, or was restated."""
    digests = {text: message_loader.hash_content(keys, author_id, text) for text in texts if text.strip()}
    stored_digests = message_loader.find_stored_digests(keys, digests.values())
    unstored_texts = [text for text, digest in digests.items() if digest not in stored_digests]
    incoming_texts = [tombstones.IncomingMessage(text, Role.USER) for text in unstored_texts]
    cleaned = tombstones.filter_erased_content(
        keys, author_id, incoming_texts, is_history=True, causes=(Cause.FORGOTTEN, Cause.RETENTION)
    )
    replacements = dict(zip(unstored_texts, cleaned, strict=True))
    return [replacements.get(text, text) or "" for text in texts]


def redact_texts(keys: SpaceKeys, author_id: int, texts: Collection[str], removed_terms: set[str]) -> dict[str, str]:
    """Maps each changed text to its redacted form. Also removes sentences that contain one of `removed_terms`."""

    def clean_fragments(fragments: Sequence[str]) -> list[str]:
        cleaned = remove_forgotten(keys, author_id, fragments)
        return [_remove_terms(fragment, removed_terms) for fragment in cleaned] if removed_terms else cleaned

    return {old: new for old, new in _redact_recursively(texts, clean_fragments, _MAX_JSON_DEPTH).items() if old != new}


def _remove_terms(text: str, removed_terms: set[str]) -> str:
    return "".join(
        sentence
        for sentence in sentences.split_sentences(text)
        if removed_terms.isdisjoint(terms.extract_terms(sentence))
    )


def _is_json(text: str) -> bool:
    with suppress(ValueError, RecursionError):
        return isinstance(json.loads(text), dict | list)
    return False


def _redact_recursively(texts: Collection[str], clean_fragments: _Cleaner, depth: int) -> dict[str, str]:
    """JSON stays valid: only its string values change."""
    literals: dict[str, str] = {}
    for literal, key_marker in (pair for text in texts for pair in _JSON_STRING.findall(text)) if depth else ():
        with suppress(ValueError):
            literals |= {} if key_marker else {literal: json.loads(literal).encode(errors="replace").decode()}
    values = _redact_recursively(set(literals.values()), clean_fragments, depth - 1) if literals else {}
    changed = {old: json.dumps(values[v], ensure_ascii=False) for old, v in literals.items() if values[v] != v}
    result = {text: _JSON_STRING.sub(lambda m: m[0] if m[2] else changed.get(m[1], m[0]), text) for text in texts}
    for delimiter in _DELIMITERS:
        parts = {text: delimiter.split(current) for text, current in result.items() if not _is_json(current)}
        fragments = list({fragment for split in parts.values() for fragment in split[::2]})
        cleaned = dict(zip(fragments, clean_fragments(fragments), strict=True))
        for text, split in parts.items():
            split[::2] = [_replace_fragment(fragment, cleaned[fragment]) for fragment in split[::2]]
            result[text] = "".join(split)
    return result


def _replace_fragment(fragment: str, cleaned: str) -> str:
    return fragment if cleaned == fragment else (cleaned.rstrip() or PLACEHOLDER) + fragment[len(fragment.rstrip()) :]
