"""Extracts what the index stores for a text: its terms, its traits and the input for its embedding."""

import re
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from enum import IntFlag
from uuid import UUID

from memory.models import Role
from memory.text import dates, sentences, terms
from memory.text.scripts import WIDE, is_chinese
from memory.text.speech_acts import FIRST_PERSON, PREFERENCE, has_only_requests

# A 1 MB message has fewer chunks than this. An entry's position combines its message's position and its part.
MAX_CHUNKS_PER_MESSAGE = 2**16
# A period of up to this many days produces day terms; a longer one produces month terms.
_MAX_DAY_TERMS = 10
_SPECIFIC = re.compile(rf"\d|(?<=[a-z] )[A-Z][a-z]|[{WIDE}] ?[A-Za-z]{{2}}|[\"“《「]")


class Trait(IntFlag):
    FACT = 1
    # A pinned or safety fact, which is included in every prompt.
    ALWAYS = 2
    # From a user's message or file.
    BY_USER = 4
    NAMED = 8
    CHINESE = 16
    ASKS = 32
    MOSTLY_ASKS = 64
    ONLY_ASKS = 128
    OF_SELF = 256
    MUCH_OF_SELF = 512
    TELLS_TIME = 1024
    PREFERENCE = 2048
    # Contains a name, a number or a quotation.
    SPECIFIC = 4096
    ARCHIVED = 8192
    # A safety fact, which has priority over pinned facts.
    HEALTH = 16384


@dataclass(frozen=True)
class IndexItem:
    """A chunk, or the current version of a fact."""

    id: UUID
    # The column of `Entry` whose foreign key deletes the entry with its row.
    owner_column: str
    text: str
    speaker: str | None
    role: Role
    thread: UUID
    # In the speaker's time zone.
    at: datetime
    position: int
    expires_at: datetime | None
    valid_to: datetime | None = None
    explicit_traits: int = 0
    # The date range that the item refers to, if `text` does not state it.
    days: tuple[date, date] | None = None


def format_embedding_text(text: str, speaker: str | None) -> str:
    return f"{speaker}: {text}" if speaker else text


def format_speaker_term(term: str) -> str:
    return f"speaker:{term}"


def get_day_terms(first: date, last: date) -> list[str]:
    return [f"day:{first + timedelta(step)}" for step in range((last - first).days + 1)]


def get_month_terms(first: date, last: date) -> list[str]:
    return [f"month:{n}" for n in range(first.year * 12 + first.month, last.year * 12 + last.month + 1)]


def get_period_terms(first: date, last: date) -> list[str]:
    """Returns the terms that match entries which mention any part of the period from `first` to `last`."""
    return get_day_terms(first, last) if (last - first).days < _MAX_DAY_TERMS else get_month_terms(first, last)[:24]


def extract_terms_and_traits(item: IndexItem) -> tuple[list[str], Trait]:
    """The speaker and the mentioned dates are also encoded as terms, so they are hashed like words."""
    text = item.text
    periods = [item.days] if item.days else [(p.first, p.last) for p in dates.find_periods(text, item.at)]
    text_terms = terms.extract_terms(text) + [
        format_speaker_term(term) for term in terms.extract_terms(item.speaker or "")
    ]
    days = {
        term for first, last in periods if (last - first).days < _MAX_DAY_TERMS for term in get_day_terms(first, last)
    }
    months = {term for first, last in periods if (last - first).days < 100 for term in get_month_terms(first, last)}

    text_sentences = sentences.split_sentences(text)
    question_count = sum(map(sentences.is_question, text_sentences))
    self_reference_count = len(FIRST_PERSON.findall(text)) + (item.explicit_traits & Trait.FACT)
    traits = {
        Trait.BY_USER: item.role != Role.ASSISTANT,
        Trait.NAMED: item.speaker,
        Trait.CHINESE: is_chinese(text),
        Trait.ASKS: question_count,
        Trait.MOSTLY_ASKS: 2 * question_count >= len(text_sentences),
        Trait.ONLY_ASKS: has_only_requests(text),
        Trait.OF_SELF: self_reference_count,
        Trait.MUCH_OF_SELF: self_reference_count >= 3,
        Trait.TELLS_TIME: periods,
        Trait.PREFERENCE: PREFERENCE.search(text),
        Trait.SPECIFIC: _SPECIFIC.search(text) or terms.extract_chinese_names(text),
    }
    return [*text_terms, *days, *months], Trait(
        item.explicit_traits | sum(trait for trait, is_set in traits.items() if is_set)
    )
