"""The detector's nouns: our way beside DETR with its defaults on 8 frames of each event.

It takes one atomic event from each of a few videos of a workspace, as the defaults need half a minute each.
"""

import time
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from common import Frames, path_arguments, show
from transformers import AutoImageProcessor, AutoModelForObjectDetection

from momentlab import Workspace
from momentlab.library.stored import read_timeline
from momentlab.models.backbones.detectors import Detection, Detector, load_detector
from momentlab.models.backbones.pretrained import PINNED, Pretrained
from momentlab.models.timeline import Timeline
from momentlab.params import Nouns
from momentlab.storage.results import Results
from momentlab.storage.tables import Row, read_rows
from momentlab.tasks.detections import detect
from momentlab.tasks.nouns import most_frequent

MODEL = str(Nouns().detector)
EVENTS = 6
BASELINE_FRAMES = 8
LEADING_NOUNS = 3
LONG_SIDES = (480, 384, 320)


@dataclass(frozen=True)
class Case:
    video: Timeline
    atomic_events: list[Row]

    @property
    def span(self) -> tuple[float, float]:
        """Of the middle event, which is the one compared."""
        event = self.atomic_events[len(self.atomic_events) // 2]
        return event["start_seconds"], event["end_seconds"]


class DefaultDetr:
    def __init__(self) -> None:
        self._model = AutoModelForObjectDetection.from_pretrained(MODEL)
        self._processor = AutoImageProcessor.from_pretrained(MODEL)

    @torch.no_grad()
    def detect(self, pictures: Frames) -> list[list[Detection]]:
        inputs = self._processor(pictures, return_tensors="pt")
        outputs = self._model(**inputs)
        frames = self._processor.post_process_object_detection(outputs, Nouns().threshold)
        return [self._detections(frame) for frame in frames]

    def _detections(self, frame: dict[str, torch.Tensor]) -> list[Detection]:
        labels = [self._model.config.id2label[number] for number in frame["labels"].tolist()]
        scores = frame["scores"].tolist()
        return [Detection(label, score, ()) for label, score in zip(labels, scores, strict=True)]


def read_cases(results: Results) -> list[Case]:
    embeddings = results.parts("embeddings")
    frames = results.parts("frames")
    cases = []
    for video_id, events in islice(results.parts("events").items(), EVENTS):
        video = read_timeline(embeddings[video_id], frames[video_id])
        atomic_events = [event for event in read_rows(events) if event["kind"] == "atomic"]
        cases.append(Case(video, atomic_events))
    return cases


def run_baseline(cases: list[Case]) -> tuple[float, list[list[str]]]:
    """Seconds an event, and each case's leading nouns."""
    detr = DefaultDetr()
    seconds = 0.0
    leading_nouns = []
    for case in cases:
        start, end = case.span
        middles = np.linspace(start, end, 2 * BASELINE_FRAMES + 1)[1::2]
        pictures = case.video.frames_at(middles)
        started = time.monotonic()
        detections = detr.detect(pictures)
        seconds += time.monotonic() - started
        leading_nouns.append(list(most_frequent(detections))[:LEADING_NOUNS])
    return seconds / len(cases), leading_nouns


def run_ours(detector: Detector, cases: list[Case], long_side: int) -> tuple[float, list[set[str]]]:
    """Seconds an event, over all the videos' atomic events, and each case's nouns."""
    started = time.monotonic()
    nouns = []
    for case in cases:
        by_step = detect(detector, case.video, case.atomic_events, Nouns(long_side=long_side))
        steps = case.video.steps_of(*case.span)
        inside = [detections for step, detections in by_step.items() if steps.start <= step < steps.stop]
        nouns.append(set(most_frequent(inside)))
    seconds = time.monotonic() - started
    event_count = sum(len(case.atomic_events) for case in cases)
    return seconds / event_count, nouns


def main(workspace: Path) -> None:
    cases = read_cases(Workspace(workspace).results())
    detector = load_detector(Pretrained(MODEL, PINNED[MODEL]))
    baseline_seconds, leading_nouns = run_baseline(cases)
    leading_count = sum(len(nouns) for nouns in leading_nouns)

    rows = [["DETR's defaults", baseline_seconds, 1, 100]]
    for long_side in LONG_SIDES:
        seconds, our_nouns = run_ours(detector, cases, long_side)
        is_found = []
        for theirs, ours in zip(leading_nouns, our_nouns, strict=True):
            is_found += [noun in ours for noun in theirs]
        lead = baseline_seconds / seconds
        rows.append([f"nouns.long_side={long_side}", seconds, lead, 100 * np.mean(is_found)])
    show(["", "seconds an event", "lead", f"% of its {leading_count} leading nouns found"], rows)


if __name__ == "__main__":
    main(*path_arguments(__doc__, "workspace"))
