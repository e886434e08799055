"""Linking a detector's boxes into tubes, and choosing the tube that a sentence is about."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from operator import itemgetter

import numpy as np

from momentlab.formats.sentences import plain_text
from momentlab.metrics.sense import ANYONE
from momentlab.metrics.tracks import area, box_iou
from momentlab.models.backbones.detectors import Detection, Detector
from momentlab.models.backbones.image_text import ImageText
from momentlab.models.labelling.vocabulary import LOGIT_SCALE, SYNONYMS, starter_nouns, starter_people
from momentlab.models.query import Query
from momentlab.models.timeline import Timeline

MIN_SCORE = 0.3  # A box this unsure may carry on a tube, though it cannot start one.
CROP_EVERY_STEPS = 8
CROPS_PER_FRAME = 5  # Of the tubes in a frame, only so many of the largest are embedded.
SIZE_WEIGHT = 2
PRESENCE_WEIGHT = 4
SUBJECT_BONUS = 20
SAME_THING_IOU = 0.5
LONGEST_LEAP = 0.7  # How much of the picture a thing may cross in one step.


@dataclass
class Tube:
    number: int
    label: str
    boxes: dict[int, Detection] = field(default_factory=dict)  # By step.
    crop_embeddings: dict[int, np.ndarray] = field(default_factory=dict)  # Of a few of its steps.

    def inside(self, steps: slice) -> list[int]:
        """Those of `steps` in which it has a box."""
        first = next(iter(self.boxes))
        last = next(reversed(self.boxes))
        if steps.stop <= first or steps.start > last:
            return []
        return [step for step in range(steps.start, steps.stop) if step in self.boxes]

    def track(self, video: Timeline, steps: Sequence[int]) -> np.ndarray:
        """A row for each of `steps`: its second, then its box."""
        boxes = [self.boxes[step].box for step in steps]
        return np.c_[video.middles[list(steps)], boxes]

    def middle_crop(self, steps: slice) -> np.ndarray:
        """The embedding of its crop that is nearest to the middle of `steps`."""
        return self.crop_embeddings[_nearest_step(self.crop_embeddings, (steps.start + steps.stop) / 2)]


def find_tubes(
    video: Timeline, detector: Detector, threshold: float, encoder: ImageText | None
) -> list[Tube]:
    frames = detector.detect(video.stream(video.middles), min(MIN_SCORE, threshold))
    tubes = link(frames, video.cuts, threshold)
    if encoder and len(tubes) > 1:
        embed_crops(video, tubes, encoder)
    return tubes


def link(frames: Iterable[Sequence[Detection]], cuts: np.ndarray, threshold: float) -> list[Tube]:
    """ByteTrack, for each label and each shot apart. `cuts` says which steps begin a shot."""
    # Imported here, as SciPy's solvers are slow to load and most searches want no boxes.
    from momentlab.models.labelling.bytetrack import ByteTrack

    tubes: dict[tuple[ByteTrack, int], Tube] = {}
    trackers: dict[str, ByteTrack] = defaultdict(lambda: ByteTrack(threshold))
    for step, detections in enumerate(frames):
        if cuts[step]:
            trackers.clear()
        labels = trackers.keys() | {detection.label for detection in detections}
        for label in sorted(labels):
            tracker = trackers[label]
            labelled = [detection for detection in detections if detection.label == label]
            boxes = np.reshape([detection.box for detection in labelled], (-1, 4))
            scores = np.array([detection.score for detection in labelled])
            for row, number in tracker.update(boxes, scores).items():
                if (tracker, number) not in tubes:
                    tubes[tracker, number] = Tube(len(tubes), SYNONYMS.get(label, label))
                tubes[tracker, number].boxes[step] = labelled[row]
    return list(tubes.values())


def subject_of(sentence: str, labels: Iterable[str]) -> str | None:
    """The label that an English sentence names first."""
    text = plain_text(sentence)
    patterns = {label: f"{re.escape(label)}(?:e?s)?" for label in labels}
    patterns["person"] = _person_pattern()
    positions = {}
    for label, pattern in patterns.items():
        if match := re.search(rf"\b(?:{pattern})\b", text):
            positions[label] = match.start()
    return min(positions, key=lambda label: (positions[label], -len(label)), default=None)


def best_tube(tubes: Sequence[Tube], steps: slice, query: Query) -> Tube | None:
    """The tube that looks most like the query, is large and stays in view. Above all, its subject."""
    present = [tube for tube in tubes if tube.inside(steps)]
    subject = subject_of(query.text or "", {tube.label for tube in present})
    similarities = {}
    if query.vector is not None:
        similarities = {
            tube.number: tube.middle_crop(steps) @ query.vector for tube in present if tube.crop_embeddings
        }
    lowest_similarity = min(similarities.values(), default=0)

    def score(tube: Tube) -> float:
        detections = [tube.boxes[step] for step in tube.inside(steps)]
        size = area(np.array([detection.box for detection in detections])).mean()
        presence = sum(detection.score for detection in detections)
        return (
            LOGIT_SCALE * similarities.get(tube.number, lowest_similarity)
            + SIZE_WEIGHT * np.log(size + 1e-6)
            + PRESENCE_WEIGHT * np.log(presence)
            + SUBJECT_BONUS * (tube.label == subject)
        )

    return max(present, key=score, default=None)


def joined(tube: Tube, alike: Sequence[Tube], steps: slice) -> dict[int, Detection]:
    """The tube's boxes in `steps`, carried on by the pieces into which the same thing's track has broken.

    A fast thing does not overlap itself a second later, and the detector may give it another name.
    """
    own = {step: tube.boxes[step] for step in tube.inside(steps)}
    pieces = [other for other in alike if not _is_seen_apart(other, own)]
    missing = {step for piece in pieces for step in piece.inside(steps)} - own.keys()
    found = dict(own)
    for step in sorted(missing, key=lambda step: (abs(step - _nearest_step(own, step)), step)):
        known_step = _nearest_step(found, step)
        known = found[known_step]
        followers = [
            piece.boxes[step]
            for piece in pieces
            if step in piece.boxes and _comes_from(known, piece, alike, known_step, step)
        ]
        if followers:
            found[step] = _nearest(followers, known)
    return dict(sorted(found.items()))


def _comes_from(known: Detection, piece: Tube, alike: Sequence[Tube], then: int, now: int) -> bool:
    """Whether the piece is `known`, and not a nearer thing that was seen then and has been lost by now."""
    if then in piece.boxes:
        return _is_same(piece.boxes[then], known)
    if _distance(known, piece.boxes[now]) > LONGEST_LEAP * abs(now - then):
        return False
    lost = [tube.boxes[then] for tube in alike if then in tube.boxes and now not in tube.boxes]
    return _is_same(_nearest([known, *lost], piece.boxes[now]), known)


def _is_seen_apart(tube: Tube, boxes: dict[int, Detection]) -> bool:
    return not all(_is_same(tube.boxes[step], boxes[step]) for step in tube.boxes.keys() & boxes.keys())


def _is_same(first: Detection, second: Detection) -> bool:
    return bool(box_iou(np.array(first.box), np.array(second.box)) >= SAME_THING_IOU)


def _nearest(detections: Iterable[Detection], target: Detection) -> Detection:
    return min(detections, key=lambda detection: _distance(detection, target))


def _distance(first: Detection, second: Detection) -> float:
    """How far a corner is from its match, as the root mean square of the two."""
    return math.dist(first.box, second.box) / math.sqrt(2)


def _nearest_step(steps: Iterable[int], target: float) -> int:
    return min(steps, key=lambda step: abs(step - target))


@cache
def _person_pattern() -> str:
    """A role names no one if it qualifies a thing: "a worker walks", but not "a police car"."""

    def any_of(nouns: Iterable[str]) -> str:
        return "|".join(re.sub("y$", "(?:y|ie)", noun) + "s?" for noun in sorted(nouns))

    # After a plural or before an article it is a verb, as in "players swing".
    qualified_thing = rf"(?<!s) (?:{any_of(starter_nouns())})\b(?! (?:an?|the)\b)"
    return rf"who|{any_of(ANYONE)}|(?:{any_of(starter_people())})(?!{qualified_thing})"


def embed_crops(video: Timeline, tubes: Sequence[Tube], encoder: ImageText) -> None:
    wanted = sorted(_choose_crops(tubes), key=itemgetter(0))
    steps = [step for step, _ in wanted]
    boxes = [tube.boxes[step].box for step, tube in wanted]
    pictures = video.stream(video.middles[steps])
    crops = (
        picture.crop(_in_pixels(box, picture.size)) for box, picture in zip(boxes, pictures, strict=True)
    )
    for (step, tube), vector in zip(wanted, encoder.embed_pictures(crops), strict=True):
        tube.crop_embeddings[step] = vector


def _choose_crops(tubes: Sequence[Tube]) -> Iterator[tuple[int, Tube]]:
    areas_by_step = defaultdict(list)
    for tube in tubes:
        for step, detection in tube.boxes.items():
            areas_by_step[step].append(area(np.array(detection.box)))
    for tube in tubes:
        steps = list(tube.boxes)
        for part in np.array_split(steps, 1 + len(steps) // CROP_EVERY_STEPS):
            step = int(part[len(part) // 2])
            largest = sorted(areas_by_step[step])[-CROPS_PER_FRAME:]
            if area(np.array(tube.boxes[step].box)) >= min(largest):
                yield step, tube


def _in_pixels(box: Sequence[float], size: tuple[int, int]) -> tuple[int, int, int, int]:
    width, height = size
    left, top, right, bottom = np.multiply(box, [width, height, width, height]).astype(int).tolist()
    return left, top, max(right, left + 1), max(bottom, top + 1)
