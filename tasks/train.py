"""train: the model that finds moments. It is cached by what it learns from, never by file names."""

import csv
import io
import pkgutil
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from momentlab.console import count, say
from momentlab.errors import MomentlabError
from momentlab.formats.annotation import Annotation
from momentlab.library.catalogue import Catalogue, say_tally
from momentlab.library.stored import encoder_of, matches_text
from momentlab.models.guided.model import SpanModel
from momentlab.models.query import UNMATCHED, Example, make_queries
from momentlab.models.registry import SIMILARITY, model_spec
from momentlab.models.training.checkpoints import Checkpoint, read_about
from momentlab.models.training.run import TrainingRun
from momentlab.params import Params, Train
from momentlab.storage.files import hash_values, write_text
from momentlab.storage.store import digest_of
from momentlab.storage.tables import Row, read_notes
from momentlab.tasks.shared.examples import (
    Labels,
    as_examples,
    held_out_videos,
    joined,
    peoples_labels,
    pseudo_labels,
    sample,
    with_corrections,
)
from momentlab.tasks.shared.job import Job
from momentlab.tasks.shared.train_once import train_once

REMEMBERED_VIDEOS = 64


def run(job: Job) -> None:
    params = job.params.train
    catalogue = Catalogue(job.inputs)
    annotations = _annotations(job, catalogue)
    unreviewed, reviewed = with_corrections(job)
    drafts = pseudo_labels(_in_folder(unreviewed, params.folder))
    corrected = pseudo_labels(_in_folder(reviewed, params.folder))
    if params.folder and not (drafts or corrected or annotations):
        raise MomentlabError(f"train.folder is {params.folder!r}, and no pseudo-label is of a video in it.")

    held_out = held_out_videos(drafts, corrected, params.holdout)
    pseudo = joined(sample(drafts, held_out, params.most_labels), corrected)
    peoples = joined(peoples_labels(annotations, catalogue.ids), corrected if annotations else {})
    about = {
        "model": params.model,
        "features": read_notes(job.inputs.header("embeddings")),
        "videos": sorted({*pseudo, *peoples})[:REMEMBERED_VIDEOS],
        "held_out": [video_id for video_id in held_out if video_id not in peoples],
        "annotated_videos": sorted({catalogue.ids[annotation.video] for annotation in annotations}),
        "corrected_videos": sorted(corrected),
    }

    def train(progress: Path) -> Checkpoint:
        trained = _train(job, pseudo, peoples, progress)
        defaults = {"curves": [], "backbones": job.key.get("models", {})}
        return Checkpoint(defaults | about | trained.about, trained.weights)

    content = [_content(job, pseudo), _content(job, peoples)]
    train_once(job, hash_values(job.fingerprint, about, content), train)
    _write_curves(job.output("curves"), read_about(job.output("model"))["curves"])


def _annotations(job: Job, catalogue: Catalogue) -> list[Annotation]:
    files = job.params.train.annotations
    if not files:
        return []
    tally: Counter[str] = Counter()
    annotations = catalogue.read(job.layout, files, tally)
    say_tally("train", tally)
    if not annotations:
        raise MomentlabError("Every span in train.annotations is empty or lies outside its video.")
    return annotations


def _in_folder(rows: Sequence[Row], folder: str | None) -> list[Row]:
    return [row for row in rows if PurePosixPath(row["video"]).is_relative_to(folder or ".")]


def _content(job: Job, labels: Labels) -> list[tuple]:
    """All that a model can learn from these labels. Only a plug-in is told the videos' names."""
    content = []
    for video_id, rows in labels.items():
        digest = digest_of(job.parts("embeddings")[video_id].name)
        content.append((digest, rows, job.names[video_id]) if job.has_plugin else (digest, rows))
    return content


def _train(job: Job, pseudo: Labels, peoples: Labels, progress: Path) -> Checkpoint:
    params = job.params.train
    spec = model_spec(params.model)
    if spec.needs_matching_text and not matches_text(job.inputs):
        raise MomentlabError(f"{spec.name} {UNMATCHED}")
    if spec.train is None:
        say(f"train: {spec.name} needs no training")
        return Checkpoint({}, {})
    videos = {video_id: job.timeline(video_id) for video_id in {*pseudo, *peoples}}
    drafts = as_examples(pseudo, videos)
    marked = _with_spans(job, as_examples(peoples, videos), drafts, progress / "default-model")
    phases = {"pseudo-label": drafts if params.pretrain or not marked else [], "annotation": marked}
    phases = {kind: examples for kind, examples in phases.items() if examples}
    return _fit(job, job.params, phases, progress)


def _fit(job: Job, params: Params, phases: dict[str, list[Example]], progress: Path) -> Checkpoint:
    spec = model_spec(params.train.model)
    sizes = [len(examples) for examples in phases.values()]
    videos = len({example.video for examples in phases.values() for example in examples})
    counts = ", then ".join(count(len(examples), kind) for kind, examples in phases.items())
    amount = f"{counts or 'no labels'} of {count(videos, 'video')}"
    is_too_little = sum(sizes) < spec.least_labels or videos < spec.least_videos
    if is_too_little and spec.has_fallback:
        say(f"train: {amount} are too few to learn from, so {spec.name} answers as {SIMILARITY.name} does")
        return Checkpoint({"model": SIMILARITY.name, "instead_of": spec.name}, {})
    if is_too_little or (spec.least_labels and 1 in sizes):  # No batch can be made of one example.
        raise MomentlabError(
            f"{spec.name} cannot be trained on {amount}. Add videos or set train.annotations."
        )

    say(f"train: {spec.name} on {amount}")
    training = TrainingRun(
        list(phases.values()),
        params,
        progress,
        encoder=encoder_of(job.inputs, job.layout),
        pretrained=job.backbones,
        matches_text=matches_text(job.inputs),
        layout=job.layout,
    )
    assert spec.train
    trained = pkgutil.resolve_name(spec.train)(training)
    return Checkpoint(trained.about | {"curves": training.curves}, trained.weights)


def _with_spans(job: Job, marked: list[Example], drafts: list[Example], progress: Path) -> list[Example]:
    """Where a sentence came without times, the default model's span for it becomes the label."""
    untimed = [example for example in marked if not example.spans and example.saliency is None]
    if not untimed:
        return marked
    sentences = f"{count(len(untimed), 'sentence')} without times"
    if not matches_text(job.inputs):
        raise MomentlabError(f"Finding the spans of {sentences} {UNMATCHED}")
    say(f"train: the default model finds the spans of {sentences}")
    defaults = Params(train=Train(seed=job.params.train.seed))
    model = SpanModel(_fit(job, defaults, {"pseudo-label": drafts}, progress).weights)
    encoder = encoder_of(job.inputs, job.layout)
    queries = make_queries([example.query for example in untimed], encoder.embed_texts)
    timed = {}
    for example, query in zip(untimed, queries, strict=True):
        best = next(model.locate(example.video, query, most_overlap=0))
        timed[example] = replace(example, spans=(best.span,))
    return [timed.get(example, example) for example in marked]


def _write_curves(path: Path, curves: Sequence[Row]) -> None:
    text = io.StringIO()
    columns = dict.fromkeys(["epoch", "loss", *(curves[0] if curves else [])])
    writer = csv.DictWriter(text, list(columns), lineterminator="\n")
    writer.writeheader()
    writer.writerows(curves)
    write_text(path, text.getvalue())
