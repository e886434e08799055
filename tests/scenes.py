"""Made-up embeddings with known answers. Concept i is the i-th axis."""

import numpy as np

from momentlab.metrics.spans import iou
from momentlab.models.course import Course
from momentlab.models.query import Example, Query
from momentlab.models.timeline import Timeline
from momentlab.models.vectors import unit
from momentlab.params import Params

WIDTH = 32
THINGS = ["door", "cup", "dog"]


def concept(number):
    return np.eye(WIDTH, dtype=np.float32)[number]


def query(number, direction=None):
    return Query(f"concept {number}", concept(number), direction)


def timeline(scenes, noise=0.02, seed=0):
    """`scenes` lists a concept and its seconds."""
    vectors = np.concatenate([np.tile(concept(number), (seconds, 1)) for number, seconds in scenes])
    return from_vectors(vectors + np.random.default_rng(seed).normal(0, noise, vectors.shape))


def from_vectors(vectors):
    return Timeline(unit(vectors), np.arange(len(vectors) + 1.0))


def course_of(examples, folder, encoder=None, pretrained=None, **sections):
    return Course([examples], Params(**sections), folder, encoder, pretrained or {})


def mean_iou(model, cases, ask):
    """`ask` gives the sentence to put to the model for a case."""
    found = (next(model.locate(case.video, Query(ask(case), None), 0)).span for case in cases)
    return np.mean([iou(span, case.spans).max() for span, case in zip(found, cases, strict=True)])


def three_things(generator):
    """Three things in a random order. Only the query says which is meant."""
    order, asked = generator.permutation(3).tolist(), generator.integers(3)
    video = timeline([(thing, 3) for thing in order], seed=generator.integers(10**6))
    return Example(video, ((3 * order.index(asked), 3 * order.index(asked) + 3),), f"the {THINGS[asked]}")
