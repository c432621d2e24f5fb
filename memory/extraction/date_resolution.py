"""Pure resolution of a claim's relative dates against its timestamp, so that its text stays true when read later."""

from datetime import date, datetime, time, timedelta

from memory.facts.claims import Claim, Wording
from memory.text import dates

_DATED_PREDICATES = {"plan", "event", "commitment"}
# Their values are valid only on the date of the message, so that date is appended to the text.
_TIME_DEPENDENT_PREDICATES = {"age", "grade"}


def build_dated_claim(wording: Wording, *, quote: str, at: datetime, confidence: float, **flags: bool) -> Claim:
    """`at` is the message's timestamp in the speaker's time zone. `flags` are boolean fields of `Claim`."""

    def get_day_start(day: date) -> datetime:
        return datetime.combine(day, time(), at.tzinfo)

    today = at.date()
    draft = Claim(**dict(wording), at=at, quote=quote, confidence=confidence)
    changes: dict[str, object] = {}
    if wording.predicate != "birthday":
        text = dates.annotate_relative_dates(wording.text, at)
        periods = dates.find_periods(quote, at) if wording.predicate not in _TIME_DEPENDENT_PREDICATES else []
        if periods and not any(str(period) in text for period in periods) and any(p.is_relative for p in periods):
            text = f"{text} ({periods[-1]})"
        changes["text"] = f"{text} ({today})" if wording.predicate in _TIME_DEPENDENT_PREDICATES else text
        is_future = bool(periods) and periods[-1].first > today
        if periods and (
            wording.predicate in _DATED_PREDICATES
            or (is_future and not draft.kind.is_single_valued and not draft.kind.is_safety_critical)
        ):
            changes["since"] = get_day_start(min(period.first for period in periods))
            last_day = max(period.last for period in periods)
            if wording.predicate != "event" or is_future:
                changes["until"] = get_day_start(last_day + timedelta(1))
    return Claim(**draft.model_dump() | flags | changes)
