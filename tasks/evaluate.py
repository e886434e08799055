"""evaluate: what the labels are like, and the model's accuracy beside baselines.

No other stage reads the evaluation labels.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from momentlab.console import count, progress, say
from momentlab.errors import MomentlabError
from momentlab.formats.annotation import Annotation
from momentlab.library.catalogue import Catalogue, say_tally
from momentlab.metrics.grounding import Estimate, estimate
from momentlab.metrics.labels import Claim, against, describe
from momentlab.metrics.report import Case, TubeCase, measure
from momentlab.metrics.spans import Spans
from momentlab.models.query import Query
from momentlab.models.training.checkpoints import read_about
from momentlab.search.boxes import Tracker
from momentlab.search.finder import Finder
from momentlab.search.predicting import PREDICTED_SPANS
from momentlab.storage.files import write_json, write_text
from momentlab.storage.tables import write_table
from momentlab.tasks.shared.examples import pseudo_labels
from momentlab.tasks.shared.job import Job

CONSTANT_SHARE = 0.35  # Always guessing the first 35% of the video comes close to PSVL on Charades-STA.
HEADLINES = ("r1@0.3", "r1@0.5", "r1@0.7", "miou", "highlight_map", "hit@1", "top5_map", "m_viou")
ANNOUNCED = {"miou": "mIoU", "highlight_map": "highlight mAP", "top5_map": "top-5 mAP", "m_viou": "m_vIoU"}
MIDDLE_BOX = np.array([[0, 0.3, 0.15, 0.7, 0.95]])  # Where the baselines put every box.
MOST_HELD_OUT_LABELS = 1000
NOT_SCORED = "Nothing tells how accurate the model is but people's labels. Set evaluate.annotations."
ALL_TRAINED_ON = "Every query is about a video of train.annotations, so nothing was scored."

Figures = Mapping[str, Mapping[str, Estimate]]  # By system, then by metric.


def run(job: Job) -> None:
    finder = Finder(job.inputs, job.layout)
    about = read_about(job.inputs.file("model"))
    truth = "annotations" if job.params.evaluate.annotations else "pseudo_labels"
    report: dict[str, Any] = {"model": about["model"], "truth": truth}
    if "instead_of" in about:
        report["instead_of"] = about["instead_of"]
    if truth == "annotations":
        queries = _annotations(job, finder.catalogue, about, report)
    else:
        queries = _held_out_labels(job, about["held_out"])
        report["note"] = NOT_SCORED
    # Agreement with our own labels is no score: it rises when they get easier, as real accuracy falls.
    scored = queries if truth == "annotations" else []
    report["queries"] = len(scored)

    cases = _answers(finder, queries, job.params.evaluate.sentences == "simplified")
    values = {system: measure(cases[system])[0] for system in cases}
    figures = {
        system: estimate(values[system], [query.video for query in scored]) for system in cases if scored
    }
    labels = _label_figures(job, finder.catalogue, scored)
    overlaps = {system: values[system]["miou"] for system in values if "miou" in values[system]}
    predictions = (
        {"system": system, "qid": str(query.qid), "video": query.video, "query": query.query, "iou": overlap}
        | {"start_seconds": case.windows[0][0], "end_seconds": case.windows[0][1]}
        for system in overlaps
        for query, case, overlap in zip(queries, cases[system], overlaps[system], strict=True)
        if query.spans
    )
    write_table(job.output("predictions"), "predictions", predictions)
    metrics = (
        {"system": system, "metric": metric, "truth": truth if scored else None, **asdict(figure)}
        for system, own in (figures | {"labels": labels}).items()
        for metric, figure in own.items()
    )
    write_table(job.output("metrics"), "metrics", metrics)
    report["labels"] = {metric: figure.value for metric, figure in labels.items()}
    write_json(job.output("summary"), report | _summary(figures))
    _write_recall(job.output("recall"), overlaps if scored else {})
    _announce(report, figures)


def _label_figures(job: Job, catalogue: Catalogue, annotations: Sequence[Annotation]) -> dict[str, Estimate]:
    """Of the pseudo-labels as they were made. Copies of a video count once."""
    names = {video_id: video for video, video_id in reversed(catalogue.ids.items())}
    rows = [row for row in job.rows("pseudo_labels") if names[row["video_id"]] == row["video"]]
    described = describe(rows, {video: catalogue.durations[video] for video in names.values()})
    labels = [
        Claim(row["video_id"], row["query"], (row["start_seconds"], row["end_seconds"])) for row in rows
    ]
    truths = [Claim(catalogue.ids[one.video], one.query, span) for one in annotations for span in one.spans]
    return {metric: Estimate(value, None, None) for metric, value in described.items()} | against(
        labels, truths
    )


def _annotations(
    job: Job, catalogue: Catalogue, about: Mapping[str, Any], report: dict[str, Any]
) -> list[Annotation]:
    files = job.params.evaluate.annotations
    annotated = set(about["annotated_videos"])
    corrected = set(about["corrected_videos"])
    tally: Counter[str] = Counter()
    queries = []
    for annotation in catalogue.read(job.layout, files, tally):
        video_id = catalogue.ids[annotation.video]
        # One sentence about a video gives away where other things happen in it.
        if video_id in annotated:
            tally["queries_left_out_as_trained_on"] += 1
        elif annotation.spans or annotation.ratings is not None:
            tally["queries_of_corrected_videos"] += video_id in corrected
            queries.append(annotation)
        else:
            tally["queries_without_spans"] += 1
    report |= +tally
    say_tally("evaluate", tally)
    if not queries and not tally["queries_left_out_as_trained_on"]:
        raise MomentlabError(f"{', '.join(files)} has no query with a span.")
    if not queries:
        report["note"] = ALL_TRAINED_ON
    return queries


def _held_out_labels(job: Job, held_out: Sequence[str]) -> list[Annotation]:
    rows = job.rows("pseudo_labels")
    names = {row["video_id"]: row["video"] for row in rows}
    labels = pseudo_labels(rows)
    chosen = ((names[video_id], label) for video_id in held_out for label in labels.get(video_id, []))
    return [
        Annotation(number, video, label["query"], tuple(label["spans"]))
        for number, (video, label) in enumerate(islice(chosen, MOST_HELD_OUT_LABELS))
    ]


def _answers(finder: Finder, queries: Sequence[Annotation], simplified: bool) -> dict[str, list[Case]]:
    sentences = [query.query for query in queries]
    if simplified:
        from momentlab.models.labelling.simplifier import simplify

        sentences = [" ".join(simplify(sentence).tokens) or sentence for sentence in sentences]
    read = finder.read_sentences(sentences)
    tracker = Tracker(finder)
    generator = np.random.default_rng(0)
    # Each query takes the sentence of the next in a random cycle, so none keeps its own.
    cycle = generator.permutation(len(read))
    borrowed = dict(zip(cycle, np.roll(cycle, -1), strict=True))

    def asked(truth: Annotation, query: Query) -> tuple[Spans, list[float] | None, np.ndarray | None]:
        query = replace(query, within=truth.within)
        spans = [found.span for found in islice(finder.locate(truth.video, query), PREDICTED_SPANS)]
        saliency = None if truth.ratings is None else finder.highlights(truth.video, query)
        track = tracker.track(truth.video, query, spans[0]) if truth.tube else None
        return spans, saliency, track

    cases: dict[str, list[Case]] = {}
    for index, truth in enumerate(progress(queries, "evaluate", len(queries), "query")):
        start, end = truth.within or (0, finder.catalogue.durations[truth.video])
        clips = 0 if truth.ratings is None else len(truth.ratings)
        anywhere = np.sort(generator.uniform(start, end, (5, 2))).tolist()
        answers = {
            "model": asked(truth, read[index]),
            "shuffled": asked(truth, read[borrowed[index]]),
            "constant": ([(start, start + CONSTANT_SHARE * (end - start))], [0.0] * clips, MIDDLE_BOX),
            "whole_video": ([(start, end)], [0.0] * clips, MIDDLE_BOX),
            "random": (anywhere, generator.random(clips).tolist(), MIDDLE_BOX),
        }
        for system, (spans, saliency, track) in answers.items():
            windows = [(*span, -rank) for rank, span in enumerate(spans)]
            tubes = TubeCase.of(truth, track)
            case = Case(truth.spans, windows, truth.ratings, truth.category, saliency, tubes)
            cases.setdefault(system, []).append(case)
    return cases


def _summary(figures: Figures) -> dict[str, Any]:
    """The few figures that fit `dvc metrics show`. The `metrics` table has them all."""
    if not figures:
        return {}
    ours = {metric: figure for metric, figure in figures["model"].items() if metric in HEADLINES}
    values = {system: {metric: figures[system][metric].value for metric in ours} for system in figures}
    intervals = {metric: {"low": figure.low, "high": figure.high} for metric, figure in ours.items()}
    return values["model"] | {
        "constant": values["constant"],
        "shuffled": values["shuffled"],
        "interval": intervals,
    }


def _write_recall(path: Path, overlaps: Mapping[str, np.ndarray]) -> None:
    lines = [",".join(["iou", *overlaps])]
    for threshold in np.arange(1, 20) / 20 if overlaps else []:
        recalls = (
            f"{100 * (values[~np.isnan(values)] >= threshold).mean():.2f}" for values in overlaps.values()
        )
        lines.append(",".join([f"{threshold:.2f}", *recalls]))
    write_text(path, "\n".join(lines) + "\n")


def _announce(report: Mapping[str, Any], figures: Figures) -> None:
    for metric, name in ANNOUNCED.items():
        if metric in figures.get("model", {}):
            ours = figures["model"][metric]
            constant = figures["constant"][metric]
            shuffled = figures["shuffled"][metric]
            say(
                f"evaluate: {name} {ours} on "
                f"{count(report['queries'], 'query', 'queries')}; a constant guess has {constant.value:.1f}, "
                f"shuffled queries {shuffled.value:.1f}"
            )
    if "note" in report:
        say(f"evaluate: {report['note']}")
