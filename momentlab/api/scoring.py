"""Scoring a file of predictions. This needs no workspace."""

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
from momentlab.formats.predictions import Prediction
from momentlab.metrics.grounding import Estimate, estimate, paired_difference, usable_truth
from momentlab.metrics.report import Case, TubeCase, measure

PathLike = str | os.PathLike[str]


def score(predictions: PathLike, annotations: PathLike, against: PathLike | None = None) -> dict[str, Any]:
    """Percentages by metric, their 95% `intervals`, and counts of whatever was clipped, moved or left out.

    A query with no prediction scores 0. With `against`, a second file of predictions, `difference`
    holds how far the first is ahead of it on the same queries. `qvhighlights` has every figure of that
    benchmark's own script, where they apply.
    """
    queries = read_annotations(Path(annotations))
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
