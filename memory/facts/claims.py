"""Claims: single timestamped assertions about a subject, in the normalised form that reconciliation compares."""

import re
from datetime import date, datetime, timedelta
from functools import cached_property

from pydantic import BaseModel

from memory.facts import predicates
from memory.facts.predicates import Predicate
from memory.text.scripts import is_chinese, normalise_text

USER = "user"
ASSISTANT = "assistant"
# Separates the speaker's name from their relative in a subject.
SUBJECT_SEPARATOR = " · "
_SPEAKER_ALIASES = {"user", "i", "me", "myself", "self", "speaker", "we", "我", "用户", "本人", "自己", "我们"}
_POSSESSIVE = re.compile(
    r"^(?:(?:the )?user's |my |our |the |用户的|用户|我们的|我的|我家的?|我(?=.)(?!们$))(?=.)", re.IGNORECASE
)
_ARTICLE = re.compile(r"^(?:an?|the) ")
# These diets are mutually exclusive. Any other diet is an additional restriction.
_EXCLUSIVE_DIETS = re.compile(r"vegan|vegetarian|pesc[ae]tarian|omnivor|flexitarian|carnivor|素")
_VALUE_SYNONYMS = dict.fromkeys(["吃素", "素食", "素食者", "素食主义者"], "vegetarian") | dict.fromkeys(
    ["吃纯素", "纯素", "纯素食"], "vegan"
)


class Wording(BaseModel, frozen=True):
    subject: str
    predicate: str
    object: str
    text: str


class Claim(Wording, frozen=True):
    # `at` is when the claim was made. `place` orders claims that have the same `at`.
    at: datetime
    place: int = 0
    confidence: float
    # The message text that supports the claim.
    quote: str = ""
    # The date range of an event or plan. A plan stops being current at `until`.
    since: datetime | None = None
    until: datetime | None = None
    # `retracts`: the speaker said that it is no longer true. `replaces`: it supersedes an earlier value.
    retracts: bool = False
    replaces: bool = False
    by_hand: bool = False
    # The previous object, if this claim is a manual edit.
    corrects: str | None = None

    @cached_property
    def kind(self) -> Predicate:
        return predicates.resolve_predicate(self.predicate)

    @cached_property
    def slot(self) -> tuple[str, str]:
        """Claims can affect each other only within one slot."""
        subject = predicates.resolve_predicate(self.subject)
        return subject.name if subject in predicates.FAMILY_PREDICATES else normalise_text(
            self.subject
        ), self.kind.group or self.kind.name

    @cached_property
    def value(self) -> str:
        return normalize_value(self.object)

    @property
    def date_range(self) -> tuple[date, date] | None:
        if self.since is None:
            return None
        return self.since.date(), (self.until - timedelta(seconds=1) if self.until else self.since).date()

    @property
    def is_exclusive(self) -> bool:
        return not self.retracts and (
            self.replaces if self.kind.is_single_valued is None else self.kind.is_single_valued
        )

    @property
    def can_affect_other_values(self) -> bool:
        return self.is_exclusive or (self.corrects is not None and normalize_value(self.corrects) != self.value)


def normalize_value(text: str) -> str:
    """Returns a canonical form of `text`, so that different spellings of one object compare equal."""
    normalized = _ARTICLE.sub("", " ".join(normalise_text(text).split())).strip(" .,!。，！\"'“”")
    normalized = _VALUE_SYNONYMS.get(normalized, normalized)
    singular = re.sub(r"(?<=[a-z]{2}[^sui\W\d])s$", "", re.sub(r"(?<=[a-z]{2})ies$", "y", normalized))
    return re.sub(r"(?<=..)市$", "", singular) or normalise_text(text)


def build_wording(subject: str, predicate: str, object: str, text: str | None = None) -> Wording:  # noqa: A002
    """Normalises `subject` and `predicate`, and generates the sentence if `text` is not given."""
    subject, object_text = _POSSESSIVE.sub("", subject.strip()), object.strip()
    if normalise_text(subject) in _SPEAKER_ALIASES:
        subject = USER
    elif normalise_text(subject) in (ASSISTANT, "助手", "助理"):
        subject = ASSISTANT
    definition = predicates.resolve_predicate(predicate)
    is_person = subject == USER or predicates.resolve_predicate(subject) in predicates.FAMILY_PREDICATES
    if definition.name == "location" and is_person:
        definition = predicates.resolve_predicate("city")
    if definition.name == "diet" and not _EXCLUSIVE_DIETS.search(normalise_text(object_text)):
        text = text or _format_default_sentence(subject, definition, object_text)
        definition = predicates.resolve_predicate("avoids")
    # A user can have two daughters, so a relative's name uses the family predicate, not the single-valued `name`.
    if definition.name == "name" and predicates.resolve_predicate(subject) in predicates.FAMILY_PREDICATES:
        subject, definition = USER, predicates.resolve_predicate(subject)
    return Wording(
        subject=subject,
        predicate=definition.name,
        object=object_text,
        text=text or _format_default_sentence(subject, definition, object_text),
    )


def attribute_to_speaker(wording: Wording, name: str) -> Wording:
    """Returns `wording` with "the user" replaced by `name`, for readers other than the speaker."""
    if wording.subject == ASSISTANT:
        subject = ASSISTANT
    else:
        subject = name if wording.subject == USER else f"{name}{SUBJECT_SEPARATOR}{wording.subject}"
    text = re.sub("[Tt]he user\\b|用户", lambda _: name, wording.text)
    return Wording(subject=subject, predicate=wording.predicate, object=wording.object, text=text)


def strip_speaker_name(subject: str, name: str) -> str:
    """Converts a `subject` returned by `attribute_to_speaker` back to its stored form."""
    return (
        USER if normalise_text(subject) == normalise_text(name) else subject.removeprefix(f"{name}{SUBJECT_SEPARATOR}")
    )


def _format_default_sentence(subject: str, predicate: Predicate, object_text: str) -> str:
    return format_sentence(
        predicate.chinese_template
        if is_chinese(subject + predicate.name + object_text)
        else predicate.english_template,
        subject,
        object_text,
    )


def format_sentence(template: str, subject: str, object_text: str, **details: str) -> str:
    is_relative = subject.islower() or predicates.resolve_predicate(subject) in predicates.FAMILY_PREDICATES
    if is_chinese(template):
        subject_text = {USER: "用户", ASSISTANT: "助手"}.get(subject, f"用户的{subject}" if is_relative else subject)
        return template.format(s=subject_text, o=object_text, **details) + "。"
    subject_text = (
        f"The {subject}" if subject in (USER, ASSISTANT) else f"The user's {subject}" if is_relative else subject
    )
    return template.format(s=subject_text, o=object_text, **details) + "."


def contains_quote(content: str, quote: str) -> bool:
    return bool(content) and quote.rstrip(" .!。！") in content
