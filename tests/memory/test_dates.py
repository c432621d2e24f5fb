from datetime import date, datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memory.text import dates

SUNDAY, WEDNESDAY = date(2026, 9, 6), date(2026, 9, 2)


@pytest.mark.parametrize(
    ("text", "today", "expected_periods"),
    [
        ("昨天拔了牙", date(2024, 3, 10), "2024-03-09"),
        ("下周一到杭州出差", WEDNESDAY, "2026-09-07"),
        ("周四前给你选址报告", WEDNESDAY, "2026-09-03"),
        ("上周末", SUNDAY, "2026-08-29~2026-08-30"),
        ("last weekend", SUNDAY, "2026-08-29~2026-08-30"),
        ("我上周五见了他", SUNDAY, "2026-08-28"),
        ("I saw him last Friday", SUNDAY, "2026-09-04"),
        ("I went on Monday", WEDNESDAY, "2026-08-31"),
        ("I'll go on Monday", WEDNESDAY, "2026-09-07"),
        ("去年三月", SUNDAY, "2025-03"),
        ("她在2023年5月7日做了什么", SUNDAY, "2023-05-07"),
        ("二〇二三年十二月二十五号", SUNDAY, "2023-12-25"),
        ("on the 7th of May, 2023", SUNDAY, "2023-05-07"),
        ("OCTOBER 13 2023", SUNDAY, "2023-10-13"),
        ("what did we do in May", SUNDAY, "2026-05"),
        ("summer of 2022", SUNDAY, "2022-06-01~2022-08-31"),
        ("三天前", SUNDAY, "2026-09-03"),
        ("two months ago", SUNDAY, "2026-07"),
        ("下个月5号", date(2026, 12, 1), "2027-01-05"),
        ("in the past 3 days", SUNDAY, "2026-09-03~2026-09-06"),
        ("23年5月", SUNDAY, "2023-05"),
        ("98年5月", SUNDAY, "1998-05"),
        ("25/12/2023", SUNDAY, "2023-12-25"),
        ("12/25/2023", SUNDAY, "2023-12-25"),
        ("last Christmas", SUNDAY, "2025-12-25"),
        ("去年国庆节", SUNDAY, "2025-10-01~2025-10-07"),
        ("3-7 May 2024", SUNDAY, "2024-05-03~2024-05-07"),
        ("May 3 to 4 pm", SUNDAY, "2026-05-03"),
        ("2023年8月11日至15日", SUNDAY, "2023-08-11~2023-08-15"),
        ("9月8日到5号楼", SUNDAY, "2026-09-08"),
        ("the end of next month", SUNDAY, "2026-10-21~2026-10-31"),
        ("early 2024", SUNDAY, "2024-01-01~2024-04-30"),
        ("the last week of February 2024", SUNDAY, "2024-02-23~2024-02-29"),
        ("2023年8月的第一周", SUNDAY, "2023-08-01~2023-08-07"),
        ("去年下半年", SUNDAY, "2025-07-01~2025-12-31"),
        ("2010年初中毕业", SUNDAY, "2010"),
        ("2023年7月和8月", SUNDAY, "2023-07 2023-08"),
        ("去年12月30日到1月2日", SUNDAY, "2025-12-30 2025-12-31~2026-01-01 2026-01-02"),
        ("between August 11 and August 15 2023", SUNDAY, "2023-08-11 2023-08-12~2023-08-14 2023-08-15"),
        ("December 31 to January 1, 2024", SUNDAY, "2023-12-31 2024-01-01"),
        ("last weekend before April 10, 2023", SUNDAY, "2023-04-08~2023-04-09 2023-04-10"),
        ("the Friday before 7 August 2023", SUNDAY, "2023-08-04 2023-08-07"),
        ("two days after May 1, 2023", SUNDAY, "2023-05-03 2023-05-01"),
        ("2022年10月3日的前一周", SUNDAY, "2022-10-03 2022-09-26~2022-10-02"),
    ],
)
def test_date_expressions_are_parsed(text, today, expected_periods):
    assert [str(period) for period in dates.find_periods(text, today)] == expected_periods.split()


@pytest.mark.parametrize(
    "text",
    [
        "What did May say?",
        "《周末画报》好看吗",
        "周末咖啡馆的拿铁不错",
        "这说明天气不好",
        "每周三",
        "every Monday",
        "30 February 2023x",
        "this may help",
        "ZX-2024",
        "3/10/2023",
        "I love Christmas",
    ],
)
def test_names_and_recurring_expressions_are_not_parsed_as_dates(text):
    assert dates.find_periods(text, SUNDAY) == []


DATE_TOKENS = """last next in ago 3 999 31 0 Feb may week years Friday weekend 2023 - before after to and late Christmas
    上 下 个 周 月 年 天 前 十 二 日 号 去 末 最近 后 到 和 初 第一周 国庆""".split()


@given(
    st.lists(st.sampled_from([*DATE_TOKENS, " "]), max_size=10),
    st.sampled_from(["", " "]),
    st.dates(date(1900, 1, 1), date(2199, 1, 1)),
)
def test_any_text_yields_ordered_periods_and_annotation_preserves_it(words, separator, today):
    text = separator.join(words)
    assert all(period.first <= period.last for period in dates.find_periods(text, today))
    annotated_characters = iter(dates.annotate_relative_dates(text, today))
    assert all(character in annotated_characters for character in text)


@pytest.mark.parametrize(
    ("zone", "expected"),
    [
        ("Europe/London", "2026-06-01~2026-08-31"),
        ("Australia/Sydney", "2025-12-01~2026-02-28"),
        ("NZ", "2025-12-01~2026-02-28"),
    ],
)
def test_seasons_follow_the_zones_hemisphere(zone, expected):
    assert [
        str(period) for period in dates.find_periods("last summer", datetime(2026, 9, 6, tzinfo=ZoneInfo(zone)))
    ] == [expected]
