"""Classifies sentences by pattern: self-reference, preference, promise or request."""

import re

from memory.text import sentences

FIRST_PERSON = re.compile(r"\b(?:I|my|me|mine|we|our|us)\b|我|咱|俺", re.IGNORECASE)
PREFERENCE = re.compile(
    r"\b(?:I|we)(?:['’](?:m|ve|d|re))?(?: [\w'’]+){0,3}? (?:prefer\w*|like|love|enjoy|hate|dislike|avoid|refuse|rather"
    r"|stand|fan|averse|aversion|allergic|allergy|intolerant|vegan|vegetarian|never|always|only)\b|\bmy favou?rite\b"
    r"|喜欢|讨厌|偏好|偏爱|最爱|爱吃|爱看|不爱|不吃|不喝|不想|宁愿|受不了|过敏|吃素|从不|从来不",
    re.IGNORECASE,
)
PROMISE = re.compile(
    r"\b(?:I|we)(?:['’]ll| will| shall| promise| commit|(?: am|['’]m) going to)\b"
    r"|我(?:们)?(?:会|将|来|保证|答应|承诺|负责)|[前内后天周]\s*(?:给|发给|发|交给|回复|答复|提醒|通知|告诉)[你您]",
    re.IGNORECASE,
)
REQUEST = re.compile(
    r"^\W*(?:(?:please|can you|could you|now|also|and|thanks|ok|okay|great)[,!.]? )*(?:write|draft|give|tell"
    r"|show|make|explain|translate|list|suggest"
    r"|recommend|help|find|rewrite|summari[sz]e|convert|fix|check|create|compare|what|how|why|which|where|who"
    r"|is there)\b"
    r"|^\W*(?:请|帮|给我|替我|推荐|写|翻译|解释|介绍|列|把)|怎么|怎样|如何|[什啥]么|哪[个些里儿种]|为什么"
    r"|有没有|能不能|多少",
    re.IGNORECASE,
)
# "Tell me" and 帮我 introduce a request and do not count as self-references.
_REQUEST_PHRASE = re.compile(
    r"\b(?:tell|give|show|teach|help|write|let|find|get|make) me\b"
    r"|\bI (?:wonder|want to know|have a question)\b|\bhow (?:do|can) I\b"
    r"|(?:帮|告诉|教|给|跟|替|考考)我(?![的家们妈爸儿女老闺哥姐弟妹爷奶孩]|.{0,2}(?:领导|同事|同学|朋友))"
    r"|我想(?:知道|问)|我国",
    re.IGNORECASE,
)
_FIRST_PERSON_POSSESSIVE = re.compile(r"\b(?:my|our|mine|ours)\b|[我咱]们?[的家那妈爸儿女老]", re.IGNORECASE)
_FIRST_PERSON_PRONOUN = re.compile(r"\b(?:I|me|we|us)\b|[我咱俺]", re.IGNORECASE)
REMEMBER = re.compile(
    r"\b(?:remember|don.t forget|keep in mind|make a note)\b|记住|记一下|记下|记着|别忘了", re.IGNORECASE
)
# A comma ends a clause in Chinese, and in English after a first-person opening: "I'm vegan, any ideas?"
_CLAUSE = re.compile(r"(?i:^\W*(?:I|my|we|our)\b[^,]*,)|[^，]+")


def is_question_or_request(clause: str) -> bool:
    return sentences.is_question(clause) or REQUEST.search(clause) is not None


def has_only_requests(text: str) -> bool:
    """Returns whether every clause of `text` is a question or a request."""
    return all(
        is_question_or_request(clause)
        for sentence in sentences.split_sentences(text)
        for clause in _CLAUSE.findall(sentence)
        if clause.strip()
    )


def detect_self_references(text: str) -> tuple[bool, bool]:
    """Returns (has a first-person reference, has a first-person possessive)."""
    text = _REQUEST_PHRASE.sub(" ", text)
    has_possessive = _FIRST_PERSON_POSSESSIVE.search(text) is not None
    return has_possessive or _FIRST_PERSON_PRONOUN.search(text) is not None, has_possessive
