"""An image-text model with known answers. A text is the sum of its words, and so is a frame."""

import zlib

import numpy as np

from momentlab.metrics.sense import sense_of
from momentlab.models.labelling.evidence import Evidence, Rivals
from momentlab.models.vectors import unit

WIDTH = 4096
EVERYDAY = ["a cook chops onions", "a bird sings", "a crane lifts a beam", "a road winds", "a car waits"]
# Pictures and texts are never very alike: a perfect match has a cosine of about this.
LIKENESS = 0.12


def _vector(text):
    stems = sense_of(text) - {"photo"}
    people = {"person"} if {"person", "man", "worker"} & set(text.split()) else set()
    vector = np.zeros(WIDTH, np.float32)
    vector[[zlib.crc32(word.encode()) % WIDTH for word in stems | people]] = 1
    return unit(vector)


class WordEncoder:
    def embed_phrases(self, phrases):
        return np.stack([_vector(phrase) for phrase in phrases])

    embed_texts = embed_phrases


def evidence_of(scenes):
    """`scenes` lists what is seen, and for how many steps."""
    frames = np.stack([LIKENESS * _vector(seen) for seen, steps in scenes for _ in range(steps)])
    return Evidence(Rivals(WordEncoder(), EVERYDAY), frames)
