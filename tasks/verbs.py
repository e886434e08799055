"""verbs: what may be going on in each event. VerbBERT proposes from its nouns, and the frames decide."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from momentlab.console import progress
from momentlab.library.stored import encoder_of, matches_text, read_grouped, seed_for
from momentlab.models.backbones.pretrained import Pretrained
from momentlab.models.backbones.user_cache import cached_arrays
from momentlab.models.labelling.phrasing import Phrasing, named_nouns
from momentlab.models.labelling.vocabulary import LOGIT_SCALE
from momentlab.models.query import Query, make_queries
from momentlab.models.timeline import Timeline
from momentlab.models.training.checkpoints import read_about
from momentlab.models.vectors import softmax
from momentlab.plugins import labelling as plugins
from momentlab.storage.files import hash_file
from momentlab.storage.store import Slot
from momentlab.storage.tables import Row, read_notes, read_rows
from momentlab.tasks.shared.job import Job

UNATTESTED = 0.1  # The odds against a verb that the corpus never has with the noun.
PROPOSAL_WEIGHT = 0.5  # VerbBERT is surer than a small corpus warrants, and would overrule the frames.

Verb = tuple[str, float, str | None]  # The word, its score, and its phrase if that is not ours to make.


def fill(job: Job, slots: Sequence[Slot]) -> None:
    about_nouns = read_notes(job.inputs.header("nouns"))
    sees_people = bool(about_nouns["detector"]) and "plugin" not in about_nouns
    phrasing = Phrasing(job.rows("corpus"), sees_people)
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
                "word": word,
                "score": round(score, 4),
                "source": source,
                "phrase": phrase or phrasing.phrase(word, event["nouns"]),
            }
            for event, ranked in zip(events, verbs, strict=True)
            for rank, (word, score, phrase) in enumerate(ranked[: job.params.verbs.count], start=1)
        )


def _events_with_nouns(job: Job, video_id: str) -> list[Row]:
    nouns = read_grouped(job.parts("nouns")[video_id], "event_id")
    return [
        event | {"nouns": tuple(noun["word"] for noun in nouns[event["event_id"]])}
        for event in read_rows(job.parts("events")[video_id])
        if event["event_id"] in nouns
    ]


def _from_plugin(job: Job, events: Sequence[Row], video: Timeline) -> Iterator[Sequence[Verb]]:
    for event in events:
        span = (event["start_seconds"], event["end_seconds"])
        yield plugins.name_words(job.plugin, video, span, list(event["nouns"]))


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
        for event in events:
            chances = self._propose(event["nouns"])
            gumbel_keys = np.log(chances + 1e-30) + generator.gumbel(size=len(chances))
            drawn = np.argsort(-gumbel_keys)
            yield self._named(drawn, chances[drawn])

    def by_frames(self, events: Sequence[Row], video: Timeline) -> Iterator[Sequence[Verb]]:
        average = video.vectors.mean(axis=0)
        for event in events:
            # A verb for a noun that the phrase leaves out would make nonsense of it.
            proposed, chances, queries = self._candidates(named_nouns(event["nouns"]))
            frames = video.vectors[video.steps_of(event["start_seconds"], event["end_seconds"])]
            fits = np.array([_fit(query, frames, average) for query in queries])
            scores = softmax(LOGIT_SCALE * fits + PROPOSAL_WEIGHT * np.log(chances + 1e-30))
            order = np.argsort(-scores, kind="stable")
            yield self._named(proposed[order], scores[order])

    def _named(self, indices: np.ndarray, scores: np.ndarray) -> list[Verb]:
        return [
            (self._verbs[index], score, None) for index, score in zip(indices, scores.tolist(), strict=True)
        ]

    def _find_candidates(self, nouns: tuple[str, ...]) -> tuple[np.ndarray, np.ndarray, list[Query]]:
        chances = self._propose(nouns) * [self._odds(verb, nouns) for verb in self._verbs]
        proposed = np.argsort(-chances, kind="stable")[: self._job.params.verbs.proposals]
        phrases = [self._phrasing.phrase(self._verbs[index], nouns) for index in proposed]
        return proposed, chances[proposed], make_queries(phrases, self._encoder.embed_phrases)

    def _odds(self, verb: str, nouns: tuple[str, ...]) -> float:
        if verb in nouns:  # A language model echoes its input, as in "smoking the smoke".
            return 0.0
        return 1.0 if self._phrasing.is_attested(verb, nouns) else UNATTESTED

    def _propose(self, nouns: tuple[str, ...]) -> np.ndarray:
        def compute(absent: Sequence[tuple[str, ...]]) -> Iterable[np.ndarray]:
            return map(_load_verbbert(self._path, self._hash, self._base).propose, absent)

        return cached_arrays(f"proposals/{self._hash}", [nouns], compute, again=self._job.force)[0]


@lru_cache(maxsize=1)
def _load_verbbert(path: Path, content_hash: str, base: Pretrained) -> Any:
    """The hash is part of the key, as a long-lived worker may see the file replaced."""
    from momentlab.models.labelling.verb_model import VerbBert

    return VerbBert.load(path, base)


def _fit(query: Query, frames: np.ndarray, average: np.ndarray) -> float:
    """How well a phrase fits the frames, counting twice what sets them apart, and which way they change."""
    fit = (2 * frames.mean(axis=0) - average) @ query.matched_vector
    if query.direction is not None:
        fit += (frames[-1] - frames[0]) @ query.direction
    return float(fit)
