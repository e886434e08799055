"""verbs: what may be going on in each event. VerbBERT proposes from its nouns, and the frames decide."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from momentlab.console import progress
from momentlab.models.checkpoints import read_about
from momentlab.models.pretrained import Pretrained
from momentlab.models.query import Query, make_queries
from momentlab.models.timeline import Timeline
from momentlab.models.vectors import softmax
from momentlab.models.vocabulary import LOGIT_SCALE
from momentlab.storage.files import hash_file
from momentlab.storage.store import Slot
from momentlab.storage.tables import Row, read_rows
from momentlab.tasks.inputs import encoder_of, read_grouped, read_timeline, seed_for
from momentlab.tasks.job import Job

if TYPE_CHECKING:
    from momentlab.tasks.phrasing import Phrasing

UNATTESTED = 0.1  # The odds against a verb that the corpus never has with the noun.


def fill(job: Job, slots: Sequence[Slot]) -> None:
    from momentlab.tasks.phrasing import Phrasing

    path = job.inputs.file("verbbert")
    about = read_about(path)
    propose = _proposer(path, hash_file(path), Pretrained.from_record(about["base"], job.layout))
    chooser = Chooser(job, about["verbs"], propose, Phrasing(job.rows("corpus")))
    parts = {table: job.inputs.parts(table) for table in ("nouns", "events", "embeddings")}
    for slot in progress(slots, "verbs", len(slots), "video"):
        nouns = read_grouped(parts["nouns"][slot.video_id], "event_id")
        events = [
            event | {"nouns": [row["word"] for row in nouns[event["event_id"]]]}
            for event in read_rows(parts["events"][slot.video_id])
            if event["event_id"] in nouns
        ]
        if job.params.verbs.choose == "sample":
            slot.write(chooser.sample(events, seed_for(job.params.verbs.seed, slot.video_id)))
        else:
            slot.write(chooser.by_frames(events, read_timeline(parts["embeddings"][slot.video_id])))


@lru_cache(maxsize=1)
def _proposer(path: Path, content_hash: str, base: Pretrained) -> Callable[[tuple[str, ...]], np.ndarray]:
    from momentlab.models.verbbert import VerbBert

    return lru_cache(maxsize=50_000)(VerbBert.load(path, base).propose)


class Chooser:
    def __init__(
        self,
        job: Job,
        verbs: list[str],
        propose: Callable[[tuple[str, ...]], np.ndarray],
        phrasing: "Phrasing",
    ) -> None:
        self._job, self._params = job, job.params.verbs
        self._verbs, self._propose, self._phrasing = verbs, propose, phrasing

    def sample(self, events: Sequence[Row], seed: int) -> Iterator[Row]:
        """As in PSVL: draw from the proposals for all the event's nouns, without replacement."""
        generator = np.random.default_rng(seed)
        for event in events:
            chances = self._propose(tuple(event["nouns"]))
            drawn = np.argsort(-(np.log(chances + 1e-30) + generator.gumbel(size=len(chances))))
            yield from self._rows(event, drawn, chances[drawn], "verbbert")

    def by_frames(self, events: Sequence[Row], video: Timeline) -> Iterator[Row]:
        embed = encoder_of(self._job.inputs, self._job.layout).embed_phrases
        average = video.vectors.mean(axis=0)
        for event in events:
            # Only the nouns that the phrase will name: a verb for a third one would make nonsense of it.
            chances = self._propose(tuple(event["nouns"][: 1 + (event["nouns"][0] == "person")]))
            attested = [self._phrasing.is_attested(verb, event["nouns"]) for verb in self._verbs]
            chances = chances * np.where(attested, 1, UNATTESTED)
            proposed = np.argsort(-chances, kind="stable")[: self._params.proposals]
            phrases = [self._phrasing.phrase(self._verbs[index], event["nouns"]) for index in proposed]
            frames = video.vectors[video.steps_of(event["start_seconds"], event["end_seconds"])]
            fits = np.array([_fit(query, frames, average) for query in make_queries(phrases, embed)])
            scores = softmax(LOGIT_SCALE * fits + np.log(chances[proposed] + 1e-30))
            order = np.argsort(-scores, kind="stable")
            yield from self._rows(event, proposed[order], scores[order], "frames")

    def _rows(self, event: Row, indices: np.ndarray, scores: np.ndarray, source: str) -> Iterator[Row]:
        for rank, (index, score) in enumerate(
            zip(indices[: self._params.count], scores, strict=False), start=1
        ):
            verb = self._verbs[index]
            row = {
                "event_id": event["event_id"],
                "rank": rank,
                "word": verb,
                "score": float(score),
                "source": source,
            }
            yield row | {"phrase": self._phrasing.phrase(verb, event["nouns"])}


def _fit(query: Query, frames: np.ndarray, average: np.ndarray) -> float:
    """How well a phrase fits the frames, counting twice what sets them apart, and which way they change."""
    fit = (2 * frames.mean(axis=0) - average) @ query.vector
    return float(fit if query.direction is None else fit + (frames[-1] - frames[0]) @ query.direction)
