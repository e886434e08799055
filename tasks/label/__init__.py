"""label: the pseudo-labels, each an event with its words, a readable query and a confidence."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from momentlab.console import count, progress, say
from momentlab.library.stored import (
    encoder_of,
    matches_text,
    read_grouped,
    read_tubes,
    seed_for,
)
from momentlab.library.stored import read_timeline as read_timeline
from momentlab.models.labelling.phrasing import main_noun
from momentlab.params import Label
from momentlab.storage.tables import Row, write_table
from momentlab.tasks.label.pseudo_tubes import pair
from momentlab.tasks.shared.job import Job


def run(job: Job) -> None:
    video_ids = job.parts("events")
    labels = {
        video_id: list(_choose(job, video_id))
        for video_id in progress(video_ids, "label", len(video_ids), "video")
    }
    if job.params.label.words != "both":
        _ablate([label for chosen in labels.values() for label in chosen], job.params.label)
    _write(job, "pseudo_labels", labels, "pseudo-label")
    _write(job, "pseudo_tubes", _with_tubes(job, labels), "pseudo-tube")


def _write(job: Job, table: str, by_id: Mapping[str, list[Row]], noun: str) -> None:
    rows = [
        row | {"video": video["video"], "video_id": video["video_id"]}
        for video in job.rows("videos")
        for row in by_id.get(video["video_id"], [])
    ]
    write_table(job.output(table), table, rows)
    if by_id:
        say(f"label: {count(len(rows), noun)}")


def _with_tubes(job: Job, labels: Mapping[str, list[Row]]) -> dict[str, list[Row]]:
    encoder = encoder_of(job.inputs, job.layout) if matches_text(job.inputs) else None
    return {
        video_id: pair(labels[video_id], read_tubes(path), job.timeline(video_id), encoder)
        for video_id, path in job.parts("tubes").items()
    }


def _choose(job: Job, video_id: str) -> Iterator[Row]:
    params = job.params.label
    nouns = read_grouped(job.parts("nouns")[video_id], "event_id")
    verbs = read_grouped(job.parts("verbs")[video_id], "event_id")
    windows = read_grouped(job.parts("events")[video_id], "window_id")
    generator = np.random.default_rng(seed_for(params.seed, video_id))
    for events in windows.values():
        labels = [
            _label(event, nouns[event["event_id"]], verbs[event["event_id"]])
            for event in _without_the_whole(events)
            if verbs[event["event_id"]]
        ]
        if params.choose == "confident":
            order = np.argsort([-label["confidence"] for label in labels], kind="stable")
        else:
            order = generator.permutation(len(labels))
        yield from sorted((labels[index] for index in order[: params.per_window]), key=_span)


def _without_the_whole(events: Sequence[Row]) -> Sequence[Row]:
    """A label for the whole window says nothing about where things are. It stays only if it is alone."""
    starts, ends = zip(*map(_span, events), strict=True)
    whole = (min(starts), max(ends))
    return [event for event in events if _span(event) != whole] or events


def _span(event: Row) -> tuple[float, float]:
    return event["start_seconds"], event["end_seconds"]


def _label(event: Row, nouns: Sequence[Row], verbs: Sequence[Row]) -> Row:
    words = [noun["word"] for noun in nouns]
    main = nouns[words.index(main_noun(words) or words[0])]
    return event | {
        "nouns": words,
        "verbs": [verb["word"] for verb in verbs],
        "query": verbs[0]["phrase"],
        "confidence": round(math.sqrt(main["score"] * verbs[0]["score"]), 4),
    }


def _ablate(labels: Sequence[Row], params: Label) -> None:
    """Leave only the nouns or the verbs, or draw both at random from all that the library uses."""
    generator = np.random.default_rng(params.seed)
    for kind in ("verbs", "nouns"):
        words = sorted({word for label in labels for word in label[kind]})
        for label in labels:
            if params.words == "random":
                drawn = generator.choice(len(words), len(label[kind]), replace=False)
                label[kind] = [words[index] for index in drawn]
            elif params.words != kind:
                label[kind] = []
    for label in labels:
        label["query"] = " ".join(label["verbs"] + label["nouns"])
