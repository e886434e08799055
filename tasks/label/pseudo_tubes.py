"""Pairing a video's pseudo-queries with its tubes, for the `label` stage."""

from collections import Counter
from collections.abc import Iterator, Sequence

from momentlab.metrics.tracks import as_records
from momentlab.models.backbones.image_text import ImageText
from momentlab.models.guided.model import LEAST_SECONDS
from momentlab.models.labelling.tracking import Tube, best_tube, subject_of
from momentlab.models.query import Query
from momentlab.models.timeline import Timeline
from momentlab.storage.tables import Row

WHOLE_STAY = 2.5  # A thing in view for up to this many times the event is labelled for its whole stay.


def pair(
    labels: Sequence[Row], tubes: Sequence[Tube], video: Timeline, encoder: ImageText | None
) -> list[Row]:
    rows: dict[tuple, Row] = {}
    for tube, steps, about in (*_described(labels, tubes, video, encoder), *_alone(tubes)):
        start, end = video.edges[[steps[0], steps[-1] + 1]].tolist()
        row = {"tube_id": tube.number, "label": tube.label, "start_seconds": start, "end_seconds": end}
        row |= about | {"boxes": as_records(tube.track(video, steps))}
        rows.setdefault((tube.number, start, end, about["query"]), row)
    return list(rows.values())


def _described(
    labels: Sequence[Row], tubes: Sequence[Tube], video: Timeline, encoder: ImageText | None
) -> Iterator[tuple[Tube, list[int], Row]]:
    """Each label whose subject was detected, with the tube that fits it best."""
    names = {tube.label for tube in tubes}
    for label in sorted(labels, key=lambda label: -label["confidence"]):
        text = label["query"]
        steps = video.steps_of(*_long_enough(label["start_seconds"], label["end_seconds"], video))
        vector = encoder.embed_phrases([text])[0] if encoder else None
        tube = best_tube(tubes, steps, Query(text, vector))
        if tube and tube.label == subject_of(text, names):
            stays_briefly = len(tube.boxes) <= WHOLE_STAY * (steps.stop - steps.start)
            inside = list(tube.boxes) if stays_briefly else tube.inside(steps)
            yield tube, inside, {"event_id": label["event_id"], "query": text, "source": "label"}


def _long_enough(start: float, end: float, video: Timeline) -> tuple[float, float]:
    if end - start >= LEAST_SECONDS:
        return start, end
    start = max(0, min((start + end - LEAST_SECONDS) / 2, video.edges[-1] - LEAST_SECONDS))
    return start, start + LEAST_SECONDS


def _alone(tubes: Sequence[Tube]) -> Iterator[tuple[Tube, list[int], Row]]:
    """Queries name one thing for each event. Any other that is the only one of its kind names itself."""
    lasting = [tube for tube in tubes if len(tube.boxes) > 1]
    kinds = Counter(tube.label for tube in lasting)
    for tube in lasting:
        if kinds[tube.label] == 1:
            yield tube, list(tube.boxes), {"query": f"the {tube.label}", "source": "detector"}
