"""Every metric that applies to a set of answers, for `score` and `evaluate` alike."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from momentlab.metrics.average_precision import (
    LENGTHS,
    LEVELS,
    MOMENT_THRESHOLDS,
    highlight_precision,
    moment_precision,
    top5_precision,
)
from momentlab.metrics.grounding import per_query, percent
from momentlab.metrics.spans import Spans
from momentlab.metrics.tracks import tube_overlaps


@dataclass(frozen=True)
class TubeCase:
    truth: np.ndarray
    frame_seconds: float
    kind: str | None
    found: np.ndarray | None

    @classmethod
    def of(cls, query: Any, track: Any) -> TubeCase | None:
        """For an annotation that knows its video's duration."""
        if query.tube is None or not query.duration_seconds:
            return None
        truth = query.tube.track(query.duration_seconds)
        frame_seconds = query.duration_seconds / query.tube.frames_in_video
        return cls(truth, frame_seconds, query.tube.kind, None if track is None else np.array(track))


@dataclass(frozen=True)
class Case:
    """A query's truth and a system's answer to it."""

    truth: Spans
    windows: Spans  # Start, end and score.
    ratings: np.ndarray | None = None
    category: str | None = None
    saliency: Sequence[float] | None = None
    tube: TubeCase | None = None


def measure(cases: Sequence[Case]) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    """Each metric for each query, NaN where it does not apply; and the figures in QVHighlights' layout."""
    report = _Report(cases)
    report.add_recall()
    report.add_moment_precision()
    if any(case.saliency is not None for case in cases):
        report.add_highlights()
        report.add_top5()
    report.add_tubes()
    return report.values, report.official


class _Report:
    """Each metric picks the cases to which it applies, and keeps them by their places among all."""

    def __init__(self, cases: Sequence[Case]) -> None:
        self.cases = dict(enumerate(cases))
        self.values: dict[str, np.ndarray] = {}
        self.official: dict[str, Any] = {"brief": {}}

    def add_recall(self) -> None:
        timed = {place: case for place, case in self.cases.items() if case.truth}
        if not timed:
            return
        windows = [case.windows for case in timed.values()]
        truths = [case.truth for case in timed.values()]
        for metric, column in per_query(windows, truths).items():
            self._put(metric, timed, column)

    def add_moment_precision(self) -> None:
        brief = self.official["brief"]
        for name, (shortest, longest) in {"full": (0, np.inf), **LENGTHS}.items():
            truths = self._truths_of_length(shortest, longest)
            if not truths:
                continue
            windows = [self.cases[place].windows for place in truths]
            average, first_hits = moment_precision(windows, list(truths.values()))
            self._put("map" if name == "full" else f"map_{name}", truths, average.mean(axis=1))
            self.official[name] = {
                "MR-mAP": _by_threshold(average) | {"average": percent(average.mean())},
                "MR-R1": _by_threshold(first_hits),
            }
            brief[f"MR-{name}-mAP"] = percent(average.mean())
        if "full" in self.official:
            for kind, threshold in (("R1", "0.5"), ("R1", "0.7"), ("mAP", "0.5"), ("mAP", "0.75")):
                brief[f"MR-full-{kind}@{threshold}"] = self.official["full"][f"MR-{kind}"][threshold]

    def add_highlights(self) -> None:
        ratings = self._ratings(has_category=False)
        if not ratings:
            return
        scores = [self.cases[place].saliency or [] for place in ratings]
        average, hit = highlight_precision(scores, list(ratings.values()))
        self._put("highlight_map", ratings, average[:, -1])
        self._put("hit@1", ratings, hit[:, -1])
        for number, level in enumerate(LEVELS):
            figures = {"mAP": percent(average[:, number].mean()), "Hit1": percent(hit[:, number].mean())}
            self.official[f"HL-min-{level}"] = {f"HL-{name}": figure for name, figure in figures.items()}
            self.official["brief"] |= {f"HL-min-{level}-{name}": figure for name, figure in figures.items()}

    def add_top5(self) -> None:
        ratings = self._ratings(has_category=True)
        if not ratings:
            return
        sizes = Counter(self.cases[place].category for place in ratings)
        column = []
        for place, table in ratings.items():
            case = self.cases[place]
            # Weighted so that the mean over queries is the mean over categories.
            weight = len(ratings) / len(sizes) / sizes[case.category]
            column.append(weight * top5_precision(case.saliency or [], table))
        self._put("top5_map", ratings, column)

    def add_tubes(self) -> None:
        tubes = {place: case.tube for place, case in self.cases.items() if case.tube}
        if all(tube.found is None for tube in tubes.values()):
            return
        overlaps = {}
        for place, tube in tubes.items():
            best_window = next(iter(self.cases[place].windows), (0, 0))
            overlaps[place] = tube_overlaps(tube.truth, tube.frame_seconds, best_window, tube.found)
        kinds = [tube.kind for tube in tubes.values()]
        for kind in dict.fromkeys([None, *kinds]):  # None stands for all of them.
            places = [place for place, tube in tubes.items() if kind in (None, tube.kind)]
            tiou, viou = np.array([overlaps[place] for place in places]).T
            columns = {"m_tiou": tiou, "m_viou": viou, "viou@0.3": viou > 0.3, "viou@0.5": viou > 0.5}
            for metric, column in columns.items():
                self._put(f"{metric}_{kind}" if kind else metric, places, column)

    def _truths_of_length(self, shortest_seconds: float, longest_seconds: float) -> dict[int, Spans]:
        truths: dict[int, Spans] = {}
        for place, case in self.cases.items():
            spans = [span for span in case.truth if shortest_seconds < span[1] - span[0] <= longest_seconds]
            if spans:
                truths[place] = spans
        return truths

    def _ratings(self, has_category: bool) -> dict[int, np.ndarray]:
        """TVSum's videos have a category, and QVHighlights' have none."""
        return {
            place: case.ratings
            for place, case in self.cases.items()
            if case.ratings is not None and (case.category is not None) == has_category
        }

    def _put(self, metric: str, places: Iterable[int], column: Any) -> None:
        self.values[metric] = np.full(len(self.cases), np.nan)
        self.values[metric][list(places)] = column


def _by_threshold(table: np.ndarray) -> dict[str, float]:
    columns = zip(MOMENT_THRESHOLDS, table.T, strict=True)
    return {str(threshold): percent(column.mean()) for threshold, column in columns}
