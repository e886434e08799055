"""The windows of a library that are worth placing moments in, each with its odds."""

import heapq
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from momentlab.library.catalogue import Catalogue
from momentlab.library.selection import Parts
from momentlab.models.timeline import Timeline
from momentlab.search.feedback import Lesson
from momentlab.search.index import STEPS_IN_ROW, Index, rows_for
from momentlab.search.indexing import is_small
from momentlab.search.leads import Lead, leads, scenes_at_a_time
from momentlab.search.question import Question
from momentlab.search.relevance import GENERIC_SHARE, Elsewhere, scale_of
from momentlab.search.weigher import Answer, Span, Weigher
from momentlab.search.windows import WHOLE_STEPS, Windows
from momentlab.storage.marks import RIGHT

# Numbers of windows beyond the results wanted, as shares of the scenes that `leads` weighs at a time.
LEAST_WEIGHED = 0.08
MOST_WEIGHED = 0.8
# Direction counts only once a moment is placed, so more windows could lead than there is time to try.
WEIGHED_FOR_DIRECTION = 0.4
TRIED_FOR_DIRECTION = 0.14
MOST_HELD = 500

_peak = attrgetter("peak")


class Candidate(NamedTuple):
    peak: float
    video: str
    answer: Answer


@dataclass(frozen=True)
class Shortlist:
    catalogue: Catalogue
    weigher: Weigher
    question: Question
    lesson: Lesson
    parts: Parts | None

    def batches(self, top: int) -> Iterator[list[Candidate]]:
        """The first should hold the `top` best. A later one is for when those give too few moments."""
        videos = self.catalogue.ids if self.parts is None else self.parts
        is_narrow = self.parts is not None and is_small([self.catalogue.durations[one] for one in videos])
        if is_narrow or not self.weigher.index:
            every = chain.from_iterable(map(self._all_of, videos))
            # Without an index, each window holds its whole video in memory.
            yield list(every) if self.weigher.index else heapq.nlargest(top + MOST_HELD, every, _peak)
            return
        weighed = self._by_estimate(self.weigher.index)
        scenes = scenes_at_a_time(len(self.weigher.index))
        has_direction = self.question.has_direction
        least = top + scenes * (WEIGHED_FOR_DIRECTION if has_direction else LEAST_WEIGHED)
        tried = top + round(scenes * TRIED_FOR_DIRECTION) if has_direction else None
        while batch := _while_promising(weighed, top, least, top + scenes * MOST_WEIGHED):
            yield sorted(batch, key=_peak, reverse=True)[:tried]

    def _all_of(self, video: str) -> Iterator[Candidate]:
        video_id = self.catalogue.ids[video]
        answer = self.weigher.answer(self.question, self.lesson, video_id)
        found: Iterator[slice | None] = iter([slice(0, WHOLE_STEPS)])
        if len(answer.video) > WHOLE_STEPS:
            curve = rows_for(answer.video.vectors @ self._probe()[:, None])[:, 0]
            windows = Windows(curve)
            marked = (windows.around(lead.row, lead.until) for lead in self._marked(video_id))
            best_first = np.argsort(-answer.odds, kind="stable") // STEPS_IN_ROW
            found = chain(marked, map(windows.around, best_first.tolist()))
        for steps in filter(None, found):
            if span := self._allowed(video, answer.video, steps):
                part = answer.part(span)
                yield Candidate(part.peak, video, part)

    def _by_estimate(self, index: Index) -> Iterator[tuple[float, Candidate]]:
        estimates = index.estimates(self._probe() * scale_of(self.question).slope)
        windows: dict[str, Windows] = {}
        elsewhere: dict[str, Elsewhere] = defaultdict(Elsewhere)
        marked = chain.from_iterable(map(self._marked, self.lesson.marks))
        likeliest = leads(index, self._filtered(index, estimates), self.question, self.lesson)
        for estimate, video_id, row, until in chain(marked, likeliest):
            if video_id not in windows:
                windows[video_id] = Windows(estimates[index.rows_of(video_id)])
            if steps := windows[video_id].around(row, until):
                for video in self.catalogue.by_id[video_id]:
                    if span := self._allowed(video, index.timeline(video_id), steps):
                        answer = self.weigher.near(
                            self.question, self.lesson, video_id, span, elsewhere[video_id]
                        )
                        yield estimate, Candidate(answer.peak, video, answer)

    def _filtered(self, index: Index, estimates: np.ndarray) -> np.ndarray:
        if self.parts is None:
            return estimates
        passing = np.full_like(estimates, -np.inf)
        for video, span in self.parts.items():
            video_id = self.catalogue.ids[video]
            rows = index.rows_of(video_id)
            inside = _rows_of(index.timeline(video_id).steps_of(*span)) if span else slice(None)
            passing[rows][inside] = estimates[rows][inside]
        return passing

    def _allowed(self, video: str, timeline: Timeline, steps: slice) -> Span | None:
        """What the filters leave of a window."""
        if self.parts is not None and video not in self.parts:
            return None
        span = self.parts[video] if self.parts else None
        passing = timeline.steps_of(*span) if span else slice(0, len(timeline))
        first = max(steps.start, passing.start)
        stop = min(steps.stop, passing.stop)
        return (float(timeline.edges[first]), float(timeline.edges[stop])) if first < stop else None

    def _marked(self, video_id: str) -> Iterator[Lead]:
        """What was marked right is weighed whatever its estimate, and is not cut in two."""
        for mark in self.lesson.marks.get(video_id, []):
            if mark["verdict"] == RIGHT:
                timeline = self.weigher.timeline(video_id)
                rows = _rows_of(timeline.steps_of(mark["start_seconds"], mark["end_seconds"]))
                yield Lead(np.inf, video_id, rows.start, rows.stop - 1)

    def _probe(self) -> np.ndarray:
        """The vector whose product with a frame goes most nearly as its odds."""
        question = self.question
        average_noun = self.weigher.average_noun
        claim = question.wanted
        if claim is None:
            probe = average_noun - np.mean([one.query.matched_vector for one in question.unwanted], axis=0)
        elif claim.is_thing:
            probe = sum(claim.nouns.values()) - average_noun
        else:
            probe = claim.query.matched_vector - GENERIC_SHARE * average_noun * bool(claim.query.text)
        return (
            probe if self.lesson.weights is None else probe + self.lesson.weights / scale_of(question).slope
        )


def _while_promising(
    weighed: Iterator[tuple[float, Candidate]], top: int, least: float, most: float
) -> list[Candidate]:
    """Take windows until none could be among the best, even if it beat its estimate by the most yet seen."""
    batch = []
    best: list[float] = []
    surprise = -np.inf
    count = 0
    for estimate, candidate in weighed:
        batch.append(candidate)
        if estimate == np.inf:
            continue
        count += 1
        surprise = max(surprise, candidate.peak - estimate)
        (heapq.heappush if len(best) < top else heapq.heappushpop)(best, candidate.peak)
        if count >= most or (count >= least and estimate + surprise < best[0]):
            break
    return batch


def _rows_of(steps: slice) -> slice:
    return slice(steps.start // STEPS_IN_ROW, (steps.stop - 1) // STEPS_IN_ROW + 1)
