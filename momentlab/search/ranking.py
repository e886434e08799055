"""Searching a whole library: rank the videos by their best frames, then let the model place the moments."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from momentlab.models.query import Query
from momentlab.search.finder import Finder
from momentlab.search.moments import Moment

if TYPE_CHECKING:
    from momentlab.search.index import Index

SHORTLIST = 100
SPANS_TRIED_FOR_EACH_RESULT = 3
DIRECTION_SLACK = 0.015  # What a moment that goes the right way may score above its best frames.
# A library within both is quick enough to read whole.
UNINDEXED_VIDEOS = 200
UNINDEXED_SECONDS = 5 * 3600


class Ranker:
    def __init__(self, finder: Finder) -> None:
        self.finder = finder

    def search(self, query: Query, videos: Sequence[str] | None, top: int, closest: bool) -> list[Moment]:
        """The best `top` moments of `videos`, or of all. Unless `closest`, only those that match well."""
        finder = self.finder
        least = -np.inf if closest or not finder.matches_text else finder.relevance.least_score(query)
        slack = 1e-4 if query.direction is None else DIRECTION_SLACK
        best: list[Moment] = []

        def bar() -> float:
            return max(least, best[-1].score) if len(best) == top else least

        for video, peak in self._shortlist(query, videos, SHORTLIST + top):
            if peak + slack < bar():  # A span's mean is no higher than its best frames.
                break
            if finder.catalogue.replaced([video]):
                continue
            for moment in self._occurrences(video, query, top, lambda: bar() - slack):
                if moment.score < bar():
                    break
                best = sorted([*best, moment], key=lambda found: -found.score)[:top]
        return best

    def _shortlist(self, query: Query, videos: Sequence[str] | None, most: int) -> list[tuple[str, float]]:
        """The `most` videos with the best frames, best first, and what those frames score."""
        finder = self.finder
        candidates = videos or finder.catalogue.ids
        if not finder.matches_text:
            return [(video, np.inf) for video in candidates]
        if videos is None and self._index:
            leading = self._index.best(finder.relevance.probe(query), most)
            names = finder.catalogue.by_id
            peaks = {video: peak for video_id, peak in leading for video in names.get(video_id, [])}
        else:
            peaks = {video: finder.curve(video, query).max() for video in candidates}
        return sorted(peaks.items(), key=lambda pair: (-pair[1], pair[0]))[:most]

    def _occurrences(self, video: str, query: Query, most: int, bar: Callable[[], float]) -> Iterator[Moment]:
        """A video's moments, less those that are only more of one already given."""
        timeline = self.finder.timeline(video)
        curve = self.finder.curve(video, query)
        moments = self.finder.moments(video, query, most_overlap=0)
        given: list[slice] = []
        rest = curve.copy()
        for moment in islice(moments, SPANS_TRIED_FOR_EACH_RESULT * most):
            steps = timeline.steps_of(moment.start_seconds, moment.end_seconds)
            if all(_valley_between(curve, steps, other) for other in given):
                given.append(steps)
                yield moment
            rest[steps] = -np.inf
            if self.finder.matches_text and rest.max() < bar():
                return

    @cached_property
    def _index(self) -> "Index | None":
        catalogue = self.finder.catalogue
        seconds = sum(catalogue.durations[video] for video in catalogue.ids)
        if len(catalogue.ids) <= UNINDEXED_VIDEOS and seconds <= UNINDEXED_SECONDS:
            return None
        from momentlab.search.index import Index

        with suppress(OSError):  # With no right or room to write it, every embedding is read instead.
            return Index(self.finder.layout.local / "index", catalogue.embeddings)
        return None


def _valley_between(curve: np.ndarray, one: slice, other: slice) -> bool:
    """Whether the thing stops between two spans: the curve falls over halfway to its floor."""
    between = curve[min(one.stop, other.stop) : max(one.start, other.start)]
    weaker = min(curve[one].mean(), curve[other].mean())
    halfway = (weaker + np.percentile(curve, 5)) / 2
    return bool(len(between) and between.min() < halfway < weaker)
