"""verbs: what may be going on in each event. VerbBERT proposes from its nouns, and the frames decide."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache, lru_cache
from itertools import zip_longest
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from momentlab.console import progress
from momentlab.library.stored import encoder_of, matches_text, read_grouped, seed_for
from momentlab.models.backbones.pretrained import Pretrained
from momentlab.models.backbones.user_cache import cached_arrays
from momentlab.models.labelling.phrasing import Phrasing
from momentlab.models.labelling.vocabulary import LOGIT_SCALE
from momentlab.models.query import Query, make_queries
from momentlab.models.timeline import Timeline
from momentlab.models.training.checkpoints import read_about
from momentlab.models.vectors import softmax
from momentlab.plugins import labelling as plugins
from momentlab.storage.files import hash_file
from momentlab.storage.store import Slot
from momentlab.storage.tables import Row, read_rows
from momentlab.tasks.shared.job import Job
from momentlab.tasks.shared.language import phrasing_of

PROPOSAL_WEIGHT = 0.5  # VerbBERT is surer than a small corpus warrants, and would overrule the frames.
LEAST_SHARE = 0.12  # Of an event's score for nouns. A thing that has so much gets a verb of its own.


class Verb(NamedTuple):
    word: str
    score: float
    nouns: Sequence[str]  # That its sentence is made from.
    phrase: str | None = None  # If that is not ours to make.


def fill(job: Job, slots: Sequence[Slot]) -> None:
    phrasing = phrasing_of(job)
    chooser = None if job.has_plugin else VerbChooser(job, phrasing)
    frames_decide = job.params.verbs.choose == "frames" and matches_text(job.inputs)

    for slot in progress(slots, "verbs", len(slots), "video"):
        events = _events_with_nouns(job, slot.video_id)
        video = job.timeline(slot.video_id)
        if chooser is None:
            source = plugins.SOURCE
            verbs = _from_plugin(job, events, video)
        elif frames_decide:
            source = "frames"
            verbs = chooser.by_frames(events, video)
        else:
            source = "verbbert"
            verbs = chooser.sample(events, seed_for(job.params.verbs.seed, slot.video_id))
        slot.write(
            {
                "event_id": event["event_id"],
                "rank": rank,
                "word": verb.word,
                "score": round(verb.score, 4),
                "source": source,
                "phrase": verb.phrase or phrasing.phrase(verb.word, verb.nouns),
                "noun": phrasing.thing(verb.nouns),
            }
            for event, ranked in zip(events, verbs, strict=True)
            for rank, verb in enumerate(ranked[: job.params.verbs.count], start=1)
        )


def notes(job: Job) -> dict[str, Any]:
    return {"plugin": job.params.verbs.method} if job.has_plugin else {}


def _events_with_nouns(job: Job, video_id: str) -> list[Row]:
    """With each noun's score, the best first."""
    nouns = read_grouped(job.parts("nouns")[video_id], "event_id")
    return [
        event | {"nouns": {noun["word"]: noun["score"] for noun in nouns[event["event_id"]]}}
        for event in read_rows(job.parts("events")[video_id])
        if event["event_id"] in nouns
    ]


def _from_plugin(job: Job, events: Sequence[Row], video: Timeline) -> Iterator[Sequence[Verb]]:
    for event in events:
        span = (event["start_seconds"], event["end_seconds"])
        nouns = list(event["nouns"])
        named = plugins.name_words(job.plugin, video, span, nouns)
        yield [Verb(word, score, nouns, phrase) for word, score, phrase in named]


