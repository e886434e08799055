"""Telling the user which file could not be read, when a command goes back to the videos themselves."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from momentlab.errors import MomentlabError
from momentlab.video.opening import SystemReadError, UnreadableError, reading_errors


@contextmanager
def naming_errors(path: Path) -> Iterator[None]:
    try:
        with reading_errors():
            yield
    except SystemReadError as error:
        raise MomentlabError(f"Cannot read {path}: {error.strerror}. Try again.") from None
    except UnreadableError as reason:
        raise MomentlabError(f"Cannot read {path}: {reason}.") from None
