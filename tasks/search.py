"""Searching a whole library: shortlist videos by their best frame, then let the model place the moments."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from momentlab.models.query import Query
from momentlab.tasks.finder import Finder
from momentlab.tasks.moments import Moment

SHORTLIST = 100
SPANS_TRIED_FOR_EACH_RESULT = 3


def search(finder: Finder, query: Query, videos: Sequence[str], top: int, closest: bool) -> list[Moment]:
    """The best `top` moments, best first. Unless `closest`, only those that match well enough."""
    if len(videos) > SHORTLIST + top and finder.matches_text:
        peaks = {video: finder.curve(video, query).max() for video in videos}
        videos = sorted(videos, key=lambda video: -peaks[video])[: SHORTLIST + top]
    least = -np.inf if closest or not finder.matches_text else finder.relevance.least_score(query)
    best: list[Moment] = []
    for video in videos:
        for moment in _occurrences(finder, video, query, top):
            if moment.score < least or (len(best) == top and moment.score <= best[-1].score):
                break
            best = sorted([*best, moment], key=lambda found: -found.score)[:top]
    return best


def _occurrences(finder: Finder, video: str, query: Query, most: int) -> Iterator[Moment]:
    """A video's moments, less those that are only more of one already given."""
    timeline = finder.timeline(video)
    curve = finder.curve(video, query)
    given: list[slice] = []
    for moment in islice(finder.moments(video, query, most_overlap=0), SPANS_TRIED_FOR_EACH_RESULT * most):
        steps = timeline.steps_of(moment.start_seconds, moment.end_seconds)
        if all(_valley_between(curve, steps, other) for other in given):
            given.append(steps)
            yield moment


def _valley_between(curve: np.ndarray, one: slice, other: slice) -> bool:
    """Whether the thing stops between two spans: the curve falls over halfway to its floor."""
    between = curve[min(one.stop, other.stop) : max(one.start, other.start)]
    weaker = min(curve[one].mean(), curve[other].mean())
    return bool(len(between) and between.min() < (weaker + np.percentile(curve, 5)) / 2 < weaker)
