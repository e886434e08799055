"""A day or a time, as people type it."""

import re
from datetime import date, datetime, time, timedelta

from momentlab.errors import MomentlabError

When = str | date | datetime

_EXAMPLES = "such as 2027-01-31, '2027-01-31 08:00', yesterday or '2 hours ago'"
_DAY_AND_MONTH = r"(?<![\d:./-])(\d\d?)([/.-])(\d\d?)(?:\2\d{2,4})?(?![\d:])"
_CLOCK_UNITS = r"\b(?:now|hours?|minutes?|mins?|seconds?|secs?)\b|\d ?[hms]\b"


def first_instant(when: When) -> datetime:
    """A day starts at midnight. Without an offset, it is by this machine's clock."""
    read = _read(when)
    return (read if isinstance(read, datetime) else datetime.combine(read, time())).astimezone()


def last_instant(when: When) -> datetime:
    """A day is included whole."""
    read = _read(when)
    return first_instant(read if isinstance(read, datetime) else read + timedelta(days=1))


def _read(when: When) -> date | datetime:
    if not isinstance(when, str):
        return when
    from dateparser.date import DateDataParser

    text = " ".join(when.lower().split())
    if (pair := re.search(_DAY_AND_MONTH, text)) and _could_swap(int(pair[1]), int(pair[3])):
        raise MomentlabError(
            f"In {when!r} either number may be the month. Put the year first, as in 2027-01-31."
        )
    settings = {"PREFER_DATES_FROM": "past", "RETURN_TIME_AS_PERIOD": True}
    # Left to look up the zone, dateparser fails on one with no name, such as TZ=EET-2. Its answer has none.
    settings |= {"TIMEZONE": "UTC", "RELATIVE_BASE": datetime.now()}
    found = DateDataParser(["en"], settings=settings).get_date_data(text[:100])
    # A month or a year would get today's day, and a bare number may be a day, an hour or a year.
    is_vague = text.isdigit() or (found.period in ("month", "year") and "ago" not in text)
    is_swapped = re.match(r"\d{4}\W(1[3-9]|[2-9]\d)", text)  # It would be read as year, day and month.
    if found.date_obj is None or is_vague or is_swapped or not 1900 < found.date_obj.year < 9000:
        raise MomentlabError(f"{when!r} is not a day or a time, {_EXAMPLES}.")
    is_instant = found.period == "time" or re.search(_CLOCK_UNITS, text)
    return found.date_obj if is_instant else found.date_obj.date()


def _could_swap(first: int, second: int) -> bool:
    return first != second and max(first, second) <= 12
