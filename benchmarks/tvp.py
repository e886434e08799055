"""Whether the small TVP learns from real frames, its ablations, and its time for a query.

An example is two JHMDB clips of different actions, joined at any point and in either order, and the
name of one of the actions. Test clips come from source videos that training never saw.
"""

import tempfile
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from common import Frames, frames_of, path_arguments, show, split_clips, timeline_of

from momentlab.metrics.spans import iou
from momentlab.models.backbones.pretrained import Pretrained, hub_revision
from momentlab.models.query import Example, Query
from momentlab.models.training.run import TrainingRun
from momentlab.models.tvp import model as tvp
from momentlab.params import Params, Train, Tvp

SENTENCES = {"golf": "someone plays golf", "brush_hair": "someone brushes their hair"}
STEPS = 8
TRAIN_VIDEOS = 256
TEST_VIDEOS = 100
EPOCHS = 9
STAGES = 3  # A variant with prompts spreads its epochs over the stages.
NO_PROMPTS: dict[str, Any] = {"visual_prompts": "none", "text_prompts": 0}
VARIANTS = {
    "no prompts": Tvp(**NO_PROMPTS),
    "no prompts, no time code": Tvp(**NO_PROMPTS, time_code=False),
    "no prompts, no loss on the ends": Tvp(**NO_PROMPTS, ends_weight=0),
    "no prompts, no distance loss": Tvp(**NO_PROMPTS, distance_weight=0),
    "no prompts, no duration loss": Tvp(**NO_PROMPTS, duration_weight=0),
    "text prompts": Tvp(visual_prompts="none"),
    "both prompts": Tvp(),
}

ClipsByAction = dict[str, list[Frames]]


def read_clips(jhmdb: Path) -> tuple[ClipsByAction, ClipsByAction]:
    """For training, and for testing."""
    train_clips = {}
    test_clips = {}
    for action in SENTENCES:
        split = split_clips(jhmdb / "videos" / action)
        train_clips[action] = [frames_of(clip, STEPS) for clip in split.train]
        test_clips[action] = [frames_of(clip, STEPS) for clip in split.test]
    return train_clips, test_clips


def joined_examples(clips: ClipsByAction, video_count: int, generator: np.random.Generator) -> list[Example]:
    """Two examples for each video, one for either side of its cut."""

    def draw_clip(action: str) -> Frames:
        return clips[action][generator.integers(len(clips[action]))]

    examples = []
    for _ in range(video_count):
        first, second = generator.permutation(list(SENTENCES))
        cut = int(generator.integers(1, STEPS))
        video = timeline_of(draw_clip(first)[:cut] + draw_clip(second)[cut:])
        examples.append(Example(video, ((0, cut),), SENTENCES[first]))
        examples.append(Example(video, ((cut, STEPS),), SENTENCES[second]))
    return examples


def train(examples: list[Example], options: Tvp, epochs: int) -> tvp.Model:
    params = Params(tvp=options, train=Train(epochs=epochs))
    names = {"tvp.image_model": options.image_model, "tvp.text_model": options.text_model}
    backbones = {parameter: Pretrained(name, hub_revision(name)) for parameter, name in names.items()}
    with tempfile.TemporaryDirectory() as folder:
        checkpoint = tvp.train(TrainingRun([examples], params, Path(folder), pretrained=backbones))
        return tvp.Model(checkpoint, None)


def mean_iou(model: tvp.Model, examples: list[Example]) -> float:
    ious = []
    for example in examples:
        best = next(model.locate(example.video, Query(example.query, None), 0))
        ious.append(iou(best.span, example.spans))
    return 100 * float(np.mean(ious))


def main(jhmdb: Path) -> None:
    generator = np.random.default_rng(0)
    train_clips, test_clips = read_clips(jhmdb)
    train_examples = joined_examples(train_clips, TRAIN_VIDEOS, generator)
    test_examples = joined_examples(test_clips, TEST_VIDEOS, generator)
    sentences = list(SENTENCES.values())
    shuffled = [replace(example, query=generator.choice(sentences)) for example in test_examples]

    rows = []
    for name, options in VARIANTS.items():
        epochs = EPOCHS if name.startswith("no prompts") else EPOCHS // STAGES
        model = train(train_examples, options, epochs)
        started = time.process_time()
        miou = mean_iou(model, test_examples)
        query_ms = 1000 * (time.process_time() - started) / len(test_examples)
        rows.append([name, miou, mean_iou(model, shuffled), query_ms])
        show(["", "mIoU", "with shuffled queries", "core-ms a query"], rows)  # After each, as they take long.


if __name__ == "__main__":
    main(*path_arguments(__doc__, "jhmdb"))
