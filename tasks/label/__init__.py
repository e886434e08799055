"""label: the pseudo-labels that people read, and a label for each event, which is denser."""

from collections.abc import Mapping, Sequence

import numpy as np

from momentlab.console import count, progress, say
from momentlab.library.stored import encoder_of, matches_text, read_tubes
from momentlab.params import Label
from momentlab.storage.tables import Row, write_table
from momentlab.tasks.label.choosing import choose
from momentlab.tasks.label.own_phrases import labels_from_phrases
from momentlab.tasks.label.pseudo_tubes import pair
from momentlab.tasks.shared.job import Job

Labels = Mapping[str, list[Row]]  # By video id.


def run(job: Job) -> None:
    params = job.params.label
    video_ids = job.parts("events")
    for_people: dict[str, list[Row]] = {}
    for_events = {}
    for video_id in progress(video_ids, "label", len(video_ids), "video"):
        for_people[video_id], for_events[video_id] = choose(job, video_id)
    if params.phrases:
        for_people = labels_from_phrases(job)
        for_events = {video_id: for_events[video_id] + for_people[video_id] for video_id in video_ids}
    if params.words != "both":
        for_people = _ablated(for_people, params)
        for_events = _ablated(for_events, params)
    tubes = _with_tubes(job, for_events)
    say(f"label: {count(_write(job, 'pseudo_labels', for_people), 'pseudo-label')}")
    _write(job, "event_labels", for_events)
    if written := _write(job, "pseudo_tubes", tubes):
        say(f"label: {count(written, 'pseudo-tube')}")


def _write(job: Job, table: str, by_id: Labels) -> int:
    rows = [
        row | {"video": video["video"], "video_id": video["video_id"]}
        for video in job.rows("videos")
        for row in by_id.get(video["video_id"], [])
    ]
    write_table(job.output(table), table, rows)
    return len(rows)


def _with_tubes(job: Job, labels: Labels) -> dict[str, list[Row]]:
    encoder = encoder_of(job.inputs, job.layout) if matches_text(job.inputs) else None
    return {
        video_id: pair(labels[video_id], read_tubes(path), job.timeline(video_id), encoder)
        for video_id, path in job.parts("tubes").items()
    }


def _ablated(labels: Labels, params: Label) -> dict[str, list[Row]]:
    copies = {video_id: [dict(label) for label in own] for video_id, own in labels.items()}
    _ablate([label for own in copies.values() for label in own], params)
    return copies


def _ablate(labels: Sequence[Row], params: Label) -> None:
    """Leave only the nouns or the verbs, or draw both at random from all that the library uses."""
    generator = np.random.default_rng(params.seed)
    for kind in ("verbs", "nouns"):
        words = sorted({word for label in labels for word in label[kind]})
        for label in labels:
            if params.words == "random":
                drawn = generator.choice(len(words), min(len(words), len(label[kind])), replace=False)
                label[kind] = [words[index] for index in drawn]
                label["confidence"] = 0.0  # No frame was asked about these.
            elif params.words != kind:
                label[kind] = []
    for label in labels:
        label["query"] = " ".join(label["verbs"] + label["nouns"]) or "nothing"
