"""nouns: what is seen in each event, by an object detector and by matching words against the embeddings."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import ImageOps

from momentlab.console import progress, say
from momentlab.errors import MomentlabError
from momentlab.metrics.tubes import as_records
from momentlab.models.detectors import Detection, Detector, load_detector
from momentlab.models.pretrained import Pretrained
from momentlab.models.query import UNMATCHED
from momentlab.models.timeline import Timeline
from momentlab.models.vectors import softmax
from momentlab.models.vocabulary import LOGIT_SCALE, SYNONYMS, embed_nouns, starter_nouns
from momentlab.params import Nouns
from momentlab.storage.store import Slot
from momentlab.storage.tables import Row, read_notes, read_rows
from momentlab.tasks.inputs import encoder_of, matches_text, read_timeline
from momentlab.tasks.job import Job

DETECTION_BOOST = 4  # A label found in every frame counts this much more than one that is only matched.


@dataclass(frozen=True)
class Vocabulary:
    words: list[str]
    vectors: np.ndarray


def fill(job: Job, slots: Sequence[Slot]) -> None:
    params = job.params.nouns
    if not (params.detector or params.open_vocabulary or params.words):
        raise MomentlabError(
            "With no detector and no open vocabulary there are no nouns. Switch one of them on."
        )
    parts = {table: job.inputs.parts(table) for table in job.stage.inputs}
    detector = None
    if params.detector and any(read_notes(parts["frames"][slot.video_id])["frames"] for slot in slots):
        detector = load_detector(Pretrained.from_record(job.key["model"], job.layout))
    elif params.detector:
        say("nouns: the detector needs frames, and there are only features. Give the videos with --videos.")
    vocabulary = _vocabulary(job, detector.labels if detector else [])
    for slot in progress(slots, "nouns", len(slots), "video"):
        events = read_rows(parts["events"][slot.video_id])
        video = read_timeline(parts["embeddings"][slot.video_id], parts["frames"][slot.video_id])
        found = detect(detector, video, events, params) if detector and video.pictures else {}
        slot.write(_rows(video, events, found, vocabulary, params.count))


def notes(job: Job) -> dict[str, Any]:
    first = next(iter(job.inputs.parts("frames").values()))
    has_detector = job.params.nouns.detector is not None and read_notes(first)["frames"] > 0
    detector = {"model": job.key["model"], "threshold": job.params.nouns.threshold} if has_detector else None
    return {"detector": detector}


def detect(
    detector: Detector, video: Timeline, events: Sequence[Row], params: Nouns
) -> dict[int, list[Detection]]:
    steps, side = sorted(frames_to_detect(video, events, params.frames_per_event)), params.long_side
    pictures = (
        ImageOps.contain(picture, (side, side)) if max(picture.size) > side else picture
        for picture in video.stream(video.middles[steps])
    )
    return dict(zip(steps, detector.detect(pictures, params.threshold), strict=True))


def frames_to_detect(video: Timeline, events: Sequence[Row], per_event: int) -> set[int]:
    """Evenly spaced frames of each atomic event. Other events share them, or else get one."""
    frames: set[int] = set()
    for event in sorted(events, key=lambda event: event["kind"] != "atomic"):
        steps = video.steps_of(event["start_seconds"], event["end_seconds"])
        wanted = (
            per_event if event["kind"] == "atomic" else int(frames.isdisjoint(range(steps.start, steps.stop)))
        )
        frames.update(
            steps.start + int((steps.stop - steps.start) * (i + 0.5) / wanted) for i in range(wanted)
        )
    return frames


def most_frequent(frames: Sequence[Sequence[Detection]]) -> dict[str, float]:
    """Each label's share of the frames, highest first. Ties go to the higher total of scores."""
    counts: Counter[str] = Counter()
    totals: dict[str, float] = {}
    for detections in frames:
        counts.update({detection.label for detection in detections})
        for detection in detections:
            totals[detection.label] = totals.get(detection.label, 0) + detection.score
    ranked = sorted(counts, key=lambda label: (-counts[label], -totals[label], label))
    return {label: counts[label] / len(frames) for label in ranked}


def _vocabulary(job: Job, labels: Sequence[str]) -> Vocabulary | None:
    params = job.params.nouns
    if not (params.open_vocabulary or params.words):
        return None
    if not matches_text(job.inputs):
        say(f"nouns: the open vocabulary {UNMATCHED}")
        return None
    words = {
        *(starter_nouns() if params.open_vocabulary else []),
        *(word.strip().lower() for word in params.words),
    }
    words = words.union(SYNONYMS.get(label, label) for label in labels) - {"person", "N/A"}
    return Vocabulary(sorted(words), embed_nouns(encoder_of(job.inputs, job.layout), sorted(words)))


def _rows(
    video: Timeline,
    events: Sequence[Row],
    found: Mapping[int, Sequence[Detection]],
    vocabulary: Vocabulary | None,
    count: int,
) -> Iterator[Row]:
    if vocabulary:
        chances = softmax(LOGIT_SCALE * video.vectors @ vocabulary.vectors.T)
        usual = chances.mean(axis=0)
    for event in events:
        steps = video.steps_of(event["start_seconds"], event["end_seconds"])
        detected = most_frequent([found[frame] for frame in range(steps.start, steps.stop) if frame in found])
        if vocabulary:
            nouns = telling_nouns(vocabulary.words, chances[steps].mean(axis=0), usual, detected, count)
        else:
            nouns = [(label, share, "detector") for label, share in detected.items()]
        for rank, (word, score, source) in enumerate(nouns[:count], start=1):
            yield {
                "event_id": event["event_id"],
                "rank": rank,
                "word": word,
                "score": round(score, 6),
                "source": source,
                "detections": [
                    as_records(np.array([[video.middles[frame], *one.box]]))[0]
                    | {"score": round(one.score, 4)}
                    for frame in range(steps.start, steps.stop)
                    for one in found.get(frame, [])
                    if word in (one.label, SYNONYMS.get(one.label))
                ],
            }


def telling_nouns(
    words: Sequence[str], here: np.ndarray, usual: np.ndarray, detected: Mapping[str, float], count: int
) -> list[tuple[str, float, str]]:
    """Words that fit the event, and fit it better than they fit the rest of its video."""
    shares = {SYNONYMS.get(label, label): share for label, share in detected.items()}
    scores = (
        here * np.sqrt(here / (usual + 1e-9)) * [1 + DETECTION_BOOST * shares.get(word, 0) for word in words]
    )
    scores /= scores.sum()
    best = [(words[index], float(scores[index])) for index in np.argsort(-scores, kind="stable")[:count]]
    nouns = [(word, score, "both" if word in shares else "frames") for word, score in best]
    # Who acts is the detector's to say: "person" would match almost any frame a little, and none well.
    return [("person", shares["person"], "detector"), *nouns] if "person" in shares else nouns
