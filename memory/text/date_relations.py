"""Resolves the modifiers around a date: "late May", "July and August 2023", "the week before 3 August"."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, timedelta
from itertools import pairwise

from memory.text import date_patterns, periods
from memory.text.date_patterns import COUNT, WEEKDAY, ZH_NUMBER, ZH_WEEK, DateContext
from memory.text.periods import DateRange
from memory.text.scripts import compile_ignore_case

_CONNECTOR = compile_ignore_case(r"\s*(?:(?P<range>to|until|through|[-–~～至到])|,? ?and|or|[,、和或与])\s*(?:the )?")
_BETWEEN = compile_ignore_case(r"\bbetween (?:the )?\Z")
_PART_BEFORE = compile_ignore_case(
    r"\b(?:(early|mid|late)[ -]|(beginning|start|middle|end|(?:first|second) half"
    r"|(?:first|second|third|fourth|last) week) of )\Z"
)
_PART_AFTER = re.compile(
    r"的?(初(?![中次步一二三四五六七八九十])|[上中下]旬|底(?![下层部薪])|末|[上下]半年|第[一二三四]周|最后一周)"
)
_PERIOD_FRACTIONS = {
    **dict.fromkeys(["early", "beginning", "start", "初", "上旬"], (0, 3)),
    **dict.fromkeys(["mid", "middle", "中旬"], (1, 3)),
    **dict.fromkeys(["late", "end", "底", "末", "下旬"], (2, 3)),
    **dict.fromkeys(["first half", "上半年"], (0, 2)),
    **dict.fromkeys(["second half", "下半年"], (1, 2)),
}
_WEEK_INDEXES = {f"{name} week": n for n, name in enumerate(["first", "second", "third", "fourth"])}
_WEEK_INDEXES |= {f"第{name}周": n for n, name in enumerate("一二三四")}
_OFFSET_BEFORE = compile_ignore_case(
    rf"\b(?:(?:{COUNT}|the|last) )?(?:(?P<weekend>weekend)|(?P<weekday>{WEEKDAY})|(?P<unit>day|week|month|year)s?)"
    r" (?:(?P<ago>before|prior to)|after) (?:the )?\Z"
)
_OFFSET_AFTER = re.compile(
    rf"[的之]?(?:(?P<ago>前)|后)的?(?:(?:那?一?个?)(?:(?P<weekend>周末)|{ZH_WEEK}(?P<weekday>[一二三四五六日]))"
    rf"|那?(?P<count>{ZH_NUMBER})个?(?P<unit>天|周|星期|礼拜|月|年))"
)
_MAX_PREFIX_LENGTH = 40


@dataclass(frozen=True)
class DateMention:
    start: int
    end: int
    # The named groups of the pattern that matched.
    groups: dict[str, str]
    days: DateRange
    is_relative: bool

    @property
    def has_year(self) -> bool:
        return "year" in self.groups or "year_step" in self.groups


def resolve_relations(text: str, mentions: list[DateMention]) -> list[DateMention]:
    """Applies modifiers to `mentions`. Both `mentions` and the result are in text order."""
    mentions = [_narrow_to_subperiod(text, mention) for mention in _propagate_years(text, mentions)]
    offsets = [offset for mention in mentions for offset in _iter_offset_mentions(text, mention)]
    # In "last weekend before 10 April", the weekend is relative to 10 April, not to today.
    consumed_indexes = {index for offset in offsets for index in range(offset.start, offset.end)}
    mentions = [mention for mention in mentions if mention.start not in consumed_indexes]
    return sorted([*mentions, *offsets, *_iter_range_interiors(text, mentions)], key=lambda mention: mention.end)


def _propagate_years(text: str, mentions: list[DateMention]) -> list[DateMention]:
    """Applies a year that is stated once to every date of a list or range. A range may cross a year boundary."""
    mentions, pairs = list(mentions), list(pairwise(range(len(mentions))))
    for source_index, target_index in [*pairs, *((later, earlier) for earlier, later in reversed(pairs))]:
        source, target, (first, second) = (
            mentions[source_index],
            mentions[target_index],
            (mentions[n] for n in sorted((source_index, target_index))),
        )
        connector = _CONNECTOR.fullmatch(text, first.end, second.start)
        if (
            connector
            and source.has_year
            and not target.has_year
            and "month" in source.groups
            and "month" in target.groups
        ):
            year = source.days[0].year
            if connector["range"] and second.days[0].month < first.days[0].month:
                year += target_index - source_index
            with suppress(ValueError):
                groups = target.groups | {"year": str(year)}
                days = date_patterns.resolve_calendar_date(groups, DateContext(source.days[0], 0))
                mentions[target_index] = replace(target, groups=groups, days=days, is_relative=source.is_relative)
    return mentions


def _iter_range_interiors(text: str, mentions: list[DateMention]) -> Iterator[DateMention]:
    """Yields the days strictly inside each range.

    The endpoints remain separate mentions, because "from Monday to Friday" can also describe a rescheduled meeting.
    """
    for first, second in pairwise(mentions):
        connector = _CONNECTOR.fullmatch(text, first.end, second.start)
        if (
            connector
            and (connector["range"] or _search_prefix(_BETWEEN, text, first))
            and (second.days[0] - first.days[1]).days > 1
        ):
            yield DateMention(
                *connector.span(), {}, (first.days[1] + timedelta(1), second.days[0] - timedelta(1)), False
            )


def _search_prefix(prefix_pattern: re.Pattern[str], text: str, mention: DateMention) -> re.Match[str] | None:
    return prefix_pattern.search(text, max(mention.start - _MAX_PREFIX_LENGTH, 0), mention.start)


def _narrow_to_subperiod(text: str, mention: DateMention) -> DateMention:
    (first, last), suffix_match = mention.days, _PART_AFTER.match(text, mention.end)
    day_count = (last - first).days + 1
    if day_count < 28 or not (match := suffix_match or _search_prefix(_PART_BEFORE, text, mention)):
        return mention
    if (name := match[match.lastindex or 0].lower()) not in _PERIOD_FRACTIONS:
        days = periods.get_day_range(
            first + timedelta(7 * _WEEK_INDEXES[name] if name in _WEEK_INDEXES else day_count - 7), 7
        )
    elif day_count > 31:
        (part_index, part_count), month_count = _PERIOD_FRACTIONS[name], round(day_count / 30)
        days = periods.get_month_range(
            first.year, first.month + part_index * month_count // part_count, month_count // part_count
        )
    else:
        part_index, part_count = _PERIOD_FRACTIONS[name]
        start = first + timedelta(part_index * 30 // part_count)
        days = (start, last) if part_index == part_count - 1 else periods.get_day_range(start, 30 // part_count)
    return replace(mention, days=days, end=suffix_match.end() if suffix_match else mention.end)


def _iter_offset_mentions(text: str, anchor: DateMention) -> Iterator[DateMention]:
    match = _OFFSET_AFTER.match(text, anchor.end) or _search_prefix(_OFFSET_BEFORE, text, anchor)
    if match and anchor.days[0] == anchor.days[1]:
        groups = {name: value.lower() for name, value in match.groupdict().items() if value}
        with suppress(ValueError, OverflowError):
            yield DateMention(*match.span(), {}, _resolve_offset(anchor.days[0], groups), is_relative=False)


def _resolve_offset(anchor_day: date, groups: dict[str, str]) -> DateRange:
    sign = -1 if "ago" in groups else 1
    if "weekday" in groups:
        return date_patterns.resolve_weekday(groups, DateContext(anchor_day + timedelta(sign), sign))
    if "weekend" in groups and sign > 0 and anchor_day.weekday() < 5:
        return periods.get_relative_range(anchor_day, "weekend", 0)
    return date_patterns.resolve_unit_offset({"count": "1"} | groups, DateContext(anchor_day, 0))
