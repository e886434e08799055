"""Scoring a file of predictions, or of labels. This needs no workspace."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from momentlab.errors import MomentlabError
from momentlab.formats.annotation import Annotation
from momentlab.formats.annotation_files import read_annotations
from momentlab.formats.matching import Matches, match_predictions
from momentlab.formats.names import VideoNames, split_extension
from momentlab.formats.predictions import Prediction, holds_predictions
from momentlab.metrics import labels as label_metrics
from momentlab.metrics.grounding import Estimate, estimate, paired_difference, usable_truth
from momentlab.metrics.labels import Claim
from momentlab.metrics.report import Case, TubeCase, measure

PathLike = str | os.PathLike[str]


def score(predictions: PathLike, annotations: PathLike, against: PathLike | None = None) -> dict[str, Any]:
    """Percentages by metric, their 95% `intervals`, and counts of whatever was clipped, moved or left out.

    A query with no prediction scores 0. With `against`, a second file of predictions, `difference`
    holds how far the first is ahead of it on the same queries. `qvhighlights` has every figure of that
    benchmark's own script, where they apply.

    In place of predictions it takes an export of labels, and gives their `precision` and `recall`.
    """
    queries = read_annotations(Path(annotations))
    if not holds_predictions(Path(predictions)):
        if against is not None:
            raise MomentlabError(f"{predictions} holds labels, and only predictions are compared in pairs.")
        return _score_labels(Path(predictions), queries)
    matches = match_predictions(Path(predictions), queries)
    ours = matches.predictions
    tally = Counter[str]()
    scored = []
    for query in queries:
        duration = query.duration_seconds or (ours[query.qid].duration_seconds if query.qid in ours else None)
        if query.tube and query.qid in ours and not duration:
            raise MomentlabError(f"{annotations} counts frames, so each prediction needs its `duration`.")
        query = query.timed(duration or 1)  # With no prediction, any duration scores 0.
        if (truth := usable_truth(query.spans, duration, tally)) or query.ratings is not None:
            scored.append(replace(query, spans=tuple(truth)))
        else:
            tally["queries_without_spans"] += 1
    tally += _match_counts(matches, scored)
    values, official = measure(_cases(scored, ours))
    if not values:
        raise MomentlabError(f"{annotations} has no spans or ratings to score these predictions against.")

    videos = [query.video for query in scored]
    report = _report(estimate(values, videos)) | {"queries": len(scored), **+tally}
    if "highlight_map" in values:
        report["qvhighlights"] = official
    if against is not None:
        other = match_predictions(Path(against), queries)
        report |= {f"{name}_in_other_file": count for name, count in (+_match_counts(other, scored)).items()}
        theirs, _ = measure(_cases(scored, other.predictions))
        report["difference"] = _report(paired_difference(values, theirs, videos))
    return report


def _score_labels(path: Path, queries: Sequence[Annotation]) -> dict[str, Any]:
    truths = [Claim(query.video, query.query, span) for query in queries for span in query.spans]
    exported = read_annotations(path)
    # The export names a video by its path, and annotations may do so in any of the usual ways.
    names = VideoNames({label.video for label in exported})
    own_names = {name: names.find(name) or names.find(split_extension(name)[0]) for name, *_ in truths}
    truths = [truth._replace(video=own_names[truth.video] or truth.video) for truth in truths]
    labels = [Claim(label.video, label.query, span) for label in exported for span in label.spans]
    figures = label_metrics.against(labels, truths)
    if "precision" not in figures:
        raise MomentlabError(f"No label of {path} is of a video that has an annotated span.")
    annotated = {truth.video for truth in truths}
    scored = sum(label.video in annotated for label in labels)
    counts = Counter(labels=scored, labels_of_other_videos=len(labels) - scored, annotated_spans=len(truths))
    return _report(figures) | +counts


def _cases(queries: Sequence[Annotation], found: Mapping[int | str, Prediction]) -> list[Case]:
    answers = [found.get(query.qid) or Prediction(query.qid, None, None, ()) for query in queries]
    return [
        Case(
            query.spans,
            answer.windows,
            query.ratings,
            query.category,
            answer.saliency,
            TubeCase.of(query, answer.boxes),
        )
        for query, answer in zip(queries, answers, strict=True)
    ]


def _match_counts(matches: Matches, queries: Sequence[Annotation]) -> Counter[str]:
    qids = {query.qid for query in queries}
    return Counter(
        queries_without_predictions=len(qids - matches.predictions.keys()),
        queries_matched_by_sentence=len(qids & matches.by_sentence),
        queries_matched_by_qid_alone=len(qids & matches.by_qid_alone),
    )


def _report(figures: Mapping[str, Estimate]) -> dict[str, Any]:
    intervals = {metric: [figure.low, figure.high] for metric, figure in figures.items()}
    return {metric: figure.value for metric, figure in figures.items()} | {"intervals": intervals}
