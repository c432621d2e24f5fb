"""Infers a fact's object after only its sentence was edited. Pure."""

from difflib import SequenceMatcher

from memory.facts.claims import Wording, normalize_value
from memory.text.scripts import WORD

# Alignment time is proportional to the product of the two token counts.
_MAX_TOKENS = 200


def _normalize_tokens(text: str) -> list[str]:
    return [normalize_value(token) for token in WORD.findall(text)]


def _find_token_sequence(needle: list[str], haystack: list[str]) -> int | None:
    return next((index for index in range(len(haystack)) if haystack[index : index + len(needle)] == needle), None)


def infer_edited_object(old: Wording, new_text: str) -> str:
    """Returns `old.object` if `new_text` contains it, else the text aligned with it, else all of `new_text`."""
    object_tokens, old_tokens, new_tokens = map(_normalize_tokens, (normalize_value(old.object), old.text, new_text))
    start = _find_token_sequence(object_tokens, old_tokens)
    if start is None or _find_token_sequence(object_tokens, new_tokens) is not None:
        return old.object
    if max(len(old_tokens), len(new_tokens)) > _MAX_TOKENS:
        return new_text
    end, indexes = start + len(object_tokens), list[int]()
    for tag, old_start, old_end, new_start, new_end in SequenceMatcher(
        None, old_tokens, new_tokens, False
    ).get_opcodes():
        if tag == "equal":
            indexes += [new_start + n - old_start for n in range(max(old_start, start), min(old_end, end))]
        elif old_start < end and old_end > start:
            indexes += range(new_start, new_end)
    matches = list(WORD.finditer(new_text))
    return new_text[matches[indexes[0]].start() : matches[indexes[-1]].end()] if indexes else new_text
