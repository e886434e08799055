"""nouns: what is seen in each event, from the detections and by matching words against the embeddings."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from momentlab.console import progress, say
from momentlab.errors import MomentlabError
from momentlab.library.stored import detector_labels, encoder_of, matches_text, read_detections
from momentlab.metrics.sense import sense_of
from momentlab.metrics.tracks import as_records
from momentlab.models.backbones.detectors import Detection
from momentlab.models.labelling.vocabulary import (
    LOGIT_SCALE,
    SYNONYMS,
    embed_nouns,
    people_among,
    starter_nouns,
)
from momentlab.models.query import UNMATCHED
from momentlab.models.timeline import Timeline
from momentlab.models.vectors import softmax
from momentlab.plugins import labelling as plugins
from momentlab.storage.store import Slot
from momentlab.storage.tables import Row, read_notes, read_rows
from momentlab.tasks.shared.job import Job

DETECTION_BOOST = 4  # A label found in every frame counts this much more than one that is only matched.


@dataclass(frozen=True)
class Vocabulary:
    words: list[str]
    vectors: np.ndarray


def fill(job: Job, slots: Sequence[Slot]) -> None:
    name_things = partial(_from_plugin, job) if job.has_plugin else _builtin(job)
    for slot in progress(slots, "nouns", len(slots), "video"):
        events = read_rows(job.parts("events")[slot.video_id])
        slot.write(name_things(slot.video_id, events))


def notes(job: Job) -> dict[str, Any]:
    """The detector, which `search --boxes` uses too; the nouns for people; and the plug-in, if any."""
    first = next(iter(job.parts("frames").values()))
    has_detector = job.params.nouns.detector is not None and read_notes(first)["frames"] > 0
    detector = {"model": job.key["model"], "threshold": job.params.nouns.threshold} if has_detector else None
    if job.has_plugin:
        return {"detector": detector, "plugin": job.params.nouns.method}
    own = sorted(_own_words(job)) if matches_text(job.inputs) else []
    return {"detector": detector, "people": people_among(own, encoder_of(job.inputs, job.layout))}


def _from_plugin(job: Job, video_id: str, events: Sequence[Row]) -> Iterator[Row]:
    video = job.timeline(video_id)
    for event in events:
        nouns = plugins.name_words(job.plugin, video, (event["start_seconds"], event["end_seconds"]))
        for rank, noun in enumerate(nouns[: job.params.nouns.count], start=1):
            yield _row(event, rank, noun.word, noun.score, plugins.SOURCE, [])


def _builtin(job: Job) -> Callable[[str, Sequence[Row]], Iterator[Row]]:
    params = job.params.nouns
    if not (params.detector or params.open_vocabulary or params.words):
        raise MomentlabError(
            "With no detector and no open vocabulary there are no nouns. Switch one of them on."
        )
    vocabulary = _vocabulary(job)

    def name_things(video_id: str, events: Sequence[Row]) -> Iterator[Row]:
        found = read_detections(job.parts("detections").get(video_id))
        return _rows(job.timeline(video_id), events, found, vocabulary, params.count)

    return name_things


def most_frequent(frames: Sequence[Sequence[Detection]]) -> dict[str, float]:
    """Each label's share of the frames, highest first. Ties go to the higher total of scores."""
    counts: Counter[str] = Counter()
    totals: dict[str, float] = {}
    for detections in frames:
        counts.update({detection.label for detection in detections})
        for detection in detections:
            totals[detection.label] = totals.get(detection.label, 0) + detection.score
    ranked = sorted(counts, key=lambda label: (-counts[label], -totals[label], label))
    return {label: counts[label] / len(frames) for label in ranked}


def _vocabulary(job: Job) -> Vocabulary | None:
    params = job.params.nouns
    if not (params.open_vocabulary or params.words):
        return None
    if not matches_text(job.inputs):
        say(f"nouns: the open vocabulary {UNMATCHED}")
        return None
    words = _own_words(job).union(starter_nouns() if params.open_vocabulary else [])
    labels = detector_labels(job.inputs)
    words = words.union(SYNONYMS.get(label, label) for label in labels) - {"person", "N/A"}
    return Vocabulary(sorted(words), embed_nouns(encoder_of(job.inputs, job.layout), sorted(words)))


def _own_words(job: Job) -> set[str]:
    """The user's nouns, and those that the library's captions have taught."""
    given = {word.strip().lower() for word in job.params.nouns.words}
    known = set(map(sense_of, starter_nouns()))  # "fridge" would split the evidence for "refrigerator".
    return given | {row["word"] for row in job.rows("vocabulary") if sense_of(row["word"]) not in known}


def _rows(
    video: Timeline,
    events: Sequence[Row],
    found: Mapping[int, Sequence[Detection]],
    vocabulary: Vocabulary | None,
    count: int,
) -> Iterator[Row]:
    if vocabulary:
        chances = softmax(LOGIT_SCALE * video.vectors @ vocabulary.vectors.T)
        usual = chances.mean(axis=0)
    for event in events:
        steps = video.steps_of(event["start_seconds"], event["end_seconds"])
        seen = {frame: found[frame] for frame in range(steps.start, steps.stop) if frame in found}
        detected = most_frequent(list(seen.values()))
        if vocabulary:
            nouns = salient_nouns(vocabulary.words, chances[steps].mean(axis=0), usual, detected, count)
        else:
            nouns = [(label, share, "detector") for label, share in detected.items()]
        for rank, (word, score, source) in enumerate(nouns[:count], start=1):
            yield _row(event, rank, word, score, source, list(_boxes_of(word, seen, video)))


def _row(event: Row, rank: int, word: str, score: float, source: str, detections: list[Row]) -> Row:
    return {
        "event_id": event["event_id"],
        "rank": rank,
        "word": word,
        "score": round(score, 6),
        "source": source,
        "detections": detections,
    }


def _boxes_of(word: str, seen: Mapping[int, Sequence[Detection]], video: Timeline) -> Iterator[Row]:
    for frame, detections in seen.items():
        for detection in detections:
            if word in (detection.label, SYNONYMS.get(detection.label)):
                [box] = as_records(np.array([[video.middles[frame], *detection.box]]))
                yield box | {"score": round(detection.score, 4)}


def salient_nouns(
    words: Sequence[str], here: np.ndarray, usual: np.ndarray, detected: Mapping[str, float], count: int
) -> list[tuple[str, float, str]]:
    """Words that fit the event, and fit it better than they fit the rest of its video."""
    shares = {SYNONYMS.get(label, label): share for label, share in detected.items()}
    boosts = [1 + DETECTION_BOOST * shares.get(word, 0) for word in words]
    scores = here * np.sqrt(here / (usual + 1e-9)) * boosts
    scores /= scores.sum()
    best = [(words[index], float(scores[index])) for index in np.argsort(-scores, kind="stable")[:count]]
    nouns = [(word, score, "both" if word in shares else "frames") for word, score in best]
    # Who acts is the detector's to say: "person" would match almost any frame a little, and none well.
    return [("person", shares["person"], "detector"), *nouns] if "person" in shares else nouns
