"""Every metric that applies to a set of answers, for `score` and `evaluate` alike."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from momentlab.metrics.grounding import per_query
from momentlab.metrics.ranking import (
    LENGTHS,
    LEVELS,
    MOMENT_THRESHOLDS,
    highlight_precision,
    moment_precision,
    top5_precision,
)  # fmt: skip
from momentlab.metrics.spans import Spans
from momentlab.metrics.tubes import tube_overlaps


@dataclass(frozen=True)
class TubeCase:
    truth: np.ndarray
    frame_seconds: float
    kind: str | None
    found: np.ndarray | None

    @classmethod
    def of(cls, query: Any, track: Any) -> "TubeCase | None":
        """For an annotation that knows its video's duration."""
        if query.tube is None or not query.duration_seconds:
            return None
        truth, frame_seconds = (
            query.tube.track(query.duration_seconds),
            query.duration_seconds / query.tube.frames_in_video,
        )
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
    values: dict[str, np.ndarray] = {}
    official: dict[str, Any] = {"brief": {}}

    def put(metric: str, places: Sequence[int], column: Any) -> None:
        values[metric] = np.full(len(cases), np.nan)
        values[metric][list(places)] = column

    if timed := [place for place, case in enumerate(cases) if case.truth]:
        for metric, column in per_query(
            [cases[i].windows for i in timed], [cases[i].truth for i in timed]
        ).items():
            put(metric, timed, column)
    for name, (low, high) in {"full": (0, np.inf), **LENGTHS}.items():
        truths = {i: [span for span in cases[i].truth if low < span[1] - span[0] <= high] for i in timed}
        if places := [place for place in timed if truths[place]]:
            average, first = moment_precision([cases[i].windows for i in places], [truths[i] for i in places])
            put("map" if name == "full" else f"map_{name}", places, average.mean(axis=1))
            official[name] = {
                "MR-mAP": _by_threshold(average) | {"average": _percent(average)},
                "MR-R1": _by_threshold(first),
            }
            official["brief"][f"MR-{name}-mAP"] = _percent(average)
    if timed:
        for kind, threshold in (("R1", "0.5"), ("R1", "0.7"), ("mAP", "0.5"), ("mAP", "0.75")):
            official["brief"][f"MR-full-{kind}@{threshold}"] = official["full"][f"MR-{kind}"][threshold]

    if any(case.saliency is not None for case in cases):
        rated = {
            i: (case.saliency or [], case.ratings) for i, case in enumerate(cases) if case.ratings is not None
        }
        if places := [place for place in rated if cases[place].category is None]:
            average, hit = highlight_precision(*zip(*(rated[i] for i in places), strict=True))
            put("highlight_map", places, average[:, -1])
            put("hit@1", places, hit[:, -1])
            for number, level in enumerate(LEVELS):
                figures = {"mAP": _percent(average[:, number]), "Hit1": _percent(hit[:, number])}
                official[f"HL-min-{level}"] = {f"HL-{name}": figure for name, figure in figures.items()}
                official["brief"] |= {f"HL-min-{level}-{name}": figure for name, figure in figures.items()}
        if places := [place for place in rated if cases[place].category is not None]:
            # Weighted so that the mean over queries is the mean over categories.
            sizes = Counter(cases[place].category for place in places)
            weights = [len(places) / len(sizes) / sizes[cases[place].category] for place in places]
            put("top5_map", places, np.multiply([top5_precision(*rated[place]) for place in places], weights))
    tubes = {place: case.tube for place, case in enumerate(cases) if case.tube}
    if any(tube.found is not None for tube in tubes.values()):
        scored = {
            place: tube_overlaps(
                tube.truth, tube.frame_seconds, [*cases[place].windows, (0, 0)][0], tube.found
            )
            for place, tube in tubes.items()
        }
        for group in dict.fromkeys([None, *(tube.kind for tube in tubes.values())]):
            places = [place for place, tube in tubes.items() if group in (None, tube.kind)]
            in_time, volume = np.array([scored[place] for place in places]).T
            columns = {
                "m_tiou": in_time,
                "m_viou": volume,
                "viou@0.3": volume > 0.3,
                "viou@0.5": volume > 0.5,
            }
            for metric, column in columns.items():
                put(f"{metric}_{group}" if group else metric, places, column)
    return values, official


def _by_threshold(table: np.ndarray) -> dict[str, float]:
    return {
        str(threshold): _percent(column) for threshold, column in zip(MOMENT_THRESHOLDS, table.T, strict=True)
    }


def _percent(shares: np.ndarray) -> float:
    return round(100 * float(shares.mean()), 2)
