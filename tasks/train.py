"""train: the model that finds moments. It is cached by what it learns from, never by file names."""

import csv
import io
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path, PurePosixPath

from momentlab.console import count, say
from momentlab.errors import MomentlabError
from momentlab.models.checkpoints import Checkpoint, read_about
from momentlab.models.query import UNMATCHED, Example, make_queries
from momentlab.models.span_model import SpanModel
from momentlab.params import Params, Train
from momentlab.storage.files import hash_values, write_text
from momentlab.storage.store import digest_of
from momentlab.storage.tables import Row, read_notes
from momentlab.tasks.catalogue import Catalogue, say_tally
from momentlab.tasks.inputs import encoder_of, matches_text, read_timeline
from momentlab.tasks.job import Job
from momentlab.tasks.labels import (
    Labels,
    as_example,
    held_out_videos,
    joined,
    peoples_labels,
    pseudo_labels,
    sample,
    with_corrections,
)
from momentlab.tasks.trained import train_once

LEAST_GUIDED_LABELS = 50
REMEMBERED_VIDEOS = 64


def run(job: Job) -> None:
    params, catalogue, tally = job.params.train, Catalogue(job.inputs), Counter[str]()
    annotations = catalogue.read(job.layout, params.annotations, tally) if params.annotations else []
    say_tally("train", tally)
    if params.annotations and not annotations:
        raise MomentlabError("Every span in train.annotations is empty or lies outside its video.")
    rows, checked = (
        [row for row in own if PurePosixPath(row["video"]).is_relative_to(params.folder or ".")]
        for own in with_corrections(job)
    )
    if params.folder and not rows + checked and not annotations:
        raise MomentlabError(f"train.folder is {params.folder!r}, and no pseudo-label is of a video in it.")
    every, corrected = pseudo_labels(rows), pseudo_labels(checked)
    # What a person has checked is never left out.
    held_out = [video_id for video_id in held_out_videos(every, params.holdout) if video_id not in corrected]
    pseudo = joined(sample(every, held_out, params.most_labels), corrected)
    peoples = joined(peoples_labels(annotations, catalogue.ids), corrected if annotations else {})
    about = {
        "model": params.model,
        "features": read_notes(job.inputs.header("embeddings")),
        "videos": sorted({*pseudo, *peoples})[:REMEMBERED_VIDEOS],
        "held_out": [video_id for video_id in held_out if video_id not in peoples],
        "annotated_videos": sorted({catalogue.ids[annotation.video] for annotation in annotations}),
        "corrected_videos": sorted(corrected),
    }
    content = [
        [(digest_of(catalogue.embeddings[id_].name), rows) for id_, rows in labels.items()]
        for labels in (pseudo, peoples)
    ]

    def train(progress: Path) -> Checkpoint:
        trained = _train(job, pseudo, peoples, progress)
        return Checkpoint(about | trained.about, trained.weights)

    train_once(job, "model", hash_values(job.recipe, about, content), train)
    _write_curves(job.output("curves"), read_about(job.output("model"))["curves"])


def _train(job: Job, pseudo: Labels, peoples: Labels, progress: Path) -> Checkpoint:
    params = job.params.train
    if params.model in ("guided", "similarity") and not matches_text(job.inputs):
        raise MomentlabError(f"{params.model} {UNMATCHED}")
    if params.model == "similarity":
        say("train: similarity needs no training")
        return Checkpoint({}, {})
    embeddings, frames = job.inputs.parts("embeddings"), job.inputs.parts("frames")
    videos = {id_: read_timeline(embeddings[id_], frames[id_]) for id_ in {*pseudo, *peoples}}
    drafts, marked = (
        [as_example(label, videos[video_id]) for video_id, rows in labels.items() for label in rows]
        for labels in (pseudo, peoples)
    )
    marked = _with_spans(job, marked, drafts, progress / "default-model")
    phases = {"pseudo-label": drafts if params.pretrain or not marked else [], "annotation": marked}
    return _teach(
        job, job.params, {kind: examples for kind, examples in phases.items() if examples}, progress
    )


def _teach(job: Job, params: Params, phases: dict[str, list[Example]], progress: Path) -> Checkpoint:
    name, every = params.train.model, [example for examples in phases.values() for example in examples]
    videos = len({example.video for example in every})
    counts = ", then ".join(count(len(examples), kind) for kind, examples in phases.items())
    amount = f"{counts or 'no labels'} of {count(videos, 'video')}"
    if name == "guided" and (len(every) < LEAST_GUIDED_LABELS or videos < 2):
        say(f"train: {amount} are too few to learn from, so guided answers as similarity does")
        return Checkpoint({"model": "similarity", "instead_of": name}, {})
    if any(len(examples) < 2 for examples in phases.values()) or not phases:
        raise MomentlabError(f"{name} cannot be trained on {amount}. Add videos or set train.annotations.")

    from momentlab.models.course import Course

    say(f"train: {name} on {amount}")
    course = Course([*phases.values()], params, progress, encoder_of(job.inputs, job.layout), job.backbones)
    trained = import_module(f"momentlab.models.{name}").train(course)
    return Checkpoint(trained.about | {"curves": course.curves}, trained.weights)


def _with_spans(job: Job, marked: list[Example], drafts: list[Example], progress: Path) -> list[Example]:
    """Where a sentence came without times, the default model's span for it becomes the label."""
    untimed = [example for example in marked if not example.spans and example.saliency is None]
    if not untimed:
        return marked
    if not matches_text(job.inputs):
        raise MomentlabError(
            f"Finding the spans of {count(len(untimed), 'sentence')} without times {UNMATCHED}"
        )
    say(f"train: the default model finds the spans of {count(len(untimed), 'sentence')} without times")
    defaults = Params(train=Train(seed=job.params.train.seed))
    model = SpanModel(_teach(job, defaults, {"pseudo-label": drafts}, progress).weights)
    queries = make_queries(
        [example.query for example in untimed], encoder_of(job.inputs, job.layout).embed_texts
    )
    found = {
        one: next(model.locate(one.video, query, 0)).span for one, query in zip(untimed, queries, strict=True)
    }
    return [replace(example, spans=(found[example],)) if example in found else example for example in marked]


def _write_curves(path: Path, curves: Sequence[Row]) -> None:
    text, columns = io.StringIO(), dict.fromkeys(["epoch", "loss", *(curves[0] if curves else [])])
    writer = csv.DictWriter(text, list(columns), lineterminator="\n")
    writer.writeheader()
    writer.writerows(curves)
    write_text(path, text.getvalue())
