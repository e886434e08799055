"""train: the model that finds moments. It is cached by what it learns from, never by file names."""

import csv
import io
import pkgutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from momentlab.console import say
from momentlab.library.stored import encoder_of, matches_text
from momentlab.models.query import Query, make_queries
from momentlab.models.query_check import check_queries, telling, warning_about
from momentlab.models.registry import model_spec
from momentlab.models.training.checkpoints import Checkpoint, read_about
from momentlab.storage.files import hash_values, write_text
from momentlab.storage.store import digest_of
from momentlab.storage.tables import Row, read_notes
from momentlab.tasks.shared.examples import Labels, as_examples
from momentlab.tasks.shared.job import Job
from momentlab.tasks.shared.train_once import train_once
from momentlab.tasks.train.choosing import choose
from momentlab.tasks.train.fitting import train_model

REMEMBERED_VIDEOS = 64


def run(job: Job) -> None:
    params = job.params.train
    choice = choose(job)
    about = choice.videos | {
        "model": params.model,
        "typical_seconds": params.typical_seconds,
        "features": read_notes(job.inputs.header("embeddings")),
        "videos": sorted({*choice.pseudo, *choice.peoples})[:REMEMBERED_VIDEOS],
    }

    def train(progress: Path) -> Checkpoint:
        trained = train_model(job, choice.pseudo, choice.peoples, progress)
        defaults = {"curves": [], "backbones": job.key.get("models", {})}
        described = Checkpoint(defaults | about | trained.about, trained.weights, job.backbones, job.layout)
        return replace(
            described, about=described.about | {"query_check": _check(job, described, choice.unseen)}
        )

    content = [_content(job, labels) for labels in (choice.pseudo, choice.peoples, choice.unseen)]
    train_once(job, hash_values(job.fingerprint, about, content), train)
    saved = read_about(job.output("model"))
    _write_curves(job.output("curves"), saved["curves"])
    if warning := warning_about(saved):
        say(f"warning: {warning}")


def _content(job: Job, labels: Labels) -> list[tuple]:
    """All that a model can learn from these labels. Only a plug-in is told the videos' names."""
    content = []
    for video_id, rows in labels.items():
        digest = digest_of(job.parts("embeddings")[video_id].name)
        content.append((digest, rows, job.names[video_id]) if job.has_plugin else (digest, rows))
    return content


def _check(job: Job, checkpoint: Checkpoint, unseen: Labels) -> dict[str, Any] | None:
    if not checkpoint.weights:  # It has learnt nothing.
        return None
    examples = telling(as_examples(unseen, {video_id: job.timeline(video_id) for video_id in unseen}))
    if not examples:
        return None
    encoder = encoder_of(job.inputs, job.layout)
    sentences = [example.query for example in examples]
    if matches_text(job.inputs):
        queries = make_queries(sentences, encoder.embed_phrases)
    else:
        queries = [Query(sentence, None) for sentence in sentences]
    spec = model_spec(checkpoint.about["model"])
    model = pkgutil.resolve_name(spec.load)(checkpoint, encoder)
    return check_queries(model, examples, queries, is_presumed=spec.builds_on_similarity)


def _write_curves(path: Path, curves: Sequence[Row]) -> None:
    text = io.StringIO()
    columns = dict.fromkeys(["epoch", "loss", *(curves[0] if curves else [])])
    writer = csv.DictWriter(text, list(columns), lineterminator="\n")
    writer.writeheader()
    writer.writerows(curves)
    write_text(path, text.getvalue())
