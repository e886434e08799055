"""evaluate: what the labels are like, and the model's accuracy beside baselines.

No other stage reads the evaluation labels.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from itertools import islice
from typing import Any

from momentlab.errors import MomentlabError
from momentlab.formats.annotation import Annotation
from momentlab.library.catalogue import Catalogue, say_tally
from momentlab.metrics.grounding import Estimate, estimate
from momentlab.metrics.labels import Claim, against, describe
from momentlab.metrics.report import measure
from momentlab.models.query_check import ignores_query
from momentlab.models.training.checkpoints import read_about
from momentlab.search.finder import Finder
from momentlab.storage.files import write_json
from momentlab.storage.tables import write_table
from momentlab.tasks.evaluate.answering import answers
from momentlab.tasks.evaluate.reporting import announce, summary, write_recall
from momentlab.tasks.shared.examples import pseudo_labels
from momentlab.tasks.shared.job import Job

MOST_HELD_OUT_LABELS = 1000
NOT_SCORED = "Nothing tells how accurate the model is but people's labels. Set evaluate.annotations."
ALL_TRAINED_ON = "Every query is about a video of train.annotations, so nothing was scored."


def run(job: Job) -> None:
    finder = Finder(job.inputs, job.layout)
    about = read_about(job.inputs.file("model"))
    truth = "annotations" if job.params.evaluate.annotations else "pseudo_labels"
    report: dict[str, Any] = {"model": about["model"], "truth": truth}
    if "instead_of" in about:
        report["instead_of"] = about["instead_of"]
    if ignores_query(about):
        report["ignores_query"] = True
    if truth == "annotations":
        queries = _annotations(job, finder.catalogue, about, report)
    else:
        queries = _held_out_labels(job, about["held_out"])
        report["note"] = NOT_SCORED
    # Agreement with our own labels is no score: it rises when they get easier, as real accuracy falls.
    scored = queries if truth == "annotations" else []
    report["queries"] = len(scored)

    cases = answers(finder, queries, job.params.evaluate.sentences == "simplified")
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
    write_json(job.output("summary"), report | summary(figures))
    write_recall(job.output("recall"), overlaps if scored else {})
    announce(report, figures)


def _label_figures(job: Job, catalogue: Catalogue, annotations: Sequence[Annotation]) -> dict[str, Estimate]:
    """Of the pseudo-labels as they were made. Copies of a video count once."""
    names = {video_id: video for video, video_id in reversed(catalogue.ids.items())}
    rows = [row for row in job.rows("pseudo_labels") if names[row["video_id"]] == row["video"]]
    described = describe(rows, {video: catalogue.durations[video] for video in names.values()})
    labels = [
        Claim(row["video_id"], row["query"], (row["start_seconds"], row["end_seconds"])) for row in rows
    ]
    truths = [Claim(catalogue.ids[one.video], one.query, span) for one in annotations for span in one.spans]
    figures = {metric: Estimate(value, None, None) for metric, value in described.items()}
    return figures | against(labels, truths)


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
