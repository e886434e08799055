"""QVHighlights prediction lines."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import FiniteFloat

from momentlab.errors import MomentlabError
from momentlab.formats.records import EmptyAsNone, Matrix, Name, Record, ScoredSpan, Seconds
from momentlab.formats.text import json_line, parse_lines, read_text


class PredictionLine(Record):
    qid: Name
    vid: Name | None = None
    query: Any = None
    duration: Seconds | None = None
    pred_relevant_windows: tuple[ScoredSpan, ...] | None = None
    pred_saliency_scores: Annotated[list[FiniteFloat] | None, EmptyAsNone] = None
    pred_boxes: Annotated[Matrix | None, EmptyAsNone] = None


@dataclass(frozen=True)
class Prediction:
    qid: int | str
    video: str | None
    query: str | None
    windows: tuple[tuple[float, float, float], ...]  # Start, end and score, best first.
    duration_seconds: float | None = None
    saliency: list[float] | None = None  # For each clip of two seconds.
    boxes: list[list[float]] | None = None  # The first window's track.


def holds_predictions(path: Path) -> bool:
    """Or else labels, as `export` writes them. Those that are JSON objects have one of two fields."""
    text = read_text(path).lstrip()
    if re.search(r'"pred_\w+"\s*:', text):
        return True
    return not text or (text[0] == "{" and not re.search(r'"(relevant_windows|timestamps)"\s*:', text))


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
    record = PredictionLine.read(json_line(line))
    is_saliency_alone = record.pred_saliency_scores and "pred_relevant_windows" not in record.model_fields_set
    if record.pred_relevant_windows is None and not is_saliency_alone:
        raise ValueError("'pred_relevant_windows' is missing")
    return Prediction(
        qid=record.qid,
        video=None if record.vid is None else str(record.vid),
        query=record.query if isinstance(record.query, str) else None,
        windows=record.pred_relevant_windows or (),
        duration_seconds=record.duration,
        saliency=record.pred_saliency_scores,
        boxes=_track(record.pred_boxes or []) if "pred_boxes" in record.model_fields_set else None,
    )


def _track(rows: list[list[float]]) -> list[list[float]]:
    if any(len(row) != 5 or max(map(abs, row[1:])) > 2 for row in rows):
        raise ValueError("'pred_boxes' must hold [seconds, x0, y0, x1, y1], in shares of the picture")
    return sorted(rows)
