"""Searching a library: rank its windows by their best frames, then let the model place the moments."""

import heapq
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain, islice

import numpy as np

from momentlab.search.finder import Finder
from momentlab.search.index import widened
from momentlab.search.shortlist import Shortlist
from momentlab.search.weigher import Answer, Found, Span
from momentlab.search.windows import floor_of
from momentlab.storage.marks import WRONG

SPANS_TRIED_FOR_EACH_RESULT = 3
# These are in log odds.
SLACK = 0.1  # What a span may have over its window's best step, in the context of each.
LATER_SLACK = 0.3  # Over the best step that is left, which has no context yet.
DIRECTION_SLACK = 1.3
REAL_PEAK = 2  # A span that is so much better than its neighbour is not just more of it.


@dataclass
class Leaders:
    """The best moments so far. A video's best needs odds of `least`, and its others `least_for_more`."""

    top: int
    least: float
    least_for_more: float
    moments: list[tuple[str, Found]] = field(default_factory=list)

    @property
    def is_full(self) -> bool:
        return len(self.moments) == self.top

    @property
    def bar(self) -> float:
        return self.moments[-1][1].odds if self.is_full else self.least

    def add(self, video: str, found: Found) -> None:
        ranked = sorted([*self.moments, (video, found)], key=lambda pair: -pair[1].odds)
        best = dict(reversed(ranked))
        needs = (self.least if best[name] is one else self.least_for_more for name, one in ranked)
        self.moments = [pair for pair, need in zip(ranked, needs, strict=True) if pair[1].odds >= need]
        del self.moments[self.top :]


# A window's next moment, if it counts as one, and the most that any after it could have.
Progress = tuple[Found | None, float]


def best_moments(finder: Finder, shortlist: Shortlist, leaders: Leaders) -> list[tuple[str, Found]]:
    """Whichever window could give the best moment is asked for one more, until none could."""
    question = shortlist.question
    slack = DIRECTION_SLACK if question.has_direction else SLACK
    for batch in shortlist.batches(leaders.top):
        queue = [
            (-(peak + slack), video, number, _moments(finder, video, answer, leaders))
            for number, (peak, video, answer) in enumerate(batch)
        ]
        heapq.heapify(queue)
        while queue and -queue[0][0] >= leaders.bar:
            _, video, number, moments = heapq.heappop(queue)
            for found, hope in islice(moments, 1):
                if found and found.mark != WRONG:
                    leaders.add(video, found)
                heapq.heappush(queue, (-hope, video, number, moments))
        # The index knows little of what is unwanted, so its next windows may be the answer.
        if leaders.is_full or not question.unwanted:
            break
    return leaders.moments


def _moments(finder: Finder, video: str, answer: Answer, leaders: Leaders) -> Iterator[Progress]:
    if finder.catalogue.replaced([video]):
        return
    answer = replace(answer, video=widened(answer.video))
    claim = answer.question.wanted
    if claim is None or answer.question.unwanted:  # A model's spans would run over what is ruled out.
        yield from ((found, np.inf) for found in answer.occurrences(leaders.bar))
        return
    spans = finder.search_in(answer.video_id, answer.video, claim.query)
    tried = (span for span, _ in islice(spans, SPANS_TRIED_FOR_EACH_RESULT * leaders.top))
    yield from _distinct(chain(answer.marked_right(), tried), answer, leaders.least_for_more)


def _distinct(spans: Iterable[Span], answer: Answer, least_for_more: float) -> Iterator[Progress]:
    """The model's spans, less those that are only more of one already given, while any may still count."""
    given: list[tuple[slice, float]] = []
    rest = answer.odds.copy()
    floor = floor_of(answer.odds)
    for span in spans:
        steps = answer.video.steps_of(*span)
        found = answer.on(*span)
        neighbours = (odds for other, odds in given if not valley_between(answer.odds, floor, steps, other))
        is_new = found.odds > max(neighbours, default=-np.inf) + REAL_PEAK
        if is_new:
            given.append((steps, found.odds))
        rest[steps] = -np.inf
        could_lead = rest.max() > max(odds for _, odds in given)
        hope = rest.max() + LATER_SLACK
        yield found if is_new else None, hope
        if not could_lead and hope < least_for_more:
            return


def valley_between(curve: np.ndarray, floor: float, one: slice, other: slice) -> bool:
    """Whether the thing stops between two spans: the curve falls over halfway to its floor."""
    between = curve[min(one.stop, other.stop) : max(one.start, other.start)]
    weaker = min(curve[one].mean(), curve[other].mean())
    halfway = (weaker + floor) / 2
    return bool(len(between) and between.min() < halfway < weaker)
