"""Reading the field's annotation files. The content tells the format, whatever the file is called."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import FiniteFloat

from momentlab import limits
from momentlab.errors import MomentlabError
from momentlab.formats.annotation import CLIP_SECONDS, UNNUMBERED, Annotation
from momentlab.formats.records import EmptyAsNone, Matrix, Name, Positive, Record, Seconds, Span
from momentlab.formats.spreadsheet import read_table
from momentlab.formats.text import json_document, json_line, parse_lines, read_text, seconds
from momentlab.formats.tube_annotations import VidStg, hc_stvg


class QvHighlightsLine(Record):
    """Also TACoS and TVSum, as CG-DETR and lighthouse hold them."""

    qid: Name = UNNUMBERED
    vid: Name
    query: str
    duration: Seconds | None = None
    relevant_windows: Annotated[tuple[Span, ...] | None, EmptyAsNone] = None
    relevant_clip_ids: Annotated[list[FiniteFloat] | None, EmptyAsNone] = None
    saliency_scores: Annotated[Matrix | None, EmptyAsNone] = None
    label: Matrix | None = None
    domain: Any = ""


class ActivityNetVideo(Record):
    sentences: list[Any]
    timestamps: Annotated[list[Span | None] | None, EmptyAsNone] = None
    duration: Seconds | None = None


class FrameCount(Record):
    """TACoS as first released is like ActivityNet Captions, but counts frames."""

    fps: Positive
    num_frames: Positive


class PsvlLabel(Record):
    vid: Name
    duration: Positive
    timestamp: Span | None  # In shares of the duration.
    sentence: Any = None
    tokens: list[Any] | None = None


def read_annotations(path: Path) -> list[Annotation]:
    text = read_text(path)
    if re.match(r'\s*\{\s*"[^"]*"\s*:\s*\{', text):
        annotations = _entries(path, json_document(path, text).items(), _keyed)
    elif re.match(r"\s*\[\s*[{\]]", text):
        annotations = _entries(
            path, enumerate(json_document(path, text), start=1), partial(_listed, VidStg(path))
        )
    elif text.lstrip().startswith("{"):
        annotations = parse_lines(path, text, lambda line: _qvhighlights(json_line(line)))
    elif re.match(r"\s*[^\n#]+##", text):
        annotations = parse_lines(path, text, _charades)
    else:
        annotations = read_table(path, text)
    if not annotations:
        raise MomentlabError(f"{path} holds no queries.")
    for place, annotation in enumerate(annotations):
        if annotation.qid == UNNUMBERED:
            # Nothing else holds these yet, and a copy would check each sentence a second time.
            object.__setattr__(annotation, "qid", place)
    qid, uses = Counter(str(annotation.qid) for annotation in annotations).most_common(1)[0]
    if uses > 1:
        raise MomentlabError(f"{path}: {uses} queries have the qid {qid}. Give each its own.")
    return annotations


def _charades(line: str) -> Annotation:
    head, mark, sentence = line.partition("##")
    fields = head.rsplit(maxsplit=2)
    if not mark or len(fields) not in (1, 3):
        raise ValueError(f"expected 'VIDEO START END##sentence', not {line[:60]!r}")
    spans = ((seconds(fields[1]), seconds(fields[2])),) if fields[1:] else ()
    return Annotation(UNNUMBERED, fields[0], sentence, spans)


def _qvhighlights(value: Any) -> Annotation:
    record = QvHighlightsLine.read(value)
    is_tvsum = record.label is not None
    return Annotation(
        qid=record.qid,
        video=str(record.vid),
        query=record.query,
        spans=record.relevant_windows or (),
        duration_seconds=record.duration,
        ratings=np.array(record.label) if is_tvsum else _clip_ratings(record),
        category=str(record.domain) if is_tvsum else None,
    )


def _clip_ratings(record: QvHighlightsLine) -> np.ndarray | None:
    scores = record.saliency_scores
    if scores is None:
        return None
    if record.relevant_clip_ids is None:
        raise ValueError("'relevant_clip_ids' is missing")
    clips = list(map(int, record.relevant_clip_ids))
    count = max(int((record.duration or 0) // CLIP_SECONDS), max(clips) + 1)
    if len(clips) != len(scores) or min(clips) < 0 or count * CLIP_SECONDS > limits.VIDEO_SECONDS:
        raise ValueError(
            "'relevant_clip_ids' must number one clip of the video for each row of 'saliency_scores'"
        )
    ratings = np.zeros((count, len(scores[0])))
    ratings[clips] = scores
    return ratings


def _entries(
    path: Path, entries: Iterable[tuple[Any, Any]], parse: Callable[[Any, Any], Iterable[Annotation]]
) -> list[Annotation]:
    annotations: list[Annotation] = []
    for name, value in entries:
        try:
            annotations += parse(name, value)
        except ValueError as error:
            raise MomentlabError(f"{path}, entry {name}: {error}.") from None
    return annotations


def _keyed(video: str, value: Any) -> Iterator[Annotation]:
    return (hc_stvg if isinstance(value, dict) and "bbox" in value else _activitynet)(video, value)


def _activitynet(video: str, value: Any) -> Iterator[Annotation]:
    record = ActivityNetVideo.read(value)
    timestamps = record.timestamps or [None] * len(record.sentences)
    if len(record.sentences) != len(timestamps):
        raise ValueError(f"it has {len(record.sentences)} sentences but {len(timestamps)} timestamps")
    unit_seconds = 1.0
    duration = record.duration
    if "num_frames" in value and "duration" not in value:
        frames = FrameCount.read(value)
        unit_seconds = 1 / frames.fps
        duration = frames.num_frames * unit_seconds
    for sentence, span in zip(record.sentences, timestamps, strict=True):
        yield Annotation(UNNUMBERED, video, str(sentence or ""), _scaled(span, unit_seconds), duration)


def _listed(vidstg: VidStg, _: int, value: Any) -> Iterator[Annotation]:
    if isinstance(value, dict) and "temporal_gt" in value:
        yield from vidstg(value)
    elif isinstance(value, dict) and "timestamp" in value:
        yield _psvl(PsvlLabel.read(value))
    else:
        yield _qvhighlights(value)


def _psvl(label: PsvlLabel) -> Annotation:
    if not label.sentence and label.tokens is None:
        raise ValueError("'tokens' is missing")
    query = str(label.sentence or " ".join(map(str, label.tokens or [])))
    spans = _scaled(label.timestamp, label.duration)
    return Annotation(UNNUMBERED, str(label.vid), query, spans, label.duration)


def _scaled(span: tuple[float, float] | None, unit_seconds: float) -> tuple[tuple[float, float], ...]:
    return () if span is None else ((span[0] * unit_seconds, span[1] * unit_seconds),)
