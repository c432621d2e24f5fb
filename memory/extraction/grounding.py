"""Pure validation of a model's proposals against the message text.

A model is trusted only to detect a fact: small models copy the examples in their instructions, translate, miss
negations and attribute a relative's facts to the user.
"""

import re
from zoneinfo import ZoneInfo

from pydantic import BaseModel

from memory.extraction import date_resolution, rules_chinese, rules_english
from memory.extraction.clauses import Clause
from memory.facts import claims, predicates
from memory.facts.claims import ASSISTANT, USER, Claim
from memory.messages.message_loader import DecryptedMessage
from memory.models import Role
from memory.text import speech_acts, terms, tokens
from memory.text.scripts import compile_ignore_case, is_chinese, is_mostly_chinese, normalise_text

_CONFIDENCE = 0.8
_MAX_QUOTE_LENGTH, _MAX_PREDICATE_LENGTH = 500, 60


_NEGATED = compile_ignore_case(
    r"\b(?:not|never|no|cannot|stopped|quit|dont|gave up|used to)\b|n['’]t\b|[不没](?!错|过)|戒"
)
_ENDED = compile_ignore_case(
    r"\b(?:no longer|any ?more|stopped|quit|gave up|sold|cancell?ed|called off|died|passed away)\b|不再"
    r"|[不没].{0,100}了|戒|卖[了掉]|取消|去世|离职"
)
_CHANGED = compile_ignore_case(
    r"\b(?:now|instead|new|switched|changed|moved|rescheduled|replaced|traded|these days)\b|现在|[改换]|新|搬|推迟|提前"
)
_YES_NO_QUESTION = compile_ignore_case(
    r"^\W*(?:do|does|did|am|is|are|was|should|would|could|can|have|will"
    r"|\w+ (?:do|did|should|would|could|am)) (?:I|we|my)\b|吗|是不是"
)
_THIRD_PARTY_SUBJECT = compile_ignore_case(
    rf"^\W*(?:(?:my|our) (?:\w+ )?(?:{rules_english.KIN}|friend|colleague|boss|neighbou?r)\b(?! and I)|he\b"
    rf"|she\b|they\b"
    rf"|我们?[的家]?(?:{rules_chinese.KIN}|朋友|同事|老板|邻居)(?!和我|跟我)|[他她])"
)
# Small models overuse the first predicates in their instructions. These predicates replace an earlier value or
# are included in every prompt, so the sentence must match the predicate's cue pattern.
_PREDICATE_CUES = {
    name: compile_ignore_case(cue)
    for name, cue in {
        "name": r"name|\bcall|\bI['’]?m\b|\bI am\b|this is|\bgo by|[叫名姓喊称]|我是",
        "city": r"\bliv(?:e|ing)|\bmov(?:e|ing)|based|settled|relocat|resid|place in|[住搬居]|安[顿家]|生活",
        "address": r"address|\bliv(?:e|ing)|\bmoved|地址|[住搬]",
        "hometown": r"from|grew up|born|raised|home ?(?:town|sick)|老家|家乡|来自|长大|出生|人",
        "job": r"work|job|career|profession|\b(?:I['’]?m|am|is|as|being|became) an?\b|teach|[是做当干]|职|工作",
        "employer": r"work|job|employ|joined|hired|company|\bat\b|上班|工作|[职进]|公司|单位|在",
        "school": r"stud|school|college|universit|\b(?:at|attends?|goes to)\b|[学读念]|幼儿园",
        "grade": r"grade|year|年级|[大初高][一二三四]",
        "age": r"\d|\bold\b|岁",
        "birthday": r"birth|born|生日|出生",
        "diet": r"veg|pesc|[素吃]|\beat|diet",
        "avoids": r"\b(?:eat|drink|avoid|keep|free|off|without|no|diet|gave up)|[吃喝戒忌]|别",
        "allergy": r"allerg|react|swell|anaphyl|hives|rash|itch|过敏|[肿疹痒]",
        "condition": r"\b(?:have|has|got|my|with|diagnos|suffer|I['’]?m|am|is)|[有患得病症炎]|确诊|不耐",
        "medication": r"\b(?:tak(?:e|es|ing)|on|prescri\w+|dose|daily|mg|my)\b|[吃服药打]",
        "likes": r"like|love|enjoy|fan|favou?rite|into|hobby|prefer|obsess|passion|happ|adore|喜欢|[爱迷]|兴趣",
        "dislikes": r"hate|dislike|stand|loath|detest|not|n['’]t|讨厌|[不烦]",
    }.items()
}
# A city or an allergen is a few words, and never a sentence about its speaker.
_MAX_VALUE_TOKENS = 12
_NEGATIVE_PREDICATES = {"dislikes", "avoids", "note"}


class Proposal(BaseModel):
    quote: str
    subject: str
    predicate: str
    object: str
    text: str = ""
    ended: bool = False


def _find_phrase(phrase: str, text: str) -> re.Match[str] | None:
    """Returns the first match of `phrase` in `text`, ignoring case and whitespace differences."""
    escaped_words = [
        re.escape(word).replace("'", "['’]") for word in phrase.replace("’", "'").strip(' .,!?。，！？"“”').split()
    ]
    if not escaped_words or len(phrase) > _MAX_QUOTE_LENGTH:
        return None
    return re.search(r"(?<![A-Za-z])" + r"\s+".join(escaped_words), text, re.IGNORECASE)


