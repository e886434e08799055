"""Event proposals against people's spans, on a workspace's embeddings and on its CARL features, if any.

Fixed spans can reach a high best IoU, so that figure alone proves nothing. The gain takes off what
the proposals of the 20 videos nearest in duration get on the same sentences.
"""

from collections import defaultdict
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
from common import path_arguments, show

from momentlab import Workspace
from momentlab.formats.annotation_files import read_annotations
from momentlab.library.catalogue import Catalogue
from momentlab.library.stored import read_timeline
from momentlab.metrics.spans import iou
from momentlab.params import Events
from momentlab.search.comparison import Comparison
from momentlab.tasks.events import propose

METHODS = ("changes", "psvl", "random")
WINDOW_SECONDS = 600  # One window holds a video, so it has at most 15 candidates unless blanks divide it.
NEIGHBOURS = 20


@dataclass(frozen=True)
class Video:
    video_id: str
    duration_seconds: float
    true_spans: np.ndarray  # As shares of the duration, so that other videos' proposals can be tried on them.


def read_videos(catalogue: Catalogue, sentences: Path) -> list[Video]:
    spans_of: dict[str, list[tuple[float, float]]] = defaultdict(list)
    for annotation, name in catalogue.known(read_annotations(sentences)):
        spans_of[name] += annotation.spans
    videos = []
    for name, spans in spans_of.items():
        seconds = catalogue.durations[name]
        videos.append(Video(catalogue.ids[name], seconds, np.clip(spans, 0, seconds) / seconds))
    return videos


def propose_for_each(
    videos: list[Video], features: dict[str, Path], frames: dict[str, Path], params: Events
) -> list[np.ndarray]:
    """Each video's proposals, as shares of its duration."""
    proposals = []
    for number, video in enumerate(videos):
        # With the pictures, as in the stage, which finds stills and blanks in them.
        timeline = read_timeline(features[video.video_id], frames[video.video_id])
        events = propose(timeline, params, video_id=f"{number:x}")  # The id is only a seed.
        spans = np.array([(event["start_seconds"], event["end_seconds"]) for event in events])
        proposals.append(spans / video.duration_seconds)
    return proposals


def nearest_in_duration(videos: list[Video], own: int) -> list[int]:
    gaps = [abs(video.duration_seconds - videos[own].duration_seconds) for video in videos]
    others = [number for number in np.argsort(gaps, kind="stable").tolist() if number != own]
    return others[:NEIGHBOURS]


def best_ious(true_spans: np.ndarray, proposals: np.ndarray) -> np.ndarray:
    if not len(proposals):  # A blank video has none.
        return np.zeros(len(true_spans))
    return iou(true_spans, proposals).max(axis=1)


def score(videos: list[Video], proposals: list[np.ndarray]) -> tuple[float, float]:
    """The mean over the true spans of the best IoU, and its gain."""
    own = []
    borrowed = []
    for number, video in enumerate(videos):
        own.append(best_ious(video.true_spans, proposals[number]))
        neighbours = nearest_in_duration(videos, number)
        by_neighbour = [best_ious(video.true_spans, proposals[other]) for other in neighbours]
        borrowed.append(np.mean(by_neighbour, axis=0))
    best_iou = np.concatenate(own).mean()
    return best_iou, best_iou - np.concatenate(borrowed).mean()


def main(folder: Path, sentences: Path) -> None:
    workspace = Workspace(folder)
    results = workspace.results()
    comparison = Comparison(results, workspace.layout)
    videos = read_videos(comparison.catalogue, sentences)
    frames = results.parts("frames")
    features = {"embeddings": results.parts("embeddings")}
    if comparison.kind == "carl":
        features["carl"] = results.parts("carl_features")

    rows = []
    for kind, method in product(features, METHODS):
        params = Events(method=method, window_seconds=WINDOW_SECONDS)
        proposals = propose_for_each(videos, features[kind], frames, params)
        most_candidates = max(len(spans) for spans in proposals)
        rows.append([kind, method, most_candidates, *score(videos, proposals)])
    show(["events.features", "events.method", "most candidates", "best IoU", "gain"], rows)


if __name__ == "__main__":
    main(*path_arguments(__doc__, "workspace", "sentences"))
