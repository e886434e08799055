"""Made-up embeddings with known answers. Concept i is the i-th axis."""

import numpy as np

from momentlab.models.query import Query
from momentlab.models.timeline import Timeline
from momentlab.models.vectors import unit

WIDTH = 32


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
