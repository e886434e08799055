"""Event proposals against people's spans, on a workspace's embeddings and on its CARL features, if any.

Fixed spans can reach a high best IoU, so that figure alone proves nothing. The gain takes off what
the proposals of the 20 videos nearest in duration get on the same sentences.
"""

from collections import defaultdict
from itertools import product
from pathlib import Path

import numpy as np
from common import paths, show

from momentlab import Workspace
from momentlab.formats.annotation_files import read_annotations
from momentlab.metrics.spans import iou
from momentlab.params import Events
from momentlab.search.comparison import Comparison
from momentlab.tasks.events import propose


def main(workspace: Path, sentences: Path) -> None:
    results = Workspace(workspace).results()
    takes, spans = (
        {one.kind: one for one in (Comparison(results, plain) for plain in (True, False))},
        defaultdict(list),
    )
    catalogue = takes["embeddings"].catalogue
    for annotation, video in catalogue.known(read_annotations(sentences)):
        spans[video] += annotation.spans
    lengths = np.array([catalogue.durations[video] for video in spans])
    truths = [
        np.clip(truth, 0, length) / length for truth, length in zip(spans.values(), lengths, strict=True)
    ]
    nearest = [
        [j for j in np.argsort(abs(lengths - n), kind="stable") if j != i][:20] for i, n in enumerate(lengths)
    ]
    rows = []
    for kind, method in product(takes, ("changes", "psvl", "random")):
        params, proposals = Events(method=method, window_seconds=600), []  # One window, so at most 15.
        for number, video in enumerate(map(takes[kind].timeline, spans)):
            events = propose(video, params, f"{number:x}")
            proposals.append(
                np.array([(event["start_seconds"], event["end_seconds"]) for event in events])
                / lengths[number]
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
        rows.append([kind, method, max(map(len, proposals)), own.mean(), own.mean() - others.mean()])
    show(["events.features", "events.method", "most candidates", "best IoU", "gain"], rows)


if __name__ == "__main__":
    main(*paths(__doc__, "workspace", "sentences"))