class VerbChooser:
    """Its two ways of choosing each give, for every event, verbs with the best first."""

    def __init__(self, job: Job, phrasing: Phrasing) -> None:
        self._job = job
        self._phrasing = phrasing
        self._path = job.inputs.file("verbbert")
        self._hash = hash_file(self._path)
        about = read_about(self._path)
        self._verbs = about["verbs"]
        self._base = Pretrained.from_record(about["base"], job.layout)
        self._encoder = encoder_of(job.inputs, job.layout)
        self._candidates = cache(self._find_candidates)

    def sample(self, events: Sequence[Row], seed: int) -> Iterator[Sequence[Verb]]:
        """As in PSVL: draw from the proposals for all the event's nouns, without replacement."""
        generator = np.random.default_rng(seed)
        noun_lists = [tuple(event["nouns"]) for event in events]
        for nouns, chances in zip(noun_lists, self._propose(noun_lists), strict=True):
            gumbel_keys = np.log(chances + 1e-30) + generator.gumbel(size=len(chances))
            drawn = np.argsort(-gumbel_keys)
            yield self._named(drawn, chances[drawn], nouns)

    def by_frames(self, events: Sequence[Row], video: Timeline) -> Iterator[Sequence[Verb]]:
        """The best verb for each of the things that stand out, and then the second best."""
        average = video.vectors.mean(axis=0)
        for event in events:
            frames = video.vectors[video.steps_of(event["start_seconds"], event["end_seconds"])]
            ranked = [self._ranked(nouns, frames, average) for nouns in self._sentences_for(event)]
            yield [verb for verbs in zip_longest(*ranked) for verb in verbs if verb]

    def _sentences_for(self, event: Row) -> Iterator[tuple[str, ...]]:
        """The nouns of each. A verb for a noun that the sentence leaves out would make nonsense of it."""
        nouns = list(event["nouns"])
        yield self._phrasing.named(nouns)
        actor = [noun for noun in self._phrasing.named(nouns) if self._phrasing.is_person(noun)]
        things = [noun for noun in nouns if not self._phrasing.is_person(noun)]
        if event["kind"] == "atomic":  # Only these become labels that people read.
            yield from ((*actor, thing) for thing in things[1:] if event["nouns"][thing] >= LEAST_SHARE)

    def _ranked(self, nouns: tuple[str, ...], frames: np.ndarray, average: np.ndarray) -> list[Verb]:
        proposed, chances, queries = self._candidates(nouns)
        if not queries:
            return []
        fits = np.array([_fit(query, frames, average) for query in queries])
        scores = softmax(LOGIT_SCALE * fits + PROPOSAL_WEIGHT * np.log(chances))
        order = np.argsort(-scores, kind="stable")
        return self._named(proposed[order], scores[order], nouns)

    def _named(self, indices: np.ndarray, scores: np.ndarray, nouns: Sequence[str]) -> list[Verb]:
        pairs = zip(indices, scores.tolist(), strict=True)
        return [Verb(self._verbs[index], score, nouns) for index, score in pairs]

    def _find_candidates(self, nouns: tuple[str, ...]) -> tuple[np.ndarray, np.ndarray, list[Query]]:
        """None, if nobody and nothing is there to act."""
        odds = np.array([self._phrasing.odds(verb, nouns) for verb in self._verbs])
        chances = odds * self._propose([nouns])[0] if odds.any() else odds
        proposed = np.argsort(-chances, kind="stable")[: self._job.params.verbs.proposals]
        proposed = proposed[chances[proposed] > 0]
        phrases = [self._phrasing.phrase(self._verbs[index], nouns) for index in proposed]
        return proposed, chances[proposed], make_queries(phrases, self._encoder.embed_phrases)

    def _propose(self, noun_lists: Sequence[tuple[str, ...]]) -> list[np.ndarray]:
        def compute(absent: Sequence[tuple[str, ...]]) -> Iterable[np.ndarray]:
            return _load_verbbert(self._path, self._hash, self._base).propose(absent)

        return cached_arrays(f"proposals/{self._hash}", noun_lists, compute, again=self._job.force)


@lru_cache(maxsize=1)
def _load_verbbert(path: Path, content_hash: str, base: Pretrained) -> Any:
    """The hash is part of the key, as a long-lived worker may see the file replaced."""
    from momentlab.models.labelling.verb_model import VerbBert

    return VerbBert.load(path, base)


def _fit(query: Query, frames: np.ndarray, average: np.ndarray) -> float:
    """How well a phrase fits the frames, counting twice what sets them apart, and which way they change."""
    fit = (2 * frames.mean(axis=0) - average) @ query.matched_vector
    if (direction := query.direction_in(frames)) is not None:
        fit += (frames[-1] - frames[0]) @ direction
    return float(fit)
