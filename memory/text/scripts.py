"""Detection of Chinese characters, and text normalisation for comparison."""

import re
import unicodedata

# Han characters, kana and hangul: scripts in which a character is about one token.
WIDE = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U0003134f"
WIDE_RUN = re.compile(f"[{WIDE}]+")
WORD = re.compile(rf"[{WIDE}]|[^\W_{WIDE}]+")


def is_chinese(text: str) -> bool:
    return WIDE_RUN.search(text) is not None


def is_mostly_chinese(text: str) -> bool:
    """Returns whether `text` has more Chinese characters than Latin-script words."""
    return sum(map(len, WIDE_RUN.findall(text))) > len(re.findall("[A-Za-z]+", text))


def normalise_text(text: str) -> str:
    """Normalises letter case, character width and apostrophes."""
    return unicodedata.normalize("NFKC", text).casefold().replace("’", "'")


def split_words(text: str) -> list[str]:
    """Returns the normalised words of `text`, without punctuation. Each Chinese character is one word."""
    return WORD.findall(normalise_text(text))


def compile_ignore_case(source: str) -> re.Pattern[str]:
    """For patterns that match user input, which can be in any letter case."""
    return re.compile(source, re.IGNORECASE)
