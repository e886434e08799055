"""One list from what is seen and what is said. Talk that only mentions a thing must not bury its sight."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from momentlab.models.vectors import logit, sigmoid
from momentlab.search.moments import BOTH, PICTURES, SPEECH, WEAK, Match
from momentlab.search.passages import EXACT
from momentlab.storage.marks import RIGHT

PLAUSIBLE = 0.25  # A picture that is at least so probable comes before any speech but the very words.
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
    """The order among those of one source stays as it is."""
    return sorted(matches, key=_standing, reverse=True)


def _standing(match: Match) -> tuple[bool, float]:
    chance = _chance(match)
    if match.found_in == SPEECH:
        chance = min(chance, WEAK if chance >= VERY_WORDS else PLAUSIBLE) - 1e-6
    elif match.found_in != PICTURES:
        chance = float(sigmoid(logit(chance) + AGREEMENT))
    return match.mark == RIGHT, chance


def _chance(match: Match) -> float:
    """With no text encoder for the features, a picture has no probability."""
    return WEAK if match.probability is None else match.probability


def _coincide(one: Match, other: Match) -> bool:
    shared = min(one.end_seconds, other.end_seconds) - max(one.start_seconds, other.start_seconds)
    return 2 * shared >= min(one.end_seconds - one.start_seconds, other.end_seconds - other.start_seconds)
