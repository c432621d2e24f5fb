"""Matches sentences and facts against a user's description of what to erase. Pure."""

import re
from dataclasses import dataclass
from functools import cached_property

from memory.facts import predicates
from memory.facts.claims import USER, Wording
from memory.text import sentences, speech_acts, terms
from memory.text.scripts import WIDE_RUN, compile_ignore_case, is_chinese, normalise_text

_REQUEST_BOILERPLATE = compile_ignore_case(
    r"^\W*(?:(?:please|forget|erase|delete|all|about|that|regarding|everything|anything|whatever|what"
    r"|(?:the |any )?(?:stuff|things?|memory|memories|information|info|details?|mentions?)(?: (?:about|of|on))"
    r"|(?:I|we|you)(?:'ve)? (?:ever )?(?:said|told you|mentioned|know|remember|saved|stored)(?: on| of)?)\b\s*)+(?=\S)"
    r"|^(?:请|忘掉|忘记|删除|所有|关于|有关|跟|我说过的?)+(?=.)"
    r"|(?<=.)(?:有关|相关)?(?:的|这件|那件)(?:所有|那些|一切)?(?:事情?儿?|记忆|记录|内容|信息|话)$"
)
_STRIP_CHARACTERS = " \t\n.,!?。，！？\"'“”‘’「」"
_MIN_TERM_OVERLAP = 0.75
# A shorter phrase must match at word boundaries, to avoid matching "art" in "party".
_MIN_SUBSTRING_LENGTH = 5
_MAX_PATTERN_LENGTH = 100
# A description that names one predicate of a group matches the whole group.
_RELATED_PREDICATES = [("city", "address"), ("job", "employer"), ("diet", "avoids"), ("school", "grade")]
_PREDICATE_ALIASES = {
    "我家": "address",
    "我住": "address",
    "work": "job",
    "上班": "job",
    "家": "address",
    "home": "address",
    "health": "condition",
    "病情": "condition",
    "meds": "medication",
    "药": "medication",
}
ADDRESSES_USER = compile_ignore_case(r"\byou(?:rs?|rself)?\b|[你您]")


def extract_subject(description: str) -> str:
    """Returns `description` without boilerplate such as "everything about" and 的事."""
    return (
        _REQUEST_BOILERPLATE.sub("", description.strip(_STRIP_CHARACTERS)).strip(_STRIP_CHARACTERS)
        or description.strip()
    )


def _list_predicate_synonyms(predicate: predicates.Predicate) -> list[str]:
    group = next((group for group in _RELATED_PREDICATES if predicate.name in group), (predicate.name,))
    return [
        word.replace("_", " ")
        for name in group
        for word in (name, *predicates.resolve_predicate(name).synonyms.split())
    ]


@dataclass(frozen=True)
class PhraseMatcher:
    """Matches `text` literally, or by most of its terms in any order and inflection."""

    text: str

    @cached_property
    def _normalized(self) -> str:
        return " ".join((normalise_text(self.text).strip(_STRIP_CHARACTERS) or normalise_text(self.text)).split())

    @cached_property
    def _literal_pattern(self) -> re.Pattern[str]:
        normalized_text = self._normalized
        body = r"\s+".join(map(re.escape, normalized_text.split()))
        allows_substring = is_chinese(normalized_text) or (
            len(normalized_text) >= _MIN_SUBSTRING_LENGTH and not normalized_text.isdigit()
        )
        boundary = r"\d" if normalized_text.isdigit() else "[a-z0-9]"
        return re.compile(body if allows_substring else rf"(?<!{boundary}){body}(?!{boundary})")

    @cached_property
    def search_terms(self) -> tuple[frozenset[str], frozenset[str]]:
        """Latin stems, and Chinese words."""
        return frozenset(terms.extract_terms(WIDE_RUN.sub(" ", self.text))), frozenset(
            terms.extract_chinese_words(self.text)
        )

    @cached_property
    def _prefilter_substrings(self) -> list[str]:
        return [stem[: max(len(stem) - 1, 3)] for stem in self.search_terms[0]] + list(self.search_terms[1])

    def matches_literally(self, normalized_text: str) -> bool:
        # A regex search takes O(n * m) time, and a substring search O(n + m).
        if len(self._normalized) > _MAX_PATTERN_LENGTH:
            return self._normalized in " ".join(normalized_text.split())
        return self._literal_pattern.search(normalized_text) is not None

    def may_match_text(self, normalized_text: str) -> bool:
        """A fast prefilter that rejects most messages."""
        return any(clue in normalized_text for clue in self._prefilter_substrings) or self.matches_literally(
            normalized_text
        )

    def matches_most_terms(self, normalized_text: str) -> bool:
        stems, chinese_words = self.search_terms
        match_count = len(stems & set(terms.extract_terms(normalized_text) if stems else ())) + sum(
            word in normalized_text for word in chinese_words
        )
        return match_count >= _MIN_TERM_OVERLAP * (len(stems) + len(chinese_words)) > 0

    def matches_text(self, text: str) -> bool:
        normalized_text = normalise_text(text)
        return self.may_match_text(normalized_text) and (
            self.matches_literally(normalized_text) or self.matches_most_terms(normalized_text)
        )


