"""Splits text into sentences. Concatenating the sentences reproduces the text."""

import re

_SENTENCE_END = re.compile(
    r"""
    (?=[。！？；!?\n.])  # Skips other characters without trying each branch.
    (?: [。！？；]+ | (?<![!?]) [!?]++(?=\s|$|[^\x00-\x7f]) | \n
      | (?<!\b[A-Z]) (?<!\b(?:Dr|Mr|Ms|St|Mt|Jr|vs|No)) (?<!\bMrs) (?<!\bProf) (?<!\be\.g) (?<!\bi\.e)
        (?<!^\d) \.{1,8}(?=["'”’)]?(?:\s|$)) (?<!\.\.\.)
    ) ["'”’)）」』]* \s*
    """,
    re.VERBOSE | re.MULTILINE,
)
# Long punctuation runs are masked first, so that each ends at most one sentence.
_LONG_PUNCTUATION_RUN = re.compile(r"[.!?]{8,}")
_QUESTION = re.compile(r"(?:[?？]|[吗么][。]?)[\s\"'”’)）!！]*$")


def split_sentences(text: str) -> list[str]:
    masked_text = _LONG_PUNCTUATION_RUN.sub(lambda run: "_" * (len(run[0]) - 1) + run[0][-1], text)
    ends = [match.end() for match in _SENTENCE_END.finditer(masked_text)]
    return [text[start:end] for start, end in zip([0, *ends], [*ends, len(text)], strict=True) if start < end]


def is_question(sentence: str) -> bool:
    return _QUESTION.search(sentence[-40:]) is not None
