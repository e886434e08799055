"""The detector's nouns: our way beside DETR with its defaults on 8 frames of each event.

It takes one atomic event from each of a few videos of a workspace, as the defaults need half a minute each.
"""

import time
from pathlib import Path

import numpy as np
import torch
from common import paths, show
from transformers import AutoImageProcessor, AutoModelForObjectDetection

from momentlab import Workspace
from momentlab.library.stored import read_timeline
from momentlab.models.backbones.detectors import Detection, load_detector
from momentlab.models.backbones.pretrained import PINNED, Pretrained
from momentlab.params import Nouns
from momentlab.storage.tables import read_rows
from momentlab.tasks.nouns import detect, most_frequent

EVENTS = 6


def main(workspace: Path) -> None:
    results, name = Workspace(workspace).results(), str(Nouns().detector)
    model, processor = (
        AutoModelForObjectDetection.from_pretrained(name),
        AutoImageProcessor.from_pretrained(name),
    )
    detector, cases, their_seconds = load_detector(Pretrained(name, PINNED[name])), [], 0.0
    for video_id, path in [*results.parts("events").items()][:EVENTS]:
        video = read_timeline(results.parts("embeddings")[video_id], results.parts("frames")[video_id])
        atomic = [event for event in read_rows(path) if event["kind"] == "atomic"]
        span = [atomic[len(atomic) // 2][end] for end in ("start_seconds", "end_seconds")]
        pictures, started = video.frames_at(np.linspace(*span, 17)[1::2]), time.monotonic()
        with torch.no_grad():
            outputs = model(**processor(pictures, return_tensors="pt"))
        frames = [
            [
                Detection(model.config.id2label[int(n)], float(s), ())
                for n, s in zip(one["labels"], one["scores"], strict=True)
            ]
            for one in processor.post_process_object_detection(outputs, Nouns().threshold)
        ]
        their_seconds += time.monotonic() - started
        cases.append((video, atomic, video.steps_of(*span), [*most_frequent(frames)][:3]))
    rows = [["DETR's defaults", their_seconds / EVENTS, 1, 100]]
    for long_side in (480, 384, 320):
        started, kept = time.monotonic(), []
        for video, atomic, steps, theirs in cases:
            found = detect(detector, video, atomic, Nouns(long_side=long_side))
            ours = most_frequent([boxes for step, boxes in found.items() if steps.start <= step < steps.stop])
            kept += [noun in ours for noun in theirs]
        seconds = (time.monotonic() - started) / sum(len(case[1]) for case in cases)
        rows.append([f"nouns.long_side={long_side}", seconds, rows[0][1] / seconds, 100 * np.mean(kept)])
    show(["", "seconds an event", "lead", f"% of its {len(kept)} leading nouns found"], rows)


if __name__ == "__main__":
    main(*paths(__doc__, "workspace"))
