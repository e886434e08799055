"""What the model and its baselines answer to each query."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from momentlab.console import progress
from momentlab.formats.annotation import Annotation
from momentlab.metrics.report import Case, TubeCase
from momentlab.metrics.spans import Spans
from momentlab.models.query import Query
from momentlab.models.query_check import shuffled_order
from momentlab.search.boxes import Tracker
from momentlab.search.finder import Finder
from momentlab.search.predicting import PREDICTED_SPANS

CONSTANT_SHARE = 0.35  # Always guessing the first 35% of the video comes close to PSVL on Charades-STA.
MIDDLE_BOX = np.array([[0, 0.3, 0.15, 0.7, 0.95]])  # Where the baselines put every box.


def answers(finder: Finder, queries: Sequence[Annotation], simplified: bool) -> dict[str, list[Case]]:
    sentences = [query.query for query in queries]
    if simplified:
        from momentlab.models.labelling.simplifier import simplify

        sentences = [" ".join(simplify(sentence).tokens) or sentence for sentence in sentences]
    read = finder.read_sentences(sentences, will_recur=True)
    tracker = Tracker(finder)
    generator = np.random.default_rng(0)
    borrowed = shuffled_order(len(read), generator)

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
