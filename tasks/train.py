"""train: the model that finds moments. It is cached by what it learns from, never by file names."""

import csv
import io
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path

from momentlab.console import count, say
from momentlab.models.checkpoints import Checkpoint, read_about
from momentlab.models.query import Example
from momentlab.storage.files import hash_values, share, write_text
from momentlab.storage.store import digest_of
from momentlab.storage.tables import Row, read_notes
from momentlab.tasks.inputs import encoder_of, read_timeline
from momentlab.tasks.job import Job

LEAST_GUIDED_LABELS = 50
LEARNT_FROM = ("start_seconds", "end_seconds", "verbs", "nouns", "query", "confidence")


def run(job: Job) -> None:
    labels = distinct_labels(job.rows("pseudo_labels"))
    held_out = held_out_videos(list(labels), job.params.train.holdout)
    chosen = _sample(
        {video_id: labels[video_id] for video_id in labels.keys() - set(held_out)},
        job.params.train.most_labels,
    )
    parts, features = job.inputs.parts("embeddings"), read_notes(job.inputs.header("embeddings"))
    content = [(digest_of(parts[video_id].name), rows) for video_id, rows in chosen.items()]
    key = hash_values(job.recipe, features, held_out, content)

    stored = job.layout.store / "train" / f"{key}.safetensors"
    if (earlier := job.earlier_output("model")) and read_about(earlier)["key"] == key:
        share(earlier, stored)
    if job.force or not stored.exists():
        resume = stored.with_suffix(".resume")
        if job.force:
            resume.unlink(missing_ok=True)
        trained = _train(job, chosen, resume)
        about = {"model": job.params.train.model, "key": key, "features": features, "held_out": held_out}
        Checkpoint(about | trained.about, trained.weights).save(stored)
        resume.unlink(missing_ok=True)
    else:
        say("train: the same examples were trained on before; that model is reused")
    share(stored, job.output("model"))
    _write_curves(job.output("curves"), read_about(stored)["curves"])


def distinct_labels(rows: Sequence[Row]) -> dict[str, list[Row]]:
    """Labels by video id, with nothing that depends on a video's name. Copies of a video count once."""
    names: dict[str, str] = {}
    labels = defaultdict(list)
    for row in rows:
        if names.setdefault(row["video_id"], row["video"]) == row["video"]:
            labels[row["video_id"]].append({column: row[column] for column in LEARNT_FROM})
    return labels


def held_out_videos(video_ids: Sequence[str], share_out: float) -> list[str]:
    """Ids are hashes, so the lowest are a random sample that changes little as the library grows."""
    wanted = max(1, round(share_out * len(video_ids))) if share_out and len(video_ids) > 1 else 0
    return sorted(video_ids)[:wanted]


def _sample(labels: Mapping[str, list[Row]], most: int) -> dict[str, list[Row]]:
    chosen = {}
    for video_id in sorted(labels, reverse=True):
        if most > 0:
            chosen[video_id] = labels[video_id][:most]
            most -= len(chosen[video_id])
    return chosen


def _train(job: Job, labels: Mapping[str, list[Row]], resume: Path) -> Checkpoint:
    params, total = job.params.train, sum(map(len, labels.values()))
    amount = f"{count(total, 'label')} of {count(len(labels), 'video')}"
    if params.model == "similarity":
        say("train: similarity needs no training")
        return Checkpoint({"curves": []}, {})
    if params.model == "guided" and (total < LEAST_GUIDED_LABELS or len(labels) < 2):
        say(f"train: {amount} are too few to learn from, so guided answers as similarity does")
        return Checkpoint({"curves": []}, {})

    say(f"train: {params.model} on {amount}")
    parts, examples = job.inputs.parts("embeddings"), []
    for video_id, rows in labels.items():
        video = read_timeline(parts[video_id])
        examples += [
            Example(
                video, (row["start_seconds"], row["end_seconds"]), row["query"], row["verbs"] + row["nouns"]
            )
            for row in rows
        ]
    module = import_module(f"momentlab.models.{params.model}")
    settings = params.model_dump(include={"epochs", "batch_size", "learning_rate", "seed"}, exclude_none=True)
    embed = encoder_of(job.inputs, job.layout).embed_phrases
    return module.train(examples, replace(module.RECIPE, **settings), resume, embed)


def _write_curves(path: Path, curves: Sequence[Row]) -> None:
    text = io.StringIO()
    writer = csv.DictWriter(
        text, list(dict.fromkeys(["epoch", "loss", *(curves[0] if curves else [])])), lineterminator="\n"
    )
    writer.writeheader()
    writer.writerows(curves)
    write_text(path, text.getvalue())
