"""Searching a library: rank the videos by their best frames, then let the model place the moments."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, islice
from typing import TYPE_CHECKING

import numpy as np

from momentlab.library.selection import Parts
from momentlab.search.feedback import Lesson
from momentlab.search.finder import Finder
from momentlab.search.question import Question
from momentlab.search.relevance import GENERIC_SHARE, scale_of
from momentlab.search.weigher import Answer, Found, Span, Weigher
from momentlab.storage.marks import WRONG

if TYPE_CHECKING:
    from momentlab.search.index import Index

SHORTLIST = 100
SPANS_TRIED_FOR_EACH_RESULT = 3
# These are in log odds.
SLACK = 0.3  # What a span may have over the best step in its context.
DIRECTION_SLACK = 1.3
REAL_PEAK = 2  # A span that is so much better than its neighbour is not just more of it.
# A library within both is quick enough to read whole.
UNINDEXED_VIDEOS = 200
UNINDEXED_SECONDS = 5 * 3600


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

    @property
    def bar_for_more(self) -> float:
        return max(self.bar, self.least_for_more)

    def add(self, video: str, moments: Iterable[Found]) -> None:
        ranked = sorted(moments, key=lambda found: -found.odds)
        kept = [found for found in ranked[:1] if found.odds >= self.bar]
        kept += [found for found in ranked[1:] if found.odds >= self.bar_for_more]
        self.moments += [(video, found) for found in kept]
        self.moments.sort(key=lambda pair: -pair[1].odds)
        del self.moments[self.top :]


class Ranker:
    def __init__(self, finder: Finder, weigher: Weigher) -> None:
        self._finder = finder
        self._weigher = weigher

    def best(
        self, question: Question, lesson: Lesson, parts: Parts | None, leaders: Leaders
    ) -> list[tuple[str, Found]]:
        has_direction = question.wanted and question.wanted.query.direction
        slack = DIRECTION_SLACK if has_direction else SLACK
        for shortlist in self._shortlists(question, lesson, parts, SHORTLIST + leaders.top):
            peaks = {video: self._answer(question, lesson, parts, video).peak for video in shortlist}
            for video in sorted(peaks, key=lambda video: (-peaks[video], video)):
                if peaks[video] + slack < leaders.bar:
                    break
                if not self._finder.catalogue.replaced([video]):
                    answer = self._answer(question, lesson, parts, video)
                    leaders.add(video, self._moments(video, answer, leaders))
            # The index knows nothing of what is unwanted, so its next videos may be the answer.
            if leaders.is_full or not question.unwanted:
                break
        return leaders.moments

    def _answer(self, question: Question, lesson: Lesson, parts: Parts | None, video: str) -> Answer:
        within = parts[video] if parts else None
        return self._weigher.answer(question, lesson, self._finder.catalogue.ids[video], within)

    def _shortlists(
        self, question: Question, lesson: Lesson, parts: Parts | None, size: int
    ) -> Iterator[list[str]]:
        """A large library's videos, the likeliest first. Those with a mark take no place from the others."""
        catalogue = self._finder.catalogue
        videos = list(catalogue.ids if parts is None else parts)
        seconds = sum(catalogue.durations[video] for video in videos)
        is_small = len(videos) <= UNINDEXED_VIDEOS and seconds <= UNINDEXED_SECONDS
        if is_small or not self._index:
            yield videos
            return
        peaks = self._index.peaks_by_id(self._probe(question, lesson))
        peaks |= dict.fromkeys(lesson.marks, np.inf)
        videos.sort(key=lambda video: -peaks[catalogue.ids[video]])
        size += len(lesson.marks)
        yield from (videos[first : first + size] for first in range(0, len(videos), size))

    def _probe(self, question: Question, lesson: Lesson) -> np.ndarray:
        """The vector whose product with a frame goes most nearly as its odds."""
        average_noun = self._weigher.rivals.nouns.mean(axis=0)
        claim = question.wanted
        if claim is None:
            probe = average_noun - np.mean([one.query.matched_vector for one in question.unwanted], axis=0)
        elif claim.is_thing:
            probe = sum(claim.nouns.values()) - average_noun
        else:
            probe = claim.query.matched_vector - GENERIC_SHARE * average_noun * bool(claim.query.text)
        return probe if lesson.weights is None else probe + lesson.weights / scale_of(question).slope

    def _moments(self, video: str, answer: Answer, leaders: Leaders) -> Iterator[Found]:
        claim = answer.question.wanted
        if claim is None or answer.question.unwanted:  # A model's spans would run over what is ruled out.
            return answer.occurrences(leaders.bar)
        spans = self._finder.search_in(video, replace(claim.query, within=answer.within))
        tried = (span for span, _ in islice(spans, SPANS_TRIED_FOR_EACH_RESULT * leaders.top))
        moments = _distinct(chain(answer.marked_right(), tried), answer, leaders)
        return (found for found in moments if found.mark != WRONG)

    @cached_property
    def _index(self) -> "Index | None":
        from momentlab.search.index import Index

        with suppress(OSError):  # With no right or room to write it, every embedding is read instead.
            return Index(self._finder.layout.local / "index", self._finder.catalogue.embeddings)
        return None


def _distinct(spans: Iterable[Span], answer: Answer, leaders: Leaders) -> Iterator[Found]:
    """The model's spans, less those that are only more of one already given, while any may still count."""
    given: list[tuple[slice, float]] = []
    rest = answer.odds.copy()
    floor = floor_of(answer.odds)
    for span in spans:
        steps = answer.video.steps_of(*span)
        found = answer.on(*span)
        neighbours = (odds for other, odds in given if not valley_between(answer.odds, floor, steps, other))
        if found.odds > max(neighbours, default=-np.inf) + REAL_PEAK:
            given.append((steps, found.odds))
            yield found
        rest[steps] = -np.inf
        could_lead = rest.max() > max(leaders.bar, *(odds for _, odds in given))
        if not could_lead and rest.max() + SLACK < leaders.bar_for_more:
            return


def floor_of(curve: np.ndarray) -> float:
    return float(np.percentile(curve, 5))


def valley_between(curve: np.ndarray, floor: float, one: slice, other: slice) -> bool:
    """Whether the thing stops between two spans: the curve falls over halfway to its floor."""
    between = curve[min(one.stop, other.stop) : max(one.start, other.start)]
    weaker = min(curve[one].mean(), curve[other].mean())
    halfway = (weaker + floor) / 2
    return bool(len(between) and between.min() < halfway < weaker)
