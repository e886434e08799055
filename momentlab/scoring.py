"""Scoring a file of predictions. This needs no workspace."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

from momentlab.errors import MomentlabError
from momentlab.formats.annotation import Annotation
from momentlab.formats.annotations import read_annotations
from momentlab.formats.predictions import Prediction, read_predictions
from momentlab.metrics.grounding import Estimate, estimate, paired_difference, usable_truth
from momentlab.metrics.report import Case, TubeCase, measure

PathLike = str | os.PathLike[str]


def score(predictions: PathLike, annotations: PathLike, against: PathLike | None = None) -> dict[str, Any]:
    """Percentages by metric, their 95% `intervals`, and counts of whatever was clipped or left out.

    A query with no prediction scores 0. With `against`, a second file of predictions, `difference`
    holds how far the first is ahead of it on the same queries. `qvhighlights` has every figure of that
    benchmark's own script, where they apply.
    """
    queries, tally = read_annotations(Path(annotations)), Counter[str]()
    ours = _matched(Path(predictions), queries)
    scored = []
    for query in queries:
        duration = query.duration_seconds or (ours[query.qid].duration_seconds if query.qid in ours else None)
        if query.tube and query.qid in ours and not duration:
            raise MomentlabError(f"{annotations} counts frames, so each prediction needs its `duration`.")
        query = query.timed(duration or 1)  # With no prediction, any duration scores 0.
        if (truth := usable_truth(query.spans, duration, tally)) or query.ratings is not None:
            scored.append(replace(query, spans=tuple(truth)))
            tally["queries_without_predictions"] += query.qid not in ours
        else:
            tally["queries_without_spans"] += 1
    values, official = measure(_cases(scored, ours))
    if not values:
        raise MomentlabError(f"{annotations} has no spans or ratings to score these predictions against.")

    videos = [query.video for query in scored]
    report = _report(estimate(values, videos)) | {"queries": len(scored), **+tally}
    if "highlight_map" in values:
        report["qvhighlights"] = official
    if against is not None:
        theirs, _ = measure(_cases(scored, _matched(Path(against), queries)))
        report["difference"] = _report(paired_difference(values, theirs, videos))
    return report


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


def _matched(path: Path, queries: Sequence[Annotation]) -> dict[int | str, Prediction]:
    predictions = read_predictions(path)
    matched = {query.qid: predictions[str(query.qid)] for query in queries if str(query.qid) in predictions}
    if not matched:
        raise MomentlabError(f"No qid in {path} is one of the annotations'.")
    for query in queries:
        # Where qids are only positions, the predictions for another file would match too.
        video = matched[query.qid].video if query.qid in matched else None
        if video is not None and not _spellings(video) & _spellings(query.video):
            raise MomentlabError(
                f"{path} has qid {query.qid} in {video!r}, but the annotations have it in {query.video!r}."
            )
    return matched


def _spellings(video: str) -> set[str]:
    return {PurePosixPath(video).name, PurePosixPath(video).stem}


def _report(figures: Mapping[str, Estimate]) -> dict[str, Any]:
    intervals = {metric: [figure.low, figure.high] for metric, figure in figures.items()}
    return {metric: figure.value for metric, figure in figures.items()} | {"intervals": intervals}
