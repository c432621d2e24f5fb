"""Finds the date ranges in Chinese and English text, relative to the date on which it was written."""

import re
from datetime import date, datetime
from itertools import accumulate

from memory.text import date_relations, hemispheres
from memory.text.date_patterns import MONTH, PATTERNS, DateContext
from memory.text.date_relations import DateMention
from memory.text.periods import Period
from memory.text.scripts import is_chinese

_FUTURE_MARKER = re.compile(
    r"\b(?:will|going to|gonna|plan\w*|by|until|due|need to|have to|upcoming)\b|'ll\b|打算|计划|准备|要|将|会"
    r"|[前后]给|安排",
    re.IGNORECASE,
)
_PAST_MARKER = re.compile(
    r"\b(?:was|were|did|had|went|got|saw|said|took|met|since|\w{3,}[^e]ed)\b|[了过]", re.IGNORECASE
)
_TITLE = re.compile(r"《[^《》]{1,60}》")
_DATE_PREFILTER = re.compile(
    rf"\d|day|night|week|month|year|morning|afternoon|evening|morrow|spring|summer|autumn|fall|winter|\b{MONTH}\b"
    r"|christmas|halloween|[天周期拜月年晚早日儿]",
    re.IGNORECASE,
)


def find_periods(text: str, today: date) -> list[Period]:
    """If `today` is a `datetime`, its time zone selects the hemisphere for seasons. The default is northern."""
    if not _DATE_PREFILTER.search(text):
        return []
    day, zone = (today.date(), today.tzinfo) if isinstance(today, datetime) else (today, None)
    context = DateContext(
        day, 1 if _FUTURE_MARKER.search(text) else -1 if _PAST_MARKER.search(text) else 0, hemispheres.is_southern(zone)
    )
    has_chinese = is_chinese(text)
    text = _TITLE.sub(lambda title: " " * len(title[0]), text)
    consumed, mentions, word_starts = bytearray(len(text)), [], set[int]()
    for pattern, resolve, is_chinese_pattern in PATTERNS:
        for match in pattern.finditer(text) if has_chinese or not is_chinese_pattern else ():
            if any(consumed[match.start() : match.end()]):
                continue
            if is_chinese_pattern:
                word_starts = word_starts or _find_word_starts(text)
                if match.start() not in word_starts:
                    continue
            groups = {name: value.lower() for name, value in match.groupdict().items() if value}
            try:
                days = resolve(groups, context)
            except ValueError, OverflowError:  # 30 February, month 13
                continue
            consumed[match.start() : match.end()] = b"\1" * len(match[0])
            # Excludes a leading "in" or "late".
            start = min(map(match.start, groups))
            mentions.append(DateMention(start, match.end(), groups, days, is_relative="year" not in groups))
    mentions = date_relations.resolve_relations(text, sorted(mentions, key=lambda mention: mention.end))
    return [Period(*mention.days, mention.end, mention.is_relative) for mention in mentions]


def _find_word_starts(text: str) -> set[int]:
    """Returns the start offsets of Chinese words, so that 明天 does not match in 说明天气, nor 上周末 in 马上周末."""
    import rjieba

    return set(accumulate(map(len, rjieba.cut(text)), initial=0))


def annotate_relative_dates(text: str, today: date) -> str:
    """Appends the absolute date range to each relative date, so that `text` remains correct when read later."""
    for period in reversed(find_periods(text, today)):
        if period.is_relative and str(period) not in text:
            text = f"{text[: period.end]} ({period}){text[period.end :]}"
    return text
