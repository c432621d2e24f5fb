"""The structured summary: short notes under six fixed headings, within a token budget.

Summarising adds and removes whole notes and never rewrites one, so names and numbers in the summary remain exact after
any number of turns.
"""

import re
from collections import Counter
from collections.abc import Iterable
from datetime import datetime
from typing import Literal, get_args

from pydantic import BaseModel

from memory.text import terms, tokens
from memory.text.scripts import normalise_text

Heading = Literal["places", "times", "people", "tasks", "preferences", "commitments"]
HEADINGS: tuple[Heading, ...] = get_args(Heading)
TOKEN_BUDGET = 1200
MAX_NOTE_TOKENS = 80
_SEPARATOR = " | "
_SPECIFIC = re.compile(r"\d+|(?<=[a-z,] )[A-Z][a-z]+|[一二两三四五六七八九十百千万]{1,12}[月号日点岁元块]")


class Note(BaseModel, frozen=True):
    heading: Heading
    text: str
    by_user: bool
    # A note expires no later than its source messages.
    expires_at: datetime | None = None


class Summary(BaseModel):
    """Each field is "unknown" when nothing has been noted under it."""

    places: str
    times: str
    people: str
    tasks: str
    preferences: str
    commitments: str


def render_summary(notes: Iterable[Note]) -> Summary:
    texts: dict[str, list[str]] = {heading: [] for heading in HEADINGS}
    for note in notes:
        texts[note.heading].append(note.text)
    return Summary(**{heading: _SEPARATOR.join(heading_texts) or "unknown" for heading, heading_texts in texts.items()})


def merge_notes(old_notes: list[Note], new_notes: list[Note]) -> list[Note]:
    """Adds `new_notes`, then removes the lowest-scoring notes of the largest heading until all fit the budget."""
    truncated_notes = [
        note.model_copy(update={"text": tokens.truncate_middle(note.text.strip(), MAX_NOTE_TOKENS)})
        for note in new_notes
    ]
    notes = list(
        {
            (note.heading, normalise_text(note.text)): note for note in [*old_notes, *truncated_notes] if note.text
        }.values()
    )
    token_counts = {note: tokens.count_tokens(note.text + _SEPARATOR) for note in notes}
    heading_tokens = Counter[str]()
    for note in notes:
        heading_tokens[note.heading] += token_counts[note]
    if heading_tokens.total() <= TOKEN_BUDGET:
        return notes
    scores = _score_notes(notes)
    eviction_order = {h: sorted((n for n in notes if n.heading == h), key=scores.__getitem__)[::-1] for h in HEADINGS}
    while heading_tokens.total() > TOKEN_BUDGET:
        evicted = eviction_order[max(HEADINGS, key=heading_tokens.__getitem__)].pop()
        heading_tokens[evicted.heading] -= token_counts.pop(evicted)
    return [note for note in notes if note in token_counts]


def _score_notes(notes: list[Note]) -> dict[Note, float]:
    """Scores are higher for notes from the user, with names and numbers, and with terms that no other note has."""
    terms_by_text = {
        note.text: {term for term in terms.extract_terms(note.text) if not term.isdigit()} for note in notes
    }
    document_frequency = Counter(word for note_terms in terms_by_text.values() for word in note_terms)
    scores = {}
    for note in notes:
        novelty = sum(1 / document_frequency[word] for word in terms_by_text[note.text]) / (
            len(terms_by_text[note.text]) or 1
        )
        specific_count = min(len(_SPECIFIC.findall(note.text)), 2)
        scores[note] = novelty * (1 + specific_count / 4) * (2 if note.by_user else 1)
    return scores
