"""Searching a whole library: rank the videos by their best frames, then let the model place the moments."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice

import numpy as np

from momentlab.models.query import Query
from momentlab.tasks.finder import Finder
from momentlab.tasks.moments import Moment

SHORTLIST = 100
SPANS_TRIED_FOR_EACH_RESULT = 3
DIRECTION_SLACK = 0.015  # What a moment that goes the right way may score above its best frames.


def search(
    finder: Finder, query: Query, videos: Sequence[str] | None, top: int, closest: bool
) -> list[Moment]:
    """The best `top` moments of `videos`, or of all. Unless `closest`, only those that match well enough."""
    least = -np.inf if closest or not finder.matches_text else finder.relevance.least_score(query)
    slack, best = 1e-4 if query.direction is None else DIRECTION_SLACK, list[Moment]()

    def bar() -> float:
        return max(least, best[-1].score) if len(best) == top else least

    for video, peak in finder.peaks(query, videos, SHORTLIST + top):
        if peak + slack < bar():  # A span's mean is no higher than its best frames.
            break
        if finder.catalogue.replaced([video]):
            continue
        for moment in _occurrences(finder, video, query, top, lambda: bar() - slack):
            if moment.score < bar():
                break
            best = sorted([*best, moment], key=lambda found: -found.score)[:top]
    return best


def _occurrences(
    finder: Finder, video: str, query: Query, most: int, bar: Callable[[], float]
) -> Iterator[Moment]:
    """A video's moments, less those that are only more of one already given."""
    timeline = finder.timeline(video)
    curve = finder.curve(video, query)
    given: list[slice] = []
    rest = curve.copy()
    for moment in islice(finder.moments(video, query, most_overlap=0), SPANS_TRIED_FOR_EACH_RESULT * most):
        steps = timeline.steps_of(moment.start_seconds, moment.end_seconds)
        if all(_valley_between(curve, steps, other) for other in given):
            given.append(steps)
            yield moment
        rest[steps] = -np.inf
        if finder.matches_text and rest.max() < bar():
            return


def _valley_between(curve: np.ndarray, one: slice, other: slice) -> bool:
    """Whether the thing stops between two spans: the curve falls over halfway to its floor."""
    between = curve[min(one.stop, other.stop) : max(one.start, other.start)]
    weaker = min(curve[one].mean(), curve[other].mean())
    return bool(len(between) and between.min() < (weaker + np.percentile(curve, 5)) / 2 < weaker)
