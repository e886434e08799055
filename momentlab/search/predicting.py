"""Answering a file of queries, each about its own video."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

from momentlab.console import progress
from momentlab.formats.annotation import Annotation
from momentlab.formats.predictions import Prediction
from momentlab.search.boxes import Tracker
from momentlab.search.finder import Finder

PREDICTED_SPANS = 10


def predict(finder: Finder, annotations: Sequence[Annotation], boxes: bool = False) -> list[Prediction]:
    tracker = Tracker(finder)
    known = finder.catalogue.known(annotations)
    queries = finder.read_sentences([asked.query for asked, _ in known])
    predictions = []
    for (asked, video), query in progress(zip(known, queries, strict=True), "predict", len(known), "query"):
        query = replace(query, within=asked.within)
        moments = islice(finder.moments(video, query), PREDICTED_SPANS)
        windows = tuple((moment.start_seconds, moment.end_seconds, moment.score) for moment in moments)
        duration = finder.catalogue.durations[video]
        saliency = finder.highlights(video, query)
        track = None
        if boxes or asked.tube or finder.spec.gives_boxes:
            track = tracker.track(video, query, windows[0][:2]).round(4).tolist()
        predictions.append(
            Prediction(asked.qid, asked.video, asked.query, windows, duration, saliency, track)
        )
    return predictions
