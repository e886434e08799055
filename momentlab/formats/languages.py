"""The language of subtitles, as a code of two letters."""

from collections.abc import Sequence

import langcodes
import py3langid

LEAST_CHARACTERS = 20  # Fewer tell nothing.
MOST_CHARACTERS = 5000


def language_of(tags: Sequence[str], text: str) -> str | None:
    """The first tag that names one, as en, eng and en-GB do. With none, the one that the text is in."""
    named = (langcodes.Language.get(tag).language for tag in tags if langcodes.tag_is_valid(tag))
    # Many words of three letters, such as "old", are also the codes of rare languages.
    if code := next((code for code in named if code and len(code) == 2), None):
        return code
    return py3langid.classify(text[:MOST_CHARACTERS])[0] if len(text.encode()) >= LEAST_CHARACTERS else None
