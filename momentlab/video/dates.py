"""When a file says that it was recorded."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime

# Best first. Apple's own tag outlasts an edit, which sets `creation_time` to the time of the export.
TAGS = ("com.apple.quicktime.creationdate", "date_recorded", "creation_time", "date")
FIRST_YEAR = 1981  # A clock that was never set reads 1904, 1970 or 1980.


def recorded_at(tags: Mapping[str, str]) -> datetime | None:
    """A time with no offset is taken as UTC, as FFmpeg takes it. A day with no time is too vague."""
    values = {name.lower(): value.strip() for name, value in tags.items()}
    for value in (values[name] for name in TAGS if ":" in values.get(name, "")):
        with suppress(ValueError, OverflowError):
            time = datetime.fromisoformat(value)
            if time.year >= FIRST_YEAR:
                return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    return None
