"""Chinese and English date patterns, each with a function that resolves a match to a date range.

A word that can also be a name (May, 周末) matches only when the adjacent words indicate a date.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, timedelta

from memory.text import periods
from memory.text.periods import DateRange


@dataclass(frozen=True)
class DateContext:
    today: date
    # For "on Friday" or "in March": 1 selects the next occurrence, -1 the previous one.
    direction: int
    # If true, seasons start six months after the months in `_SEASONS`.
    is_southern: bool = False


_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()
MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
    r"|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
WEEKDAY = r"(?:mon|tues|wednes|thurs|fri|satur|sun)day"
_WEEKDAYS = {name: n for n, name in enumerate("mon tue wed thu fri sat sun".split())} | {
    name: min(n, 6) for n, name in enumerate("一二三四五六日天")
}
_SEASONS = {
    "spring": 3,
    "summer": 6,
    "autumn": 9,
    "fall": 9,
    "winter": 12,
    "春": 3,
    "夏": 6,
    "秋": 9,
    "冬": 12,
}
_STEPS = {"last": -1, "past": -1, "previous": -1, "this": 0, "coming": 0, "next": 1}
_STEPS |= {
    "上上": -2,
    "上": -1,
    "这": 0,
    "本": 0,
    "下": 1,
    "下下": 2,
    "前": -2,
    "去": -1,
    "今": 0,
    "明": 1,
    "后": 2,
}
_DAY_STEPS = {
    "day before yesterday": -2,
    "yesterday": -1,
    "last night": -1,
    "tomorrow": 1,
    "day after tomorrow": 2,
}
_DAY_STEPS |= {"大前": -3, "前": -2, "昨": -1, "明": 1, "后": 2, "大后": 3}
_COUNTS = {name: n for n, name in enumerate("a two three four five six seven eight nine ten".split(), 1)}
_COUNTS |= {"an": 1, "one": 1, "a couple of": 2, "a couple": 2, "a few": 3, "few": 3, "几": 3}
_DIGITS = {name: n for n, name in enumerate("零一二三四五六七八九")} | {"〇": 0, "两": 2}
# (month, day, day count). "Christmas" alone rarely means a specific day, so these require a year or "last".
_HOLIDAYS = {
    "christmas eve": (12, 24, 1),
    "christmas": (12, 25, 1),
    "new year's eve": (12, 31, 1),
    "halloween": (10, 31, 1),
}
_HOLIDAYS |= {"平安夜": (12, 24, 1), "圣诞": (12, 25, 1), "元旦": (1, 1, 1), "五一": (5, 1, 5), "国庆": (10, 1, 7)}
_UNITS = {"天": "day", "周": "week", "星期": "week", "礼拜": "week", "月": "month", "年": "year"}
_UNIT_DAYS = {"day": 1, "week": 7, "month": 30, "year": 365}

_YEAR = r"(?P<year>(?:19|20)\d\d)"
_DAY = r"(?P<day>\d{1,2})(?:st|nd|rd|th)?"
_TO_DAY = r"(?:[-–]| to )(?P<last_day>\d\d?)(?:st|nd|rd|th)?"
_NOT_CLOCK_TIME = rf"(?! ?[ap]\.?m\b|[:.]\d| {MONTH}\b)"
COUNT = rf"(?P<count>\d{{1,3}}|{'|'.join(_COUNTS)})"
_YEAR_SUFFIX = rf"(?:,? (?:of )?{_YEAR}| (?:of )?(?P<year_step>last|this|next) year)"
ZH_NUMBER = r"(?:\d{1,3}|[一二两三四五六七八九]?十[一二三四五六七八九]?|[一二两三四五六七八九])"
_HOLIDAY = f"(?P<holiday>{'|'.join(_HOLIDAYS)})"
_ZH_YEAR = (
    r"(?:(?P<year>(?:19|20)\d\d|(?<!\d)\d\d(?=年\d\d?月)|[一二][九〇零][〇零一二三四五六七八九]{2})\s?"
    r"|(?P<year_step>[前去今明后]))年"
)
_ZH_STEP = r"(?P<step>上上|下下|[上这本下])个?"
ZH_WEEK = r"(?:周|星期|礼拜)"


def parse_number(text: str) -> int:
    if text.isdecimal():
        return int(text)
    if text in _COUNTS:
        return _COUNTS[text]
    tens, separator, ones = text.partition("十")
    if separator:
        return _DIGITS.get(tens, 1) * 10 + _DIGITS.get(ones, 0)
    return int("".join(str(_DIGITS[digit]) for digit in text))


def _select_occurrence(occurrences: list[DateRange], context: DateContext, step: int | None) -> DateRange:
    """Selects the intended occurrence of a weekday, month or season from `occurrences`."""
    today = context.today
    if step == -1:
        return max(days for days in occurrences if days[1] < today)
    if step == 1:
        return min(days for days in occurrences if days[0] > today)
    if context.direction < 0:
        return max(days for days in occurrences if days[0] <= today)
    if context.direction > 0:
        return min(days for days in occurrences if days[1] >= today)
    return min(occurrences, key=lambda days: max(days[0] - today, today - days[1]))


def resolve_calendar_date(groups: dict[str, str], context: DateContext) -> DateRange:
    """Resolves a year, season, month or day of the month. Infers the fields missing from `groups` from `context`."""

    def resolve_in_year(year: int) -> DateRange:
        if "season" in groups:
            return periods.get_month_range(year, (_SEASONS[groups["season"]] + 6 * context.is_southern - 1) % 12 + 1, 3)
        if "holiday" in groups:
            month, day, day_count = _HOLIDAYS[groups["holiday"]]
            return periods.get_day_range(date(year, month, day), day_count)
        if "month" not in groups:
            return periods.get_year_range(year)
        month = (
            _MONTHS.index(groups["month"][:3]) + 1 if groups["month"][:3] in _MONTHS else parse_number(groups["month"])
        )
        first = date(year, month, parse_number(groups.get("day", "1")))
        if "last_day" in groups:
            return first, max(first, first.replace(day=parse_number(groups["last_day"])))
        return periods.get_day_range(first) if "day" in groups else periods.get_month_range(year, month)

    if "year" in groups:
        # The year can have two digits, as in 23年5月 and 98年5月.
        year, max_year = parse_number(groups["year"]), context.today.year + 10
        return resolve_in_year(year if year > 100 else max_year - (max_year - year) % 100)
    if "year_step" in groups:
        return resolve_in_year(context.today.year + _STEPS[groups["year_step"]])
    occurrences = [resolve_in_year(context.today.year + step) for step in (-2, -1, 0, 1)]
    return _select_occurrence(occurrences, context, _STEPS.get(groups.get("step", "")))


def _resolve_numeric_date(groups: dict[str, str], context: DateContext) -> DateRange:
    """Resolves 25/12/2023 and 12/25/2023. Raises ValueError for an ambiguous date such as 3/10/2023."""
    month, day = sorted([groups["one"], groups["other"]], key=int)
    if int(month) < int(day) <= 12:
        raise ValueError
    return resolve_calendar_date({"year": groups["year"], "month": month, "day": day}, context)


def _resolve_relative_day(groups: dict[str, str], context: DateContext) -> DateRange:
    return periods.get_relative_range(context.today, "day", _DAY_STEPS.get(groups["word"], 0))


def _get_unit(groups: dict[str, str]) -> str:
    return "weekend" if "weekend" in groups else _UNITS.get(groups["unit"], groups["unit"])


def _resolve_relative_period(groups: dict[str, str], context: DateContext) -> DateRange:
    unit = _get_unit(groups)
    if "step" in groups:
        step = _STEPS[groups["step"]]
        days = periods.get_relative_range(context.today, unit, step)
    else:
        days = _select_occurrence(
            [periods.get_relative_range(context.today, unit, step) for step in (-1, 0, 1)], context, None
        )
    return periods.get_day_range(days[0].replace(day=parse_number(groups["day"]))) if "day" in groups else days


def resolve_weekday(groups: dict[str, str], context: DateContext) -> DateRange:
    offset = _WEEKDAYS[groups["weekday"][:3]] - context.today.weekday()
    step = groups.get("step", "")
    # "last Friday" is the most recent Friday; 上周五 is the Friday of the previous week.
    if step and step not in ("last", "past", "previous", "this", "coming"):
        return periods.get_day_range(context.today + timedelta(offset + 7 * _STEPS[step]))
    occurrences = [periods.get_day_range(context.today + timedelta(offset + 7 * week)) for week in (-1, 0, 1)]
    return _select_occurrence(occurrences, DateContext(context.today, context.direction or 1), _STEPS.get(step))


def resolve_unit_offset(groups: dict[str, str], context: DateContext) -> DateRange:
    count = parse_number(groups["count"])
    return periods.get_relative_range(context.today, _get_unit(groups), -count if "ago" in groups else count)


def _resolve_recent_period(groups: dict[str, str], context: DateContext) -> DateRange:
    return context.today - timedelta(
        parse_number(groups.get("count", "1")) * _UNIT_DAYS[_get_unit(groups)]
    ), context.today


_Resolver = Callable[[dict[str, str], DateContext], DateRange]
_EN_UNIT = r"(?P<unit>day|week|month|year)s?"
_EN_SEASON = r"(?P<season>spring|summer|autumn|fall|winter)"
# When matches overlap, the earlier pattern takes precedence.
_ENGLISH_PATTERNS: list[tuple[str, _Resolver]] = [
    (rf"{_YEAR}[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)", resolve_calendar_date),
    (rf"(?P<one>\d\d?)[-/.](?P<other>\d\d?)[-/.]{_YEAR}", _resolve_numeric_date),
    (rf"{_HOLIDAY}{_YEAR_SUFFIX}", resolve_calendar_date),
    (rf"(?P<step>last|this|next) {_HOLIDAY}", resolve_calendar_date),
    (rf"{_DAY}(?:{_TO_DAY})? (?:of )?(?P<month>{MONTH})(?! (?:be|have|not)\b){_YEAR_SUFFIX}?", resolve_calendar_date),
    (
        rf"(?P<month>{MONTH})\.? (?:the )?{_DAY}(?:{_TO_DAY}{_NOT_CLOCK_TIME})?(?![:.]\d){_YEAR_SUFFIX}?",
        resolve_calendar_date,
    ),
    (rf"(?:(?P<month>{MONTH})|{_EN_SEASON}){_YEAR_SUFFIX}", resolve_calendar_date),
    (
        rf"(?P<step>last|this|next) (?:(?P<month>{MONTH})|{_EN_SEASON})(?! (?:be|have|not|help|seem|sound)\b)",
        resolve_calendar_date,
    ),
    (r"(?:in|during|since|until|early|late|mid|(?:end|start|beginning|week) of)[ -]"
     rf"(?P<month>{MONTH})(?!'s)", resolve_calendar_date),
    (rf"(?:in|during|since|of|before|after|from|early|mid|late)[ -]{_YEAR}(?![-/.]\d)", resolve_calendar_date),
    (r"(?P<word>day before yesterday|day after tomorrow|yesterday|last night|tomorrow|today|tonight"
     r"|this (?:morning|afternoon|evening))", _resolve_relative_day),
    (rf"(?:the )?(?:last|past) {COUNT} {_EN_UNIT}", _resolve_recent_period),
    (rf"(?:the past|(?<=in )the last|(?<=over )the last) {_EN_UNIT}(?! of)", _resolve_recent_period),
    (rf"{COUNT} (?:{_EN_UNIT}|(?P<weekend>weekends?)) (?P<ago>ago)", resolve_unit_offset),
    (rf"in {COUNT} {_EN_UNIT}", resolve_unit_offset),
    (rf"(?P<weekday>{WEEKDAY}),? (?:of )?(?P<step>next) week", resolve_weekday),
    (
        rf"(?:(?P<step>last|past|previous|this|coming|next) )?(?<!every )(?<!each )(?P<weekday>{WEEKDAY})",
        resolve_weekday,
    ),
    (
        r"(?<!the )(?P<step>last|past|this|coming|next) (?:(?P<weekend>weekend)|(?P<unit>week|month|year))",
        _resolve_relative_period,
    ),
    (r"(?<=over )the (?P<weekend>weekend)", _resolve_relative_period),
]  # fmt: skip
_ZH_UNIT = r"个?(?P<unit>天|周|星期|礼拜|月|年)"
_CHINESE_PATTERNS: list[tuple[str, _Resolver]] = [
    (rf"(?<!\d){_YEAR}[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)", resolve_calendar_date),
    (
        rf"(?:{_ZH_YEAR}的?\s?)?(?P<month>{ZH_NUMBER})\s?月份?"
        rf"(?:\s?(?P<day>{ZH_NUMBER})\s?(?:[日号]?[至到~～-](?P<last_day>{ZH_NUMBER})(?!号[楼线门]))?[日号])?",
        resolve_calendar_date,
    ),
    (rf"{_ZH_YEAR}(?:的?(?:(?P<season>[春夏秋冬])[天季]|{_HOLIDAY}节?))?", resolve_calendar_date),
    (rf"(?:最近|过去|这|前)(?P<count>{ZH_NUMBER}|几){_ZH_UNIT}", _resolve_recent_period),
    (rf"(?P<count>{ZH_NUMBER}|几){_ZH_UNIT}[以之]?(?:(?P<ago>前)|后)", resolve_unit_offset),
    (
        r"(?P<word>大前|大后|[前昨今明后])(?:天|(?<=[前昨今明])晚|(?<=[今明])早|(?<=[昨今明])[日儿])",
        _resolve_relative_day,
    ),
    (
        rf"(?:{_ZH_STEP})?(?<!每)(?<!每个){ZH_WEEK}(?P<weekday>[一二三四五六日]|天(?!气))(?![次起直共般些定])",
        resolve_weekday,
    ),
    (rf"{_ZH_STEP}(?P<weekend>周末)", _resolve_relative_period),
    (r"(?<!每)(?<!每个)(?P<weekend>周末)(?=我|去|要|打算|准备|有什么|干|做)", _resolve_relative_period),
    (rf"{_ZH_STEP}(?P<unit>月)(?P<day>{ZH_NUMBER})[日号]", _resolve_relative_period),
    (rf"{_ZH_STEP}(?P<unit>周|星期|礼拜|月)", _resolve_relative_period),
]
PATTERNS = [(re.compile(rf"\b(?:{p})\b", re.IGNORECASE | re.ASCII), read, False) for p, read in _ENGLISH_PATTERNS]
PATTERNS += [(re.compile(pattern), read, True) for pattern, read in _CHINESE_PATTERNS]
