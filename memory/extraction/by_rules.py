"""Facts from plain first-person statements, with no model.

Precision comes first: a missed fact is still a chunk, and a wrong one misleads every later answer. So a
rule must account for a whole clause, and a doubtful one yields nothing.
"""

import re
from collections.abc import Iterator
from zoneinfo import ZoneInfo

from memory.extraction import clauses as extraction_clauses
from memory.extraction import date_resolution
from memory.extraction.rule import Language, Rule
from memory.extraction.rules_chinese import CHINESE
from memory.extraction.rules_english import ENGLISH
from memory.facts import claims, predicates
from memory.facts.claims import USER, Claim, Wording
from memory.messages.message_loader import DecryptedMessage
from memory.text import secrets, sentences
from memory.text.scripts import is_chinese
from memory.text.speech_acts import FIRST_PERSON, REMEMBER

_CONFIDENCE = 0.9
_LONGEST_CLAUSE = 200
# Anything longer was pasted, and its "I" may be anyone.
_LONGEST_MESSAGE_TOKENS = 2000
_FOR_NOW = re.compile(r"\b(?:this (?:one|time|answer|reply|chat)|for now)\b|这[一]?次|这条|本次", re.IGNORECASE)


def may_state_a_fact(text: str) -> bool:
    return bool(FIRST_PERSON.search(text) or REMEMBER.search(text) or "本人" in text)


def propose(message: DecryptedMessage, zone: ZoneInfo) -> list[Claim]:
    if message.tokens > _LONGEST_MESSAGE_TOKENS:
        return []
    at, found = message.at.astimezone(zone), []
    clauses = extraction_clauses.find_asserted_clauses(message.content)
    stating = set()
    subject, sentence = None, ""
    for clause in clauses:
        language = CHINESE if is_chinese(clause.text) else ENGLISH
        text = language.tail.sub("", language.lead.sub("", clause.text[: _LONGEST_CLAUSE + 1].replace("’", "'")))
        wordings, subject = _read(text, language, subject if clause.sentence == sentence else None)
        sentence = clause.sentence
        for wording, retracts in [] if clause.is_question or len(clause.text) > _LONGEST_CLAUSE else wordings:
            found.append(
                date_resolution.build_dated_claim(
                    wording, quote=clause.text, at=at, confidence=_CONFIDENCE, retracts=retracts
                )
            )
            stating.add(sentence)
    for sentence in dict.fromkeys(clause.sentence for clause in clauses if clause.sentence not in stating):
        if note := _to_remember(sentence):
            found.append(
                date_resolution.build_dated_claim(
                    claims.build_wording(USER, "note", note), quote=sentence, at=at, confidence=_CONFIDENCE
                )
            )
    return found


def _to_remember(sentence: str) -> str | None:
    asked = (CHINESE if is_chinese(sentence) else ENGLISH).remember.match(sentence)
    hidden = secrets.PLACEHOLDER in sentence or secrets.find_secrets(sentence)
    return (
        asked["o"] if asked and not (hidden or sentences.is_question(sentence) or _FOR_NOW.search(sentence)) else None
    )


def _read(text: str, language: Language, previous: str | None) -> tuple[list[tuple[Wording, bool]], str | None]:
    """What a clause states, and whom it is about, given whom the clause before it was about."""
    start = language.subject.match(text)
    if start is None:
        found = list(_apply(language, previous, text)) if previous and language.drops_subjects else []
        return found, _carried(previous, found)
    if start["same"] and previous in (None, USER):
        return [], None
    subject = previous if start["same"] else (start["kin"] or start["other_kin"] or USER).lower()
    assert subject
    found = list(_apply(language, subject, text[start.end() :]))
    if (
        (name := start.groupdict().get("name") or start.groupdict().get("other_name"))
        and language.is_name(name)
        and predicates.resolve_predicate(subject) in predicates.FAMILY_PREDICATES
    ):
        found.append((claims.build_wording(subject, "name", name), False))
    return found, _carried(subject, found)


def _carried(subject: str | None, found: list[tuple[Wording, bool]]) -> str | None:
    """A pet, or a clause that was not understood, may have brought in someone else."""
    return subject if found and all(wording.predicate != "pet" for wording, _ in found) else None


def _apply(language: Language, subject: str, rest: str) -> Iterator[tuple[Wording, bool]]:
    for rule in language.rules:
        if match := rule.pattern.fullmatch(rest):
            things = language.separator.split(match["o"]) if rule.lists else [match["o"]]
            if all(thing and rule.accepts(thing) for thing in things):
                yield from ((_worded(rule, subject, thing, match), rule.retracts) for thing in things)


def _worded(rule: Rule, subject: str, thing: str, match: re.Match[str]) -> Wording:
    details = {"kind": match.groupdict().get("kind") or "", "a": "an" if thing[0].lower() in "aeiou" else "a"}
    text = claims.format_sentence(rule.sentence, subject, thing, **details) if rule.sentence else None
    return claims.build_wording(subject, rule.predicate, thing, text)
