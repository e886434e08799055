"""label: the pseudo-labels, each an event with its words, a readable query and a confidence."""

import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from momentlab.console import count, progress, say
from momentlab.params import Label
from momentlab.storage.tables import Row, write_table
from momentlab.tasks.inputs import encoder_of, matches_text, read_grouped, read_timeline, seed_for
from momentlab.tasks.job import Job
from momentlab.tasks.pseudo_tubes import pair
from momentlab.tasks.tubes import read_tubes


def run(job: Job) -> None:
    parts = {table: job.inputs.parts(table) for table in ("events", "nouns", "verbs")}
    labels = {
        video_id: list(
            _choose(video_id, {table: files[video_id] for table, files in parts.items()}, job.params.label)
        )
        for video_id in progress(parts["events"], "label", len(parts["events"]), "video")
    }
    if job.params.label.words != "both":
        _ablate([label for chosen in labels.values() for label in chosen], job.params.label)
    for table, by_id in {"pseudo_labels": labels, "pseudo_tubes": _with_tubes(job, labels)}.items():
        rows = [
            row | {"video": video["video"], "video_id": video["video_id"]}
            for video in job.rows("videos")
            for row in by_id.get(video["video_id"], [])
        ]
        write_table(job.output(table), table, rows)
        if by_id:
            say(f"label: {count(len(rows), table[:-1].replace('_', '-'))}")


def _with_tubes(job: Job, labels: Mapping[str, list[Row]]) -> dict[str, list[Row]]:
    embeddings = job.inputs.parts("embeddings")
    encoder = encoder_of(job.inputs, job.layout) if matches_text(job.inputs) else None
    return {
        video_id: pair(labels[video_id], read_tubes(path), read_timeline(embeddings[video_id]), encoder)
        for video_id, path in job.inputs.parts("tubes").items()
    }


def _choose(video_id: str, files: Mapping[str, Path], params: Label) -> Iterator[Row]:
    nouns, verbs = read_grouped(files["nouns"], "event_id"), read_grouped(files["verbs"], "event_id")
    generator = np.random.default_rng(seed_for(params.seed, video_id))
    for events in read_grouped(files["events"], "window_id").values():
        whole = (
            min(event["start_seconds"] for event in events),
            max(event["end_seconds"] for event in events),
        )
        # A label for the whole window says nothing about where things are.
        parts = [
            event for event in events if (event["start_seconds"], event["end_seconds"]) != whole
        ] or events
        labels = [
            _label(event, nouns[event["event_id"]], verbs[event["event_id"]])
            for event in parts
            if verbs[event["event_id"]]
        ]
        surest = np.argsort([-label["confidence"] for label in labels], kind="stable")
        order = surest if params.choose == "confident" else generator.permutation(len(labels))
        chosen = (labels[index] for index in order[: params.per_window])
        yield from sorted(chosen, key=lambda label: (label["start_seconds"], label["end_seconds"]))


def _label(event: Row, nouns: Sequence[Row], verbs: Sequence[Row]) -> Row:
    thing = next((noun for noun in nouns if noun["word"] != "person"), nouns[0])
    return event | {
        "nouns": [noun["word"] for noun in nouns],
        "verbs": [verb["word"] for verb in verbs],
        "query": verbs[0]["phrase"],
        "confidence": round(math.sqrt(thing["score"] * verbs[0]["score"]), 4),
    }


def _ablate(labels: Sequence[Row], params: Label) -> None:
    """Leave only the nouns or the verbs, or draw both at random from all that the library uses."""
    generator = np.random.default_rng(params.seed)
    for kind in ("verbs", "nouns"):
        words = sorted({word for label in labels for word in label[kind]})
        for label in labels:
            if params.words == "random":
                label[kind] = [
                    words[index] for index in generator.choice(len(words), len(label[kind]), replace=False)
                ]
            elif params.words != kind:
                label[kind] = []
    for label in labels:
        label["query"] = " ".join(label["verbs"] + label["nouns"])
