"""QVHighlights prediction lines."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from momentlab.errors import MomentlabError
from momentlab.formats.annotations import duration_of
from momentlab.formats.text import field, json_object, numbers, parse_lines, read_text, seconds, span


@dataclass(frozen=True)
class Prediction:
    qid: int | str
    video: str | None
    query: str | None
    windows: tuple[tuple[float, float, float], ...]  # Start, end and score, best first.
    duration_seconds: float | None = None
    saliency: list[float] | None = None  # For each clip of two seconds.
    boxes: list[list[float]] | None = None  # The first window's track.


def read_predictions(path: Path) -> dict[str, Prediction]:
    """Predictions by qid, as text: one file's 7 is another's "7"."""
    predictions: dict[str, Prediction] = {}
    for prediction in parse_lines(path, read_text(path), _prediction):
        if predictions.setdefault(str(prediction.qid), prediction) is not prediction:
            raise MomentlabError(f"{path} has two predictions for the qid {prediction.qid}.")
    return predictions


def format_predictions(predictions: Iterable[Prediction]) -> str:
    records = (
        {
            "qid": prediction.qid,
            "query": prediction.query,
            "vid": prediction.video,
            "duration": prediction.duration_seconds,
            "pred_relevant_windows": prediction.windows,
            "pred_saliency_scores": prediction.saliency,
        }
        | ({} if prediction.boxes is None else {"pred_boxes": prediction.boxes})
        for prediction in predictions
    )
    return "".join(json.dumps(record) + "\n" for record in records)


def _prediction(line: str) -> Prediction:
    record = json_object(line)
    saliency = (
        numbers(record, "pred_saliency_scores", 1).tolist() if record.get("pred_saliency_scores") else None
    )
    windows = (
        []
        if saliency and "pred_relevant_windows" not in record
        else field(record, "pred_relevant_windows", list)
    )
    return Prediction(
        qid=field(record, "qid", int | str),
        video=None if record.get("vid") is None else str(field(record, "vid", int | str)),
        query=record["query"] if isinstance(record.get("query"), str) else None,
        windows=tuple((*span(window), seconds(window[2]) if len(window) > 2 else 0.0) for window in windows),
        duration_seconds=duration_of(record),
        saliency=saliency,
        boxes=_track(record) if "pred_boxes" in record else None,
    )


def _track(record: dict) -> list[list[float]]:
    rows = numbers(record, "pred_boxes", 2).tolist() if record["pred_boxes"] else []
    if any(len(row) != 5 or max(map(abs, row[1:])) > 2 for row in rows):
        raise ValueError("'pred_boxes' must hold [seconds, x0, y0, x1, y1], in shares of the picture")
    return sorted(rows)
