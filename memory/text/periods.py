"""Inclusive date ranges. Weeks start on Monday."""

from dataclasses import dataclass
from datetime import date, timedelta

DateRange = tuple[date, date]


@dataclass(frozen=True)
class Period:
    first: date
    last: date
    # The end offset of the expression in the text, and whether its range depends on the date of writing.
    end: int
    is_relative: bool

    def __str__(self) -> str:
        if self.first == self.last:
            return f"{self.first}"
        if (self.first, self.last) == get_year_range(self.first.year):
            return f"{self.first.year}"
        if (self.first, self.last) == get_month_range(self.first.year, self.first.month):
            return f"{self.first:%Y-%m}"
        return f"{self.first}~{self.last}"


def get_day_range(first: date, day_count: int = 1) -> DateRange:
    return first, first + timedelta(day_count - 1)


def get_month_range(year: int, month: int, month_count: int = 1) -> DateRange:
    def get_month_start(month_number: int) -> date:
        return date(year + (month_number - 1) // 12, (month_number - 1) % 12 + 1, 1)

    return get_month_start(month), get_month_start(month + month_count) - timedelta(1)


def get_year_range(year: int) -> DateRange:
    return get_month_range(year, 1, 12)


def get_relative_range(today: date, unit: str, step: int) -> DateRange:
    match unit:
        case "day":
            return get_day_range(today + timedelta(step))
        case "week":
            return get_day_range(today + timedelta(7 * step - today.weekday()), 7)
        case "weekend":
            return get_day_range(today + timedelta(7 * step - today.weekday() + 5), 2)
        case "month":
            return get_month_range(today.year, today.month + step)
        case _:
            return get_year_range(today.year + step)
