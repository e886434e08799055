"""Event proposals on a folder of .npy features, one row a second, against Charades-STA sentences.

Fixed spans can reach a high best IoU, so that figure alone proves nothing. The gain takes off what
the proposals of the 20 videos nearest in duration get on the same sentences.
"""

from collections import defaultdict
from pathlib import Path

import numpy as np
from common import paths, show

from momentlab.formats.annotations import read_annotations
from momentlab.metrics.spans import iou
from momentlab.models.timeline import Timeline
from momentlab.models.vectors import unit
from momentlab.params import Events
from momentlab.tasks.events import propose


def main(features: Path, sentences: Path) -> None:
    spans = defaultdict(list)
    for annotation in read_annotations(sentences):
        spans[annotation.video] += annotation.spans
    vectors = [unit(np.load(features / f"{video}.npy")) for video in spans]
    lengths = np.array([len(rows) for rows in vectors])
    truths = [
        np.clip(truth, 0, length) / length for truth, length in zip(spans.values(), lengths, strict=True)
    ]
    nearest = [
        [j for j in np.argsort(abs(lengths - n), kind="stable") if j != i][:20] for i, n in enumerate(lengths)
    ]
    rows = []
    for method in ("changes", "psvl", "random"):
        params, proposals = (
            Events(method=method, window_seconds=600),
            [],
        )  # One window, so at most 15 a video.
        for number, video in enumerate(vectors):
            events = propose(Timeline(video, np.arange(len(video) + 1.0)), params, f"{number:x}")
            proposals.append(
                np.array([(event["start_seconds"], event["end_seconds"]) for event in events]) / len(video)
            )
        own, others = (
            np.concatenate(
                [
                    np.mean([iou(t, proposals[j]).max(1) for j in js], 0)
                    for t, js in zip(truths, chosen, strict=True)
                ]
            )
            for chosen in ([[i] for i in range(len(truths))], nearest)
        )
        rows.append([method, max(map(len, proposals)), own.mean(), own.mean() - others.mean()])
    show(["events.method", "most candidates", "best IoU", "gain"], rows)


if __name__ == "__main__":
    main(*paths(__doc__, "features", "sentences"))
