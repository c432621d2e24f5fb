"""Decides whether one chunk subsumes another, and can therefore be returned instead of it. Pure.

Embeddings cannot decide this: "meeting at 3" and "meeting at 4" are as similar as two paraphrases. Each clause must
therefore have the same words in the same order, ignoring filler words.
"""

import re
from dataclasses import dataclass
from datetime import date
from functools import cached_property

from memory.text import dates, sentences, terms
from memory.text.scripts import WIDE, normalise_text

_FILLER_WORDS = re.compile(
    r"\b(?:an?|the|really|truly|absolutely|very much|so much|a lot|very|just|also|actually|honestly|btw|by the way"
    r"|as I said|like I said|again|oh|well|hey|please)\b|真的|非常|特别|其实|对了|平时|[很挺超的啊呀哦啦嘛]"
)
_SYNONYMS = [
    (re.compile(source), word)
    for source, word in {
        r"(?<=i )(?:love|enjoy|adore)\b": "like",
        r"(?<!喜)热?爱(?![人好情心])|喜爱": "喜欢",
        r"\bi'm\b": "i am",
        r"\bi've\b": "i have",
        r"\bcan't\b|\bcannot\b": "can not",
        r"n't\b": " not",
        r"\bfavorite\b": "favourite",
    }.items()
]
# The terms in which two equivalent English chunks can differ.
IGNORED_TERMS = terms.extract_terms(
    "really truly absolutely very much lot just also actually honestly btw way said like again oh well hey please"
    " love enjoy adore cannot favorite favourite"
)
_CLAUSE_END = re.compile(r"[,，;；](?!\d)")
_WORD = re.compile(rf"[{WIDE}]|\d+(?:[.,:]\d+)*|[^\W\d{WIDE}]+|[-+<>=$€£¥%](?=\s?\d)|%")
_NAME = re.compile(r"(?<=[a-z,] )(?!I\b)[A-Z][A-Za-z]*")
_QUALIFIERS = re.compile(
    r"\b(?:not?|never|but|if|unless|except|only|until|maybe|used to|kidding|joking|wish|said|says|wrong)\b"
    r"|[不没别未无非]|但|如果|要是|除了|可能|以前|开玩笑|说"
)


@dataclass(frozen=True)
class ComparableText:
    """Properties are computed lazily, because most comparisons fail before they need all of them."""

    text: str
    day: date

    @cached_property
    def _normalised_text(self) -> str:
        normalised = " ".join(_FILLER_WORDS.sub(" ", normalise_text(self.text)).split())
        for pattern, replacement in _SYNONYMS:
            normalised = pattern.sub(replacement, normalised)
        return normalised

    @cached_property
    def clauses(self) -> frozenset[tuple[str, ...]]:
        return frozenset(
            (*words, "?" if sentences.is_question(sentence) else ".")
            for sentence in sentences.split_sentences(self._normalised_text)
            for clause in _CLAUSE_END.split(sentence)
            if (words := _WORD.findall(clause))
        )

    @cached_property
    def _distinguishing_features(self) -> tuple[object, ...]:
        """Numbers, dates, names, negations and qualifiers. Chunks that differ in any of these are never merged."""
        return (
            re.findall(r"\d+|[零一二两三四五六七八九十百千万]+", self._normalised_text),
            [(period.first, period.last) for period in dates.find_periods(self.text, self.day)],
            set(map(normalise_text, _NAME.findall(self.text) + terms.extract_chinese_names(self.text))),
            _QUALIFIERS.findall(self._normalised_text),
        )

    def can_subsume(self, other: ComparableText) -> bool:
        return (
            self.clauses >= other.clauses
            and bool(other.clauses)
            and self._distinguishing_features == other._distinguishing_features
        )
