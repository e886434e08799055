"""What is known of each step of a video before any question is asked."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from momentlab.metrics.sense import mentions_in
from momentlab.models.labelling.evidence import Rivals
from momentlab.models.labelling.vocabulary import LOGIT_SCALE
from momentlab.models.timeline import Timeline

# What was said of one frame holds for those that are this near to it in time and in looks.
NEAR_SECONDS = 8
NEAR_COSINE = 0.85
STEPS_AT_ONCE = 4096

Remark = tuple[
    float, str
]  # The second of a frame, and its caption or a thing detected in it. They are sorted.


class Mentions:
    """The words that one source, the captioner or the detector, has for each step."""

    def __init__(self, video: Timeline, remarks: Sequence[Remark]) -> None:
        steps = np.searchsorted(video.edges[1:-1], [seconds for seconds, _ in remarks], "right")
        looked_at, numbers = np.unique(steps, return_inverse=True)
        self._frames_with: dict[str, list[int]] = defaultdict(list)
        for number, (_, text) in zip(numbers.tolist(), remarks, strict=True):
            for word in mentions_in(text):
                self._frames_with[word].append(number)
        times = video.middles[looked_at]
        nearest = np.searchsorted((times[:-1] + times[1:]) / 2, video.middles)
        is_alike = np.einsum("ij,ij->i", video.vectors, video.vectors[looked_at[nearest]]) >= NEAR_COSINE
        is_near = np.abs(times[nearest] - video.middles) <= NEAR_SECONDS
        self._nearest = np.where(is_alike & is_near, nearest, -1)

    def of(self, word: str) -> np.ndarray | bool:
        return word in self._frames_with and np.isin(self._nearest, self._frames_with[word])


@dataclass(frozen=True)
class Background:
    """The arrays are of logits, with a value for each step."""

    generic: np.ndarray  # With the average everyday noun.
    any_noun: np.ndarray  # With all of them together.
    emptiness: np.ndarray  # With the empty place that fits best.
    idling: np.ndarray  # A row for each of the things that anyone may be doing.
    mentions: Sequence[Mentions] = ()

    @classmethod
    def of(cls, video: Timeline, logits: np.ndarray, sources: Iterable[Sequence[Remark]] = ()) -> Background:
        """`logits` are from `logits_of`, and `sources` may tell of more than this part of a video."""
        start, end = video.edges[[0, -1]]
        inside = (one[bisect_left(one, (start, "")) : bisect_left(one, (end, ""))] for one in sources)
        mentions = [Mentions(video, remarks) for remarks in inside if remarks]
        return cls.from_logits(logits, mentions)

    @classmethod
    def from_logits(cls, logits: np.ndarray, mentions: Sequence[Mentions] = ()) -> Background:
        columns = np.moveaxis(logits, -1, 0)
        return cls(columns[0], columns[1], columns[2], columns[3:], mentions)

    def share_said(self, words: Collection[str]) -> np.ndarray:
        said = np.zeros(self.generic.shape)
        for word in words:
            said += sum(source.of(word) for source in self.mentions) > 0
        return said / max(len(words), 1)


def logits_of(frames: np.ndarray, rivals: Rivals) -> np.ndarray:
    """A row for each frame, with the columns of a `Background`."""
    parts = np.split(frames, range(STEPS_AT_ONCE, len(frames), STEPS_AT_ONCE))
    return np.concatenate([_logits(part, rivals) for part in parts])


def _logits(frames: np.ndarray, rivals: Rivals) -> np.ndarray:
    nouns = LOGIT_SCALE * frames @ rivals.nouns.T
    best = nouns.max(axis=1)
    any_noun = best + np.log(np.exp(nouns - best[:, None]).sum(axis=1))
    emptiness = (LOGIT_SCALE * frames @ rivals.emptiness.T).max(axis=1)
    return np.c_[nouns.mean(axis=1), any_noun, emptiness, LOGIT_SCALE * frames @ rivals.idling.T]
