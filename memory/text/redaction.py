"""Computes the spans to remove from a message when part of it is erased. Pure.

The unit of removal is the clause, so two statements in one sentence can be erased separately. A clause that would
reveal a removed clause, or is meaningless without it, is also removed.
"""

import re
from collections.abc import Callable, Iterator
from itertools import groupby

from memory.text import sentences, spans, tokens
from memory.text.scripts import compile_ignore_case
from memory.text.spans import Span
from memory.text.speech_acts import FIRST_PERSON

_SUBJECT = r"(?:I|my|we|our|you|your|the|he|she|they|it)\b"
_CLAUSE_SEPARATOR = compile_ignore_case(
    rf"(?:(?<!\d),|,(?!\d)|;)\s*(?:(?:and|but|so|also|plus)\s)*|[，；]\s*(?:而且|但是|不过|还有|另外)?|\s[-–—]+\s|—+"
    rf"|\s(?:and|but)\s(?:also\s)?(?={_SUBJECT})"
)
_TRAILING_PUNCTUATION = re.compile(r"[.!?。！？；\"'”’)）\s]{0,12}\Z")
_BACK_REFERENCE = compile_ignore_case(
    r"^\W*(?:which|who|whose|where|because|since|it|its|that|this|they|their|he|she|his|her)\b"
    r"|^\W*(?:[它他她]|这|那[时里儿是]|当时|因为|所以|就是|名?叫)"
)
_LEADING_PERSONAL_PRONOUN = compile_ignore_case(r"^\W*(?:(?:he|she|his|her)\b|[他她])")
# An assistant's sentence is treated as one clause, unless it has an explicit topic change.
_TOPIC_CHANGE = compile_ignore_case(r",?\s*(?:and|but|also|plus)\s|[;；]|，(?:而且|还有|另外|[你您]|对.{1,8}过敏)")
_MAX_FRAGMENT_TOKENS, _MAX_ANSWER_TOKENS = 3, 12
# Text without punctuation, such as a log, is split into spans of roughly this many characters.
_MAX_CLAUSE_LENGTH = 400


def _find_clause_spans(sentence: str, *, by_user: bool) -> list[Span]:
    """The spans exclude clause separators and the sentence's trailing punctuation."""
    ending = _TRAILING_PUNCTUATION.search(sentence, max(len(sentence) - 12, 0))
    stop = ending.start() if ending else len(sentence)
    separators = [
        separator
        for separator in _CLAUSE_SEPARATOR.finditer(sentence, 0, stop)
        if by_user or len(sentence) > _MAX_CLAUSE_LENGTH or _TOPIC_CHANGE.match(sentence, separator.start())
    ]
    bounds = zip(
        [0, *(separator.end() for separator in separators)],
        [*(separator.start() for separator in separators), stop],
        strict=True,
    )
    return [span for start, end in bounds if start < end for span in _split_long_clause(sentence, start, end)]


def _split_long_clause(sentence: str, start: int, end: int) -> Iterator[Span]:
    while (
        end - start > _MAX_CLAUSE_LENGTH
        and (space_index := sentence.find(" ", start + _MAX_CLAUSE_LENGTH // 2, end - 1)) > 0
    ):
        yield start, space_index
        start = space_index + 1
    yield start, end


def _is_fragment(clause: str) -> bool:
    return tokens.count_tokens(clause) <= _MAX_FRAGMENT_TOKENS and not FIRST_PERSON.search(clause)


def _find_removed_spans_in_sentence(
    sentence: str, offset: int, is_match: Callable[[int, int], bool], *, by_user: bool
) -> list[Span]:
    clauses = _find_clause_spans(sentence, by_user=by_user)
    removal_flags = [is_match(offset + start, offset + end) for start, end in clauses]
    if not any(removal_flags):
        return [(0, len(sentence))]
    fragment_flags = [_is_fragment(sentence[start:end]) for start, end in clauses]
    for index, (start, end) in enumerate(clauses[1:], 1):
        removal_flags[index] |= removal_flags[index - 1] and bool(
            fragment_flags[index] or _BACK_REFERENCE.match(sentence[start:end])
        )
    if all(is_removed or is_fragment for is_removed, is_fragment in zip(removal_flags, fragment_flags, strict=True)):
        return [(0, len(sentence))]
    removed_spans = []
    for is_removed, run in groupby(range(len(clauses)), removal_flags.__getitem__):
        first, *_, last = [*run] * 2
        if is_removed and last + 1 < len(clauses):
            removed_spans.append((clauses[first][0], clauses[last + 1][0]))
        elif is_removed:
            removed_spans.append((clauses[first - 1][1], clauses[last][1]))
    return removed_spans


def _find_removed_spans(text: str, is_match: Callable[[int, int], bool], *, by_user: bool) -> list[Span]:
    removed_spans: list[Span] = []
    removed_sentence = ""
    for start, sentence in spans.iter_sentence_offsets(text):
        sentence_span = start, start + len(sentence)
        follows_removed = bool(removed_spans) and removed_spans[-1][1] == start and bool(removed_sentence)
        if is_match(*sentence_span):
            sentence_spans = _find_removed_spans_in_sentence(sentence, start, is_match, by_user=by_user)
            removed_spans += [(start + left, start + right) for left, right in sentence_spans]
            removed_sentence = sentence if sentence_spans == [(0, len(sentence))] else ""
        elif follows_removed and (
            _LEADING_PERSONAL_PRONOUN.match(sentence) or (by_user and is_short_answer(removed_sentence, sentence))
        ):
            removed_spans.append(sentence_span)
            removed_sentence = sentence
    return spans.merge_spans(removed_spans)


def is_short_answer(question: str, sentence: str) -> bool:
    """Returns whether `sentence` is a short answer to `question`, and therefore reveals its topic."""
    return (
        sentences.is_question(question)
        and not sentences.is_question(sentence)
        and tokens.count_tokens(sentence) <= _MAX_ANSWER_TOKENS
    )


def find_spans_by_predicate(text: str, predicate: Callable[[str], bool], *, by_user: bool) -> list[Span]:
    """Returns the spans to remove for the sentences and clauses that satisfy `predicate`."""
    return _find_removed_spans(text, lambda start, end: predicate(text[start:end]), by_user=by_user)


def find_spans_by_quote(text: str, quote: str) -> list[Span]:
    """Returns the spans to remove for exact occurrences of `quote` in a user's `text`."""
    quote_spans = [match.span() for match in re.finditer(re.escape(quote), text)] if quote else []
    return (
        _find_removed_spans(text, lambda start, end: bool(spans.clip_spans(quote_spans, start, end)), by_user=True)
        if quote_spans
        else []
    )


def remove_spans(text: str, removed_spans: list[Span], mark: str = "") -> str:
    """Returns an empty string if only punctuation remains."""
    remaining_text = spans.replace_spans(text, removed_spans, mark).strip()
    return remaining_text if re.search(r"\w", remaining_text) else ""
