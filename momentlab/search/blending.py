"""One list from what is seen and what is said. Talk that only mentions a thing must not bury its sight."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from momentlab.models.vectors import logit, sigmoid
from momentlab.search.moments import BOTH, SPEECH, WEAK, Match
from momentlab.search.passages import EXACT
from momentlab.storage.marks import RIGHT

PLAUSIBLE = 0.25  # A picture that is so probable gives up a leading place only to the very words.
LEADING = 2
VERY_WORDS = round(float(sigmoid(EXACT)), 4)  # The least probability that those have.
AGREEMENT = 0.7  # In log odds: how far such a picture moves up when it is spoken of too.


def united(seen: Sequence[Match], heard: Sequence[Match]) -> list[Match]:
    """Each moment once. What is both seen and said has the span and the probability of what is seen."""
    by_video = defaultdict(list)
    for said in sorted(heard, key=_chance, reverse=True):
        by_video[said.video].append(said)
    kept = []
    absorbed = set()
    for sight in seen:
        meanwhile = [said for said in by_video[sight.video] if _coincide(sight, said)]
        if not meanwhile or _chance(meanwhile[0]) < WEAK:
            kept.append(sight)
            absorbed.update(meanwhile)
        elif _chance(sight) >= WEAK:
            kept.append(replace(sight, found_in=BOTH, quote=meanwhile[0].quote))
            absorbed.update(meanwhile)
        elif _chance(sight) >= PLAUSIBLE:
            kept.append(sight)
    return kept + [said for said in heard if said not in absorbed]


def best_first(matches: Sequence[Match]) -> list[Match]:
    """Speech never comes before a likely picture. The order among those of one source stays as it is."""
    ranked = sorted(matches, key=partial(_standing, most_for_loose_talk=PLAUSIBLE), reverse=True)
    rest = sorted(ranked[LEADING:], key=partial(_standing, most_for_loose_talk=WEAK), reverse=True)
    return ranked[:LEADING] + rest


def _standing(match: Match, most_for_loose_talk: float) -> tuple[bool, float, bool, float]:
    chance = _chance(match)
    place = chance
    if match.found_in == SPEECH:
        place = min(chance, WEAK if chance >= VERY_WORDS else most_for_loose_talk)
    elif match.found_in == BOTH:
        place = float(sigmoid(logit(chance) + AGREEMENT))
    return match.mark == RIGHT, place, match.found_in != SPEECH, chance


def _chance(match: Match) -> float:
    """With no text encoder for the features, a picture has no probability."""
    return WEAK if match.probability is None else match.probability


def _coincide(one: Match, other: Match) -> bool:
    shared = min(one.end_seconds, other.end_seconds) - max(one.start_seconds, other.start_seconds)
    return 2 * shared >= min(one.end_seconds - one.start_seconds, other.end_seconds - other.start_seconds)