def ground_proposal(
    proposal: Proposal, message: DecryptedMessage, clauses: list[Clause], zone: ZoneInfo
) -> Claim | None:
    quote = _find_phrase(proposal.quote, message.content)
    value = quote and _find_phrase(proposal.object, quote[0])
    if not (quote and value and 0 < len(proposal.predicate.strip()) <= _MAX_PREDICATE_LENGTH):
        return None
    position = quote.start() + value.start()
    if not all(any(c.start <= end < c.end for c in clauses) for end in (position, position + len(value[0]) - 1)):
        return None
    clause = next(clause for clause in clauses if clause.start <= position < clause.end)
    subject, predicate = proposal.subject.strip() or USER, proposal.predicate
    if message.role == Role.ASSISTANT:
        if predicates.resolve_predicate(predicate).name not in ("commitment", "plan") or not speech_acts.PROMISE.search(
            clause.sentence
        ):
            return None
        subject, predicate = ASSISTANT, "commitment"
    wording = claims.build_wording(subject, predicate, value[0])
    if wording.subject not in (USER, ASSISTANT):
        if not (mention := _find_subject_mention(wording.subject, message.content)):
            return None
        wording = claims.build_wording(mention, predicate, value[0])
    definition = predicates.resolve_predicate(wording.predicate)
    if (cue := _PREDICATE_CUES.get(definition.name)) and not (
        cue.search(clause.sentence) and _is_plausible_value(value[0])
    ):
        return None
    retracts = proposal.ended and wording.predicate not in _NEGATIVE_PREDICATES and bool(_ENDED.search(clause.text))
    if message.role == Role.USER and not (
        _is_about_subject(wording.subject, definition, value[0], clause, message)
        and (retracts or _is_affirmed(definition, clause, position, value[0]))
    ):
        return None
    if definition.is_single_valued is None or definition.name in ("plan", "event", "commitment", "note"):
        is_faithful = _is_faithful_paraphrase(proposal.text, value[0], message.content)
        wording = wording.model_copy(update={"text": proposal.text.strip() if is_faithful else quote[0]})
    return date_resolution.build_dated_claim(
        wording,
        quote=quote[0],
        at=message.at.astimezone(zone),
        confidence=_CONFIDENCE,
        retracts=retracts,
        replaces=bool(_CHANGED.search(clause.text)),
    )


def _is_plausible_value(text: str) -> bool:
    return tokens.count_tokens(text) <= _MAX_VALUE_TOKENS and not speech_acts.FIRST_PERSON.search(text)


def _find_subject_mention(subject: str, content: str) -> str | None:
    """Returns the term that `content` uses for `subject`, which the model may have translated."""
    person = predicates.resolve_predicate(subject)
    names = [subject, *person.synonyms.split(), person.name] if person in predicates.FAMILY_PREDICATES else [subject]
    return next((name for name in names if _find_phrase(name, content)), None)


def _is_about_subject(
    subject: str, predicate: predicates.Predicate, value: str, clause: Clause, message: DecryptedMessage
) -> bool:
    if subject != USER:
        return subject != ASSISTANT
    if predicate in predicates.FAMILY_PREDICATES:
        # A name is adjacent to its kinship term, unlike the city in "my brother lives in Osaka".
        relation, name = "|".join([predicate.name, *predicate.synonyms.split()]), re.escape(value)
        name_after_relation = rf"(?:{relation})(?:'s|的|name|is|called|named|名字|[叫是]|\W){{0,8}}{name}"
        name_before_relation = rf"{name}(?:is|my|our|[是我的]|\W){{0,6}}(?:{relation})"
        return compile_ignore_case(f"{name_after_relation}|{name_before_relation}").search(clause.sentence) is not None
    if _THIRD_PARTY_SUBJECT.match(clause.text) or (
        _THIRD_PARTY_SUBJECT.match(clause.sentence) and not speech_acts.FIRST_PERSON.search(clause.text)
    ):
        return False
    if predicate.name == "commitment":
        return speech_acts.PROMISE.search(clause.sentence) is not None
    return any(speech_acts.detect_self_references(message.content)) or not speech_acts.has_only_requests(clause.text)


def _is_affirmed(predicate: predicates.Predicate, clause: Clause, position: int, value: str) -> bool:
    if clause.is_question and _YES_NO_QUESTION.search(clause.text):
        return False
    if predicate.name in _NEGATIVE_PREDICATES:
        return True
    # In Chinese the negation can follow the object: 我对猫毛不过敏.
    before, after = clause.text[: position - clause.start], clause.text[position - clause.start + len(value) :]
    return not (
        _NEGATED.search(before[-30:]) or _ENDED.search(after) or (is_chinese(after) and _NEGATED.search(after[:3]))
    )


def _is_faithful_paraphrase(text: str, value: str, content: str) -> bool:
    """Returns whether `text` is in the language of `content`, contains `value` and adds few new terms."""
    return (
        is_mostly_chinese(text) == is_mostly_chinese(content)
        and normalise_text(value) in normalise_text(text)
        and terms.is_grounded_in(text, f"{content} user 用户 助手")
    )
