"""Made-up embeddings with known answers. Concept i is the i-th axis."""

from itertools import permutations
from types import SimpleNamespace

import numpy as np

from momentlab.metrics.spans import iou
from momentlab.models.query import Example, Query
from momentlab.models.timeline import Timeline
from momentlab.models.training.run import TrainingRun
from momentlab.models.vectors import unit
from momentlab.params import Params

WIDTH = 32
THINGS = ["door", "cup", "dog"]


def concept(number):
    return np.eye(WIDTH, dtype=np.float32)[number]


MATCHING_ENCODER = SimpleNamespace(
    embed_phrases=lambda texts: [concept(THINGS.index(text.split()[-1])) for text in texts]
)


def query(number, direction=None):
    return Query(f"concept {number}", concept(number), direction)


def timeline(scenes, noise=0.02, seed=0):
    """`scenes` lists a concept and its seconds."""
    vectors = np.concatenate([np.tile(concept(number), (seconds, 1)) for number, seconds in scenes])
    return from_vectors(vectors + np.random.default_rng(seed).normal(0, noise, vectors.shape))


def from_vectors(vectors):
    return Timeline(unit(vectors), np.arange(len(vectors) + 1.0))


def training_run_of(examples, folder, encoder=None, pretrained=None, **sections):
    return TrainingRun([examples], Params(**sections), folder, encoder, pretrained or {})


def mean_iou(model, cases, sentence=None):
    """With each case's own query, unless one `sentence` is to be put for them all."""
    overlaps = []
    for case in cases:
        best = next(model.locate(case.video, Query(sentence or case.query, None), 0))
        overlaps.append(iou(best.span, case.spans).max())
    return np.mean(overlaps)


def three_things(generator):
    """Three things in a random order. Only the query says which is meant."""
    order = generator.permutation(3).tolist()
    asked = generator.integers(3)
    video = timeline([(thing, 3) for thing in order], seed=generator.integers(10**6))
    start = 3 * order.index(asked)
    return Example(video, ((start, start + 3),), f"the {THINGS[asked]}")


def labels_and_unseen(count):
    generator = np.random.default_rng(0)
    examples = [three_things(generator) for _ in range(count + 30)]
    return examples[:count], examples[count:]


def one_video_three_ways():
    video = timeline([(thing, 3) for thing in range(3)])
    return [Example(video, ((3 * n, 3 * n + 3),), f"the {thing}") for n, thing in enumerate(THINGS)]


def unnamed_things_found(model):
    """The mean IoU for concepts that only the query's vector tells of."""
    overlaps = []
    for order in permutations([7, 8, 9]):
        best = next(model.locate(timeline([(thing, 3) for thing in order]), query(7), 0))
        overlaps.append(iou(best.span, (3 * order.index(7), 3 * order.index(7) + 3)).item())
    return np.mean(overlaps)
