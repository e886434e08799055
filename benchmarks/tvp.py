"""Whether the small TVP learns from real frames, its ablations, and its time for a query.

An example is two JHMDB clips of different actions, joined at any point and in either order, and the
name of one of the actions. Test clips come from source videos that training never saw.
"""

import tempfile
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from common import frames_of, paths, show, split_clips

from momentlab.metrics.spans import iou
from momentlab.models.backbones.pretrained import Pretrained, hub_revision
from momentlab.models.query import Example, Query
from momentlab.models.timeline import Timeline
from momentlab.models.training.run import TrainingRun
from momentlab.models.tvp import model as tvp
from momentlab.params import Params, Tvp

ACTIONS = {"golf": "someone plays golf", "brush_hair": "someone brushes their hair"}
STEPS = 8
EPOCHS, STAGES = 9, 3  # A variant with prompts spreads its epochs over the stages.
NO_PROMPTS = {"visual_prompts": "none", "text_prompts": 0}
VARIANTS = {
    "no prompts": NO_PROMPTS,
    "no prompts, no time code": NO_PROMPTS | {"time_code": False},
    "no prompts, no loss on the ends": NO_PROMPTS | {"ends_weight": 0},
    "no prompts, no distance loss": NO_PROMPTS | {"distance_weight": 0},
    "no prompts, no duration loss": NO_PROMPTS | {"duration_weight": 0},
    "text prompts": {"visual_prompts": "none"},
    "both prompts": {},
}


def joined(clips: dict[str, list], videos: int, generator: np.random.Generator) -> list[Example]:
    examples = []
    for _ in range(videos):
        order, cut = generator.permutation(list(ACTIONS)), int(generator.integers(1, STEPS))
        first, second = (clips[action][generator.integers(len(clips[action]))] for action in order)
        pictures = partial(_pictures, first[:cut] + second[cut:])
        video = Timeline(np.zeros((STEPS, 1)), np.arange(STEPS + 1.0), pictures)
        spans = zip(order, [(0, cut), (cut, STEPS)], strict=True)
        examples += [Example(video, (span,), ACTIONS[action]) for action, span in spans]
    return examples


def _pictures(frames: list, seconds: np.ndarray) -> list:
    return [frames[int(second)] for second in seconds]


def main(jhmdb: Path) -> None:
    generator, rows = np.random.default_rng(0), []
    clips = {action: split_clips(jhmdb / "videos" / action) for action in ACTIONS}
    labels, unseen = (
        joined({a: [frames_of(clip, STEPS) for clip in clips[a][side]] for a in ACTIONS}, videos, generator)
        for side, videos in enumerate((256, 100))
    )
    shuffled = [replace(case, query=generator.choice([*ACTIONS.values()])) for case in unseen]
    names = {f"tvp.{key}": getattr(Tvp(), key) for key in ("image_model", "text_model")}
    backbones = {key: Pretrained(name, hub_revision(name)) for key, name in names.items()}
    for name, options in VARIANTS.items():
        train = {"epochs": EPOCHS if name.startswith("no prompts") else EPOCHS // STAGES}
        with tempfile.TemporaryDirectory() as folder:
            model = tvp.Model(
                tvp.train(
                    TrainingRun([labels], Params(tvp=options, train=train), Path(folder), None, backbones)
                ),
                None,
            )
        started, row = time.process_time(), [name]
        for cases in (unseen, shuffled):
            spans = (next(model.locate(case.video, Query(case.query, None), 0)).span for case in cases)
            row.append(100 * np.mean([iou(s, case.spans) for s, case in zip(spans, cases, strict=True)]))
            row.append(1000 * (time.process_time() - started) / len(cases))
        rows.append([row[0], row[1], row[3], row[2]])
        show(["", "mIoU", "with shuffled queries", "core-ms a query"], rows)


if __name__ == "__main__":
    main(*paths(__doc__, "jhmdb"))