class DescriptionMatcher:
    def __init__(self, text: str) -> None:
        self.text = extract_subject(text)
        self.phrases = [
            PhraseMatcher(sentence)
            for sentence in sentences.split_sentences(self.text)
            if sentence.strip(_STRIP_CHARACTERS)
        ] or [PhraseMatcher(self.text)]
        self._personal = speech_acts.FIRST_PERSON.search(self.text) is not None
        # A description such as "where I live" names a predicate rather than literal message text.
        words = terms.extract_chinese_words(self.text) + [
            word for word in re.findall("[a-z]+", normalise_text(self.text)) if terms.extract_terms(word)
        ]
        named_predicates = [predicates.resolve_predicate(_PREDICATE_ALIASES.get(word, word)) for word in words]
        is_topic = self._personal and all(
            predicate.is_single_valued is not None and predicate not in predicates.FAMILY_PREDICATES
            for predicate in named_predicates
        )
        self._topic = (
            {name for predicate in named_predicates for name in _list_predicate_synonyms(predicate)}
            if is_topic
            else set()
        )
        # In "my home address", "home" alone must not match.
        keywords = "|".join(map(re.escape, sorted(self._topic | set(words[-1:]))))
        self._on_topic = compile_ignore_case(
            rf"\b(?:I|we|my|our)(?:'\w+)?(?: \w+(?:ly|t)| now| home)? (?:{keywords})\b|[我咱]们?(?:家|的|现在|目前"
            rf"|就)*(?:{keywords})"
        )

    def may_match_text(self, normalized_text: str) -> bool:
        return any(phrase.may_match_text(normalized_text) for phrase in self.phrases) or self._matches_topic(
            normalized_text
        )

    def has_partial_match(self, text: str) -> bool:
        """Whether `text` has a prefix of a description term, or over half of its Chinese characters."""
        normalized_text, (stems, words) = normalise_text(text), PhraseMatcher(self.text).search_terms
        characters = set("".join(words))
        return (
            any(stem[:5] in normalized_text for stem in stems if len(stem) > 3)
            or 2 * len(characters & set(normalized_text)) > len(characters) > 0
        )

    def _matches_topic(self, normalized_text: str) -> bool:
        return bool(self._topic) and self._on_topic.search(normalized_text) is not None

    def matches_sentence(self, sentence: str, *, by_user: bool = True) -> bool:
        normalized_text = normalise_text(sentence)
        if any(phrase.matches_literally(normalized_text) for phrase in self.phrases):
            return True
        if self._topic:
            return by_user and self._matches_topic(normalized_text)
        # "My salary" must not match a remark on salaries in general.
        is_about_user = (
            any(speech_acts.detect_self_references(sentence)) or not speech_acts.is_question_or_request(sentence)
            if by_user
            else ADDRESSES_USER.search(sentence)
        )
        return bool(is_about_user or not self._personal) and any(
            p.may_match_text(normalized_text) and p.matches_most_terms(normalized_text) for p in self.phrases
        )

    def matches_fact(self, fact: Wording) -> bool:
        if self._topic:
            return fact.subject == USER and fact.predicate.replace("_", " ") in self._topic
        fact_text = f"{fact.object} {fact.text} {'' if fact.subject == USER else fact.subject}"
        # Every fact's text contains "the user", so it is excluded from matching.
        fact_text = re.sub("[Tt]he user|用户", " ", fact_text)
        normalized_text = normalise_text(fact_text)
        if not (candidate_phrases := [phrase for phrase in self.phrases if phrase.may_match_text(normalized_text)]):
            return False
        text_with_synonyms = normalise_text(
            " ".join([fact_text, *_list_predicate_synonyms(predicates.resolve_predicate(fact.predicate))])
        )
        return any(
            phrase.matches_text(fact_text) or phrase.matches_most_terms(text_with_synonyms)
            for phrase in candidate_phrases
        )
