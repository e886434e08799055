"""Where in a large library to look, the likeliest place first.

The index's rows give a rough order. The scenes around the best of them are then weighed all at once,
without their captions and each as if it were a whole video.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numkong
import numpy as np

from momentlab.search.background import Background
from momentlab.search.feedback import Lesson
from momentlab.search.index import STEPS_IN_ROW, Index
from momentlab.search.question import Question
from momentlab.search.relevance import SCENE_STEPS, Elsewhere, step_odds

ROWS_IN_CELL = 15  # One lead stands for so many.
SCENES_FOR_ROOT = 0.7  # The scenes weighed at a time, for the square root of the number of rows.
LEAST_SCENES = 300
ROWS_FOR_EACH_SCENE = 8


class Lead(NamedTuple):
    """Rows of a video that may answer the question."""

    estimate: float  # In log odds.
    video_id: str
    row: int
    until: int | None = None


def leads(index: Index, estimates: np.ndarray, question: Question, lesson: Lesson) -> Iterator[Lead]:
    count = scenes_at_a_time(len(estimates))
    for rows in _best_rows(estimates, ROWS_FOR_EACH_SCENE * count):
        numbers, own_rows = index.numbers_of(rows)
        _, firsts = np.unique(numbers * len(estimates) + own_rows // ROWS_IN_CELL, return_index=True)
        firsts.sort()
        for chosen in np.split(firsts, range(count, len(firsts), count)):
            places = [(str(index.ids[numbers[one]]), int(own_rows[one])) for one in chosen]
            yield from sorted(_weighed(index, places, question, lesson), reverse=True)


def scenes_at_a_time(rows: int) -> int:
    return max(LEAST_SCENES, round(SCENES_FOR_ROOT * math.sqrt(rows)))


def _best_rows(estimates: np.ndarray, count: int) -> Iterator[np.ndarray]:
    """All that are above minus infinity, the best first. Sorting them at once would outlast a search."""
    ceiling = np.inf
    while ceiling > -np.inf:
        floor = np.partition(estimates, -count)[-count] if count < len(estimates) else -np.inf
        rows = np.flatnonzero((estimates > floor) & (estimates <= ceiling))
        if len(rows):
            yield rows[np.argsort(-estimates[rows])]
        ceiling = floor
        count *= 8


def _weighed(
    index: Index, places: Sequence[tuple[str, int]], question: Question, lesson: Lesson
) -> list[Lead]:
    """For each video and row, the best step of the scene around it."""
    scenes = [(video_id, _scene(len(index.timeline(video_id)), row)) for video_id, row in places]
    vectors = [_filled(index.timeline(video_id).vectors[steps]) for video_id, steps in scenes]
    logits = np.stack([_filled(index.logits(video_id)[steps]) for video_id, steps in scenes])

    def cosines(vector: np.ndarray) -> np.ndarray:
        halved = vector.astype(np.float16)
        return np.array([np.asarray(numkong.dot(scene, halved)) for scene in vectors], np.float32)

    odds = step_odds(question, cosines, Background.from_logits(logits), Elsewhere())
    if lesson.weights is not None:
        odds += cosines(lesson.weights)
    peaks = zip(scenes, odds.max(axis=1).tolist(), odds.argmax(axis=1).tolist(), strict=True)
    return [
        Lead(peak, video_id, (steps.start + step % (steps.stop - steps.start)) // STEPS_IN_ROW)
        for (video_id, steps), peak, step in peaks
    ]


def _scene(length: int, row: int) -> slice:
    first = max(min(row * STEPS_IN_ROW - SCENE_STEPS // 2, length - SCENE_STEPS), 0)
    return slice(first, min(first + SCENE_STEPS, length))


def _filled(by_step: np.ndarray) -> np.ndarray:
    """A video that is shorter than a scene is repeated."""
    return by_step if len(by_step) == SCENE_STEPS else by_step[np.arange(SCENE_STEPS) % len(by_step)]
