"""Linking a detector's boxes into tubes, and choosing the tube that a sentence is about."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

import numpy as np

from momentlab.errors import MomentlabError
from momentlab.metrics.tubes import area
from momentlab.models.detectors import Detection, Detector
from momentlab.models.image_text import ImageText, plain_text
from momentlab.models.query import Query
from momentlab.models.timeline import Timeline
from momentlab.models.vocabulary import LOGIT_SCALE, SYNONYMS

FAINTEST = 0.3  # A box this unsure may carry on a tube, though it cannot start one.
PATIENCE_STEPS = 3  # How long a tube waits for its thing to be seen again.
LOOK_EVERY_STEPS = 8
LOOKED_AT = 5  # Of the tubes in a frame, only so many of the largest are embedded.
SIZE_WEIGHT, PRESENCE_WEIGHT, SUBJECT_BONUS = 2, 4, 20
PEOPLE = (
    "people|persons?|m[ae]n|wom[ae]n|boys?|girls?|child|children|kids?|bab(?:y|ies)|toddlers?|adults?|guys?|"
    "lad(?:y|ies)|players?|someone|somebody|he|she|who"
)


@dataclass
class Tube:
    number: int
    label: str
    boxes: dict[int, Detection] = field(default_factory=dict)  # By step.
    looks: dict[int, np.ndarray] = field(default_factory=dict)  # The embeddings of a few of its crops.

    def inside(self, steps: slice) -> list[int]:
        if steps.stop <= next(iter(self.boxes)) or steps.start > next(reversed(self.boxes)):
            return []
        return [step for step in range(steps.start, steps.stop) if step in self.boxes]

    def track(self, video: Timeline, steps: Sequence[int]) -> np.ndarray:
        return np.c_[video.middles[list(steps)], [self.boxes[step].box for step in steps]]


def find_tubes(
    video: Timeline, detector: Detector, threshold: float, encoder: ImageText | None
) -> list[Tube]:
    frames = detector.detect(video.stream(video.middles), min(FAINTEST, threshold))
    tubes = link(frames, video.cuts, threshold)
    if encoder and len(tubes) > 1:
        wanted = sorted(_looks(tubes), key=lambda pair: pair[0])
        crops = (
            picture.crop(_pixels(tube.boxes[step].box, picture.size))
            for (step, tube), picture in zip(
                wanted, video.stream(video.middles[[s for s, _ in wanted]]), strict=True
            )
        )
        for (step, tube), vector in zip(wanted, encoder.embed_pictures(crops), strict=True):
            tube.looks[step] = vector
    return tubes


def link(frames: Iterable[Sequence[Detection]], cuts: np.ndarray, threshold: float) -> list[Tube]:
    """ByteTrack, for each label and each shot apart."""
    try:
        import supervision
        from trackers import BIoU, ByteTrackTracker
    except ImportError as error:
        raise MomentlabError(
            f"The tracker needs OpenCV's system libraries: on Debian, libgl1 and libglib2.0-0 ({error})."
        ) from None

    def start() -> Any:
        # Frames are a second apart, so boxes are compared with a margin around them.
        return ByteTrackTracker(PATIENCE_STEPS, 30, threshold, 1, 0.2, threshold, iou=BIoU(buffer_ratio=0.3))

    tubes: dict[tuple, Tube] = {}
    shots = np.cumsum(cuts).tolist()
    for shot, steps in groupby(enumerate(frames), key=lambda pair: shots[pair[0]]):
        trackers: dict[str, Any] = defaultdict(start)
        for step, detections in steps:
            for label in sorted({*trackers, *(detection.label for detection in detections)}):
                own = [detection for detection in detections if detection.label == label]
                boxes = supervision.Detections(
                    1000 * np.reshape([detection.box for detection in own], (-1, 4)),
                    confidence=np.array([detection.score for detection in own]),
                    data={"place": np.arange(len(own))},
                )
                tracked = trackers[label].update(boxes)
                if own and ((tracked.tracker_id < 0) & (tracked.confidence >= threshold)).any():
                    tracked = trackers[label].update(boxes)  # It names a new track on its second sight.
                for place, name in zip(tracked.data.get("place", []), tracked.tracker_id, strict=True):
                    if name >= 0:
                        new = Tube(len(tubes), SYNONYMS.get(label, label))
                        tubes.setdefault((shot, label, name), new).boxes[step] = own[place]
    return list(tubes.values())


def subject_of(sentence: str, labels: Iterable[str]) -> str | None:
    """The label that an English sentence names first."""
    text, patterns = plain_text(sentence), {label: f"{re.escape(label)}(?:e?s)?" for label in labels}
    named = {
        label: match.start()
        for label, pattern in (patterns | {"person": PEOPLE}).items()
        if (match := re.search(rf"\b(?:{pattern})\b", text))
    }
    return min(named, key=lambda label: (named[label], -len(label)), default=None)


def best_tube(tubes: Sequence[Tube], steps: slice, query: Query) -> Tube | None:
    """The tube that looks most like the query, is large and stays in view. Above all, its subject."""
    present = [tube for tube in tubes if tube.inside(steps)]
    subject = subject_of(query.text or "", {tube.label for tube in present})
    likeness = {
        tube.number: tube.looks[min(tube.looks, key=lambda step: abs(2 * step - steps.start - steps.stop))]
        @ query.vector
        for tube in present
        if tube.looks and query.vector is not None
    }

    def fit(tube: Tube) -> float:
        found = [tube.boxes[step] for step in tube.inside(steps)]
        size = area(np.array([detection.box for detection in found])).mean()
        return (
            LOGIT_SCALE * likeness.get(tube.number, min(likeness.values(), default=0))
            + SIZE_WEIGHT * np.log(size + 1e-6)
            + PRESENCE_WEIGHT * np.log(sum(detection.score for detection in found))
            + SUBJECT_BONUS * (tube.label == subject)
        )

    return max(present, key=fit, default=None)


def _looks(tubes: Sequence[Tube]) -> Iterator[tuple[int, Tube]]:
    sizes = defaultdict(list)
    for tube in tubes:
        for step, detection in tube.boxes.items():
            sizes[step].append(area(np.array(detection.box)))
    for tube in tubes:
        steps = list(tube.boxes)
        for part in np.array_split(steps, 1 + len(steps) // LOOK_EVERY_STEPS):
            step = int(part[len(part) // 2])
            if area(np.array(tube.boxes[step].box)) >= sorted(sizes[step])[-LOOKED_AT:][0]:
                yield step, tube


def _pixels(box: Sequence[float], size: tuple[int, int]) -> tuple[int, int, int, int]:
    left, top, right, bottom = (np.array(box) * (size * 2)).astype(int).tolist()
    return left, top, max(right, left + 1), max(bottom, top + 1)
