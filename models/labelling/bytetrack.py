"""ByteTrack (Zhang et al., ECCV 2022): linking the boxes of one kind of object from frame to frame.

The maintained library, Roboflow's `trackers`, requires the desktop build of OpenCV, which a bare server
cannot load. The filter's noise and the life of a track are set as they are there, to give the same tracks.
"""

from itertools import count

import numpy as np
from scipy.optimize import linear_sum_assignment

from momentlab.metrics.tracks import box_iou

MIN_IOU = 0.2
BUFFER = 0.3  # Frames are a second apart, so boxes are compared with this share added on each side.
MAX_MISSES = 3  # How long a track waits for its object to be seen again.
MAX_MISSES_UNCONFIRMED = 1

TRANSITION = np.array([[1.0, 1.0], [0.0, 1.0]])  # Constant velocity.
PROCESS_NOISE = 0.01 * np.eye(2)
MEASUREMENT_NOISE = 0.1


class Track:
    """A Kalman filter for each of a box's four coordinates. Being alike, they share one covariance."""

    def __init__(self, box: np.ndarray) -> None:
        self.state = np.stack([box, np.zeros(4)])  # The coordinates, then their velocities.
        self.covariance = np.eye(2)
        self.misses = 0
        self.number: int | None = None  # Given when a second match confirms the track.

    @property
    def box(self) -> np.ndarray:
        return self.state[0]

    @property
    def is_lost(self) -> bool:
        return self.misses > (MAX_MISSES_UNCONFIRMED if self.number is None else MAX_MISSES)

    def predict(self) -> None:
        self.state = TRANSITION @ self.state
        self.covariance = TRANSITION @ self.covariance @ TRANSITION.T + PROCESS_NOISE
        self.misses += 1

    def correct(self, box: np.ndarray) -> None:
        gain = self.covariance[:, 0] / (self.covariance[0, 0] + MEASUREMENT_NOISE)
        self.state = self.state + np.outer(gain, box - self.box)
        self.covariance = self.covariance - np.outer(gain, self.covariance[0])
        self.misses = 0


class ByteTrack:
    """A box that scores below `threshold` may carry on a track, though it cannot start one."""

    def __init__(self, threshold: float) -> None:
        self._threshold = threshold
        self._tracks: list[Track] = []
        self._numbers = count()

    def update(self, boxes: np.ndarray, scores: np.ndarray) -> dict[int, int]:
        """From the next frame's boxes, (count, 4), to the number of the track for each row that has one."""
        confident = np.flatnonzero(scores >= self._threshold)
        faint = np.flatnonzero(scores < self._threshold)
        numbers = self._advance(boxes, confident, faint)
        if any(row not in numbers for row in confident):
            # An object may be in one frame only, so that frame is shown again to confirm its new track.
            numbers = self._advance(boxes, confident, faint)
        return numbers

    def _advance(self, boxes: np.ndarray, confident: np.ndarray, faint: np.ndarray) -> dict[int, int]:
        for track in self._tracks:
            track.predict()
        matches = _associate(self._tracks, boxes, confident)
        unmatched = [track for track in self._tracks if track not in matches.values()]
        matches |= _associate(unmatched, boxes, faint)

        numbers = {}
        for row, track in matches.items():
            track.correct(boxes[row])
            if track.number is None:
                track.number = next(self._numbers)
            numbers[row] = track.number
        self._tracks = [track for track in self._tracks if not track.is_lost]
        self._tracks += [Track(boxes[row]) for row in confident if row not in matches]
        return numbers


def _associate(tracks: list[Track], boxes: np.ndarray, rows: np.ndarray) -> dict[int, Track]:
    """The track for each of these rows of `boxes`, by the assignment with the greatest total IoU."""
    if not tracks or not len(rows):
        return {}
    predicted = np.stack([track.box for track in tracks])
    overlaps = box_iou(_buffered(predicted)[:, None], _buffered(boxes[rows]))
    pairs = zip(*linear_sum_assignment(overlaps, maximize=True), strict=True)
    return {int(rows[box]): tracks[track] for track, box in pairs if overlaps[track, box] >= MIN_IOU}


def _buffered(boxes: np.ndarray) -> np.ndarray:
    margins = BUFFER * (boxes[:, 2:] - boxes[:, :2])
    return boxes + np.hstack([-margins, margins])
