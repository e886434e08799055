"""verbs: what may be going on in each event. VerbBERT proposes from its nouns, and the frames decide."""

from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from momentlab.console import progress
from momentlab.models.checkpoints import read_about
from momentlab.models.pretrained import Pretrained, cached_arrays
from momentlab.models.query import Query, make_queries
from momentlab.models.timeline import Timeline
from momentlab.models.vectors import softmax
from momentlab.models.vocabulary import LOGIT_SCALE
from momentlab.storage.files import hash_file
from momentlab.storage.store import Slot
from momentlab.storage.tables import Row, read_notes, read_rows
from momentlab.tasks.inputs import encoder_of, matches_text, read_grouped, read_timeline, seed_for
from momentlab.tasks.job import Job
from momentlab.tasks.phrasing import Phrasing

UNATTESTED = 0.1  # The odds against a verb that the corpus never has with the noun.
PROPOSAL_WEIGHT = 0.5  # VerbBERT is surer than a small corpus warrants, and would overrule the frames.


def fill(job: Job, slots: Sequence[Slot]) -> None:
    chooser, frames_decide = Chooser(job), job.params.verbs.choose == "frames" and matches_text(job.inputs)
    parts = {table: job.inputs.parts(table) for table in ("nouns", "events", "embeddings")}
    for slot in progress(slots, "verbs", len(slots), "video"):
        nouns = read_grouped(parts["nouns"][slot.video_id], "event_id")
        events = [
            event | {"nouns": tuple(row["word"] for row in nouns[event["event_id"]])}
            for event in read_rows(parts["events"][slot.video_id])
            if event["event_id"] in nouns
        ]
        if not frames_decide:
            slot.write(chooser.sample(events, seed_for(job.params.verbs.seed, slot.video_id)))
        else:
            slot.write(chooser.by_frames(events, read_timeline(parts["embeddings"][slot.video_id])))


class Chooser:
    def __init__(self, job: Job) -> None:
        self._job, self._params = job, job.params.verbs
        self._path = job.inputs.file("verbbert")
        self._hash, about = hash_file(self._path), read_about(self._path)
        self._verbs, self._base = about["verbs"], Pretrained.from_record(about["base"], job.layout)
        self._phrasing = Phrasing(
            job.rows("corpus"), bool(read_notes(job.inputs.header("nouns"))["detector"])
        )
        self._encoder = encoder_of(job.inputs, job.layout)
        self._candidates = cache(self._find_candidates)

    def sample(self, events: Sequence[Row], seed: int) -> Iterator[Row]:
        """As in PSVL: draw from the proposals for all the event's nouns, without replacement."""
        generator = np.random.default_rng(seed)
        for event in events:
            chances = self._propose(event["nouns"])
            drawn = np.argsort(-(np.log(chances + 1e-30) + generator.gumbel(size=len(chances))))
            yield from self._rows(event, drawn, chances[drawn], "verbbert")

    def by_frames(self, events: Sequence[Row], video: Timeline) -> Iterator[Row]:
        average = video.vectors.mean(axis=0)
        for event in events:
            # Only the nouns that the phrase will name: a verb for a third one would make nonsense of it.
            proposed, chances, queries = self._candidates(
                event["nouns"][: 1 + (event["nouns"][0] == "person")]
            )
            frames = video.vectors[video.steps_of(event["start_seconds"], event["end_seconds"])]
            fits = np.array([_fit(query, frames, average) for query in queries])
            scores = softmax(LOGIT_SCALE * fits + PROPOSAL_WEIGHT * np.log(chances + 1e-30))
            order = np.argsort(-scores, kind="stable")
            yield from self._rows(event, proposed[order], scores[order], "frames")

    def _find_candidates(self, nouns: tuple[str, ...]) -> tuple[np.ndarray, np.ndarray, list[Query]]:
        # A language model echoes its input, as in "smoking the smoke".
        odds = [
            (verb not in nouns) * UNATTESTED ** (not self._phrasing.is_attested(verb, nouns))
            for verb in self._verbs
        ]
        chances = self._propose(nouns) * odds
        proposed = np.argsort(-chances, kind="stable")[: self._params.proposals]
        phrases = [self._phrasing.phrase(self._verbs[index], nouns) for index in proposed]
        return proposed, chances[proposed], make_queries(phrases, self._encoder.embed_phrases)

    def _propose(self, nouns: tuple[str, ...]) -> np.ndarray:
        def compute(absent: Sequence[tuple[str, ...]]) -> Iterator[np.ndarray]:
            return map(_load_verbbert(self._path, self._hash, self._base).propose, absent)

        return cached_arrays(f"proposals/{self._hash}", [nouns], compute, again=self._job.force)[0]

    def _rows(self, event: Row, indices: np.ndarray, scores: np.ndarray, source: str) -> Iterator[Row]:
        for rank, (index, score) in enumerate(
            zip(indices[: self._params.count], scores, strict=False), start=1
        ):
            verb = self._verbs[index]
            yield {
                "event_id": event["event_id"],
                "rank": rank,
                "word": verb,
                "score": round(float(score), 4),
                "source": source,
                "phrase": self._phrasing.phrase(verb, event["nouns"]),
            }


@lru_cache(maxsize=1)
def _load_verbbert(path: Path, content_hash: str, base: Pretrained) -> Any:
    """The hash is part of the key, as a long-lived worker may see the file replaced."""
    from momentlab.models.verbbert import VerbBert

    return VerbBert.load(path, base)


def _fit(query: Query, frames: np.ndarray, average: np.ndarray) -> float:
    """How well a phrase fits the frames, counting twice what sets them apart, and which way they change."""
    fit = (2 * frames.mean(axis=0) - average) @ query.matched_vector
    return float(fit if query.direction is None else fit + (frames[-1] - frames[0]) @ query.direction)
