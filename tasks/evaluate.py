"""evaluate: the model's accuracy beside baselines. No other stage reads the evaluation labels."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from momentlab.console import count, progress, say
from momentlab.errors import MomentlabError
from momentlab.formats.annotations import Annotation, read_annotations
from momentlab.metrics.grounding import Estimate, Spans, estimate, per_query, usable_truth
from momentlab.models.checkpoints import read_about
from momentlab.storage.files import write_json, write_text
from momentlab.storage.tables import write_table
from momentlab.tasks.finder import Finder
from momentlab.tasks.job import Job
from momentlab.tasks.train import distinct_labels

CONSTANT_SHARE = 0.35  # Always guessing the first 35% of the video comes close to PSVL on Charades-STA.
HEADLINES = ("r1@0.3", "r1@0.5", "r1@0.7", "miou")
MOST_HELD_OUT_LABELS = 1000
NOT_ACCURACY = (
    "This is agreement with the pseudo-labels of videos left out of training. It is not accuracy: "
    "set evaluate.annotations for that."
)
NOTHING_TO_SCORE = "No video was left out of training, so nothing was scored. Set evaluate.annotations."


def run(job: Job) -> None:
    finder, about = Finder(job.inputs, job.layout), read_about(job.inputs.file("model"))
    truth = "annotations" if job.params.evaluate.annotations else "pseudo_labels"
    report: dict[str, Any] = {"model": about["model"], "truth": truth}
    if truth == "annotations":
        queries = _annotations(job, finder, report)
    else:
        queries = _held_out_labels(job, about["held_out"])
        report["note"] = NOT_ACCURACY if queries else NOTHING_TO_SCORE
    report["queries"] = len(queries)

    answers = _answers(finder, queries, job.params.evaluate.sentences == "simplified") if queries else {}
    values = {
        system: per_query(spans, [query.spans for query in queries]) for system, spans in answers.items()
    }
    figures = {system: estimate(values[system], [query.video for query in queries]) for system in answers}
    predictions = (
        {"system": system, "qid": str(query.qid), "video": query.video, "query": query.query, "iou": overlap}
        | {"start_seconds": spans[0][0], "end_seconds": spans[0][1]}
        for system in answers
        for query, spans, overlap in zip(queries, answers[system], values[system]["miou"], strict=True)
    )
    write_table(job.output("predictions"), "predictions", predictions)
    metrics = (
        {"system": system, "metric": metric, "truth": truth, **asdict(figure)}
        for system in figures
        for metric, figure in figures[system].items()
    )
    write_table(job.output("metrics"), "metrics", metrics)
    write_json(job.output("summary"), report | _summary(figures))
    _write_recall(job.output("recall"), {system: values[system]["miou"] for system in values})
    _announce(report, figures)


def _annotations(job: Job, finder: Finder, report: dict[str, Any]) -> list[Annotation]:
    files, tally = job.params.evaluate.annotations, Counter[str]()
    annotations = [
        replace(annotation, qid=f"{name}:{annotation.qid}") if len(files) > 1 else annotation
        for name in files
        for annotation in read_annotations(job.layout.resolve(name))
    ]
    known, queries = finder.in_library(annotations), []
    for annotation, video in known:
        if spans := usable_truth(annotation.spans, finder.durations[video], tally):
            queries.append(replace(annotation, video=video, spans=tuple(spans)))
    tally.update(
        queries_of_unknown_videos=len(annotations) - len(known),
        queries_without_spans=len(known) - len(queries),
    )
    report |= +tally
    if +tally:
        say(
            "evaluate: "
            + ", ".join(f"{number:,} {what.replace('_', ' ')}" for what, number in (+tally).items())
        )
    if not queries:
        raise MomentlabError(f"No query in {', '.join(files)} has a span in a video of this library.")
    return queries


def _held_out_labels(job: Job, held_out: Sequence[str]) -> list[Annotation]:
    rows = job.rows("pseudo_labels")
    names, labels = {row["video_id"]: row["video"] for row in rows}, distinct_labels(rows)
    chosen = ((names[video_id], label) for video_id in held_out for label in labels[video_id])
    return [
        Annotation(number, video, label["query"], ((label["start_seconds"], label["end_seconds"]),))
        for number, (video, label) in enumerate(islice(chosen, MOST_HELD_OUT_LABELS))
    ]


def _answers(finder: Finder, queries: Sequence[Annotation], simplified: bool) -> dict[str, list[Spans]]:
    sentences = [query.query for query in queries]
    if simplified:
        from momentlab.models.simplifier import simplify

        sentences = [" ".join(simplify(sentence).tokens) or sentence for sentence in sentences]
    read, generator = finder.read_sentences(sentences), np.random.default_rng(0)
    # Each query takes the sentence of the next in a random cycle, so none keeps its own.
    cycle = generator.permutation(len(read))
    borrowed = dict(zip(cycle, np.roll(cycle, -1), strict=True))
    answers: dict[str, list[Spans]] = {
        "model": [],
        "shuffled": [],
        "constant": [],
        "whole_video": [],
        "random": [],
    }
    for index, query in enumerate(progress(queries, "evaluate", len(queries), "query")):
        duration = finder.durations[query.video]
        answers["model"].append(list(islice(finder.spans(query.video, read[index]), 5)))
        answers["shuffled"].append(list(islice(finder.spans(query.video, read[borrowed[index]]), 5)))
        answers["constant"].append([(0, CONSTANT_SHARE * duration)])
        answers["whole_video"].append([(0, duration)])
        answers["random"].append(np.sort(generator.uniform(0, duration, (5, 2))).tolist())
    return answers


def _summary(figures: Mapping[str, Mapping[str, Estimate]]) -> dict[str, Any]:
    """The few figures that fit `dvc metrics show`. The `metrics` table has them all."""
    if not figures:
        return {}
    values = {system: {metric: figures[system][metric].value for metric in HEADLINES} for system in figures}
    intervals = {
        metric: {"low": figures["model"][metric].low, "high": figures["model"][metric].high}
        for metric in HEADLINES
    }
    return values["model"] | {
        "constant": values["constant"],
        "shuffled": values["shuffled"],
        "interval": intervals,
    }


def _write_recall(path: Path, overlaps: Mapping[str, np.ndarray]) -> None:
    lines = [",".join(["iou", *overlaps])]
    for threshold in np.arange(1, 20) / 20 if overlaps else []:
        recalls = (f"{100 * (values >= threshold).mean():.2f}" for values in overlaps.values())
        lines.append(",".join([f"{threshold:.2f}", *recalls]))
    write_text(path, "\n".join(lines) + "\n")


def _announce(report: Mapping[str, Any], figures: Mapping[str, Mapping[str, Estimate]]) -> None:
    if figures:
        ours, constant, shuffled = (figures[system]["miou"] for system in ("model", "constant", "shuffled"))
        say(
            f"evaluate: mIoU {ours.value:.1f} ({ours.low:.1f} to {ours.high:.1f}) on "
            f"{count(report['queries'], 'query', 'queries')}; a constant guess has {constant.value:.1f}, "
            f"shuffled queries {shuffled.value:.1f}"
        )
    if "note" in report:
        say(f"evaluate: {report['note']}")
