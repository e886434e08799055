"""Errors whose message is meant for the user, and is shown without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class MomentlabError(Exception):
    """Something that the user can put right. The message names the cause."""


class TransientError(MomentlabError):
    """A failure that may not happen again, so the flow retries it."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that names the nearest choice, or all of them when none is near."""
    choices = list(choices)
    if nearest := get_close_matches(word, choices, n=1, cutoff=0.5):
        return f"Did you mean {nearest[0]!r}?"
    return f"Choose from {', '.join(choices[:20])}{', …' if len(choices) > 20 else ''}."
