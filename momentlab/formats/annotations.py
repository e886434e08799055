"""Reading the field's annotation files. The content tells the format, whatever the file is called."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from momentlab import limits
from momentlab.errors import MomentlabError
from momentlab.formats.annotation import CLIP_SECONDS, UNNUMBERED, Annotation
from momentlab.formats.table import read_table
from momentlab.formats.text import (
    field,
    json_document,
    json_object,
    numbers,
    parse_lines,
    positive,
    read_text,
    seconds,
    span,
)
from momentlab.formats.tubes import VidStg, hc_stvg


def read_annotations(path: Path) -> list[Annotation]:
    text = read_text(path)
    if re.match(r'\s*\{\s*"[^"]*"\s*:\s*\{', text):
        found = _entries(path, json_document(path, text).items(), _keyed)
    elif re.match(r"\s*\[\s*[{\]]", text):
        found = _entries(path, enumerate(json_document(path, text), start=1), partial(_listed, VidStg(path)))
    elif text.lstrip().startswith("{"):
        found = parse_lines(path, text, lambda line: _qvhighlights(json_object(line)))
    elif re.match(r"\s*[^\n#]+##", text):
        found = parse_lines(path, text, _charades)
    else:
        found = read_table(path, text)
    if not found:
        raise MomentlabError(f"{path} holds no queries.")
    annotations = [
        replace(one, qid=place) if one.qid == UNNUMBERED else one for place, one in enumerate(found)
    ]
    qid, uses = Counter(str(annotation.qid) for annotation in annotations).most_common(1)[0]
    if uses > 1:
        raise MomentlabError(f"{path}: {uses} queries have the qid {qid}. Give each its own.")
    return annotations


def duration_of(record: dict[str, Any]) -> float | None:
    return None if record.get("duration") is None else seconds(record["duration"])


def _charades(line: str) -> Annotation:
    head, mark, sentence = line.partition("##")
    fields = head.rsplit(maxsplit=2)
    if not mark or len(fields) not in (1, 3):
        raise ValueError(f"expected 'VIDEO START END##sentence', not {line[:60]!r}")
    return Annotation(UNNUMBERED, fields[0], sentence.strip(), (span(fields[1:]),) if fields[1:] else ())


def _qvhighlights(record: dict[str, Any]) -> Annotation:
    """Also TACoS and TVSum, as CG-DETR and lighthouse hold them."""
    windows = field(record, "relevant_windows", list) if record.get("relevant_windows") else []
    is_tvsum = record.get("label") is not None
    return Annotation(
        qid=field(record, "qid", int | str) if "qid" in record else UNNUMBERED,
        video=str(field(record, "vid", int | str)),
        query=field(record, "query", str).strip(),
        spans=tuple(map(span, windows)),
        duration_seconds=duration_of(record),
        ratings=numbers(record, "label", 2) if is_tvsum else _clip_ratings(record),
        category=str(record.get("domain", "")) if is_tvsum else None,
    )


def _clip_ratings(record: dict[str, Any]) -> np.ndarray | None:
    if not record.get("saliency_scores"):
        return None
    clips, given = numbers(record, "relevant_clip_ids", 1).astype(int), numbers(record, "saliency_scores", 2)
    count = max(int((duration_of(record) or 0) // CLIP_SECONDS), clips.max(initial=0) + 1)
    if len(clips) != len(given) or clips.min() < 0 or count * CLIP_SECONDS > limits.VIDEO_SECONDS:
        raise ValueError(
            "'relevant_clip_ids' must number one clip of the video for each row of 'saliency_scores'"
        )
    ratings = np.zeros((count, given.shape[1]))
    ratings[clips] = given
    return ratings


def _entries(path: Path, entries: Iterable[tuple[Any, Any]], parse: Any) -> list[Annotation]:
    annotations = []
    for name, record in entries:
        try:
            annotations += parse(name, record)
        except ValueError as error:
            raise MomentlabError(f"{path}, entry {name}: {error}.") from None
    return annotations


def _keyed(video: str, record: Any) -> Iterator[Annotation]:
    return (hc_stvg if isinstance(record, dict) and "bbox" in record else _activitynet)(video, record)


def _activitynet(video: str, record: Any) -> Iterator[Annotation]:
    """Also TACoS as first released, which counts frames."""
    sentences = field(record, "sentences", list)
    timestamps = field(record, "timestamps", list) if record.get("timestamps") else [None] * len(sentences)
    if len(sentences) != len(timestamps):
        raise ValueError(f"it has {len(sentences)} sentences but {len(timestamps)} timestamps")
    in_frames = "num_frames" in record and "duration" not in record
    unit = 1 / positive(record, "fps") if in_frames else 1
    duration = positive(record, "num_frames") * unit if in_frames else duration_of(record)
    for sentence, pair in zip(sentences, timestamps, strict=True):
        yield Annotation(UNNUMBERED, video, str(sentence or "").strip(), _scaled(pair, unit), duration)


def _listed(vidstg: VidStg, _: int, record: Any) -> Iterator[Annotation]:
    video = str(field(record, "vid", int | str))
    if "temporal_gt" in record:
        yield from vidstg(video, record)
    elif "timestamp" in record:  # PSVL, whose times are shares of the duration.
        duration = positive(record, "duration")
        query = str(record.get("sentence") or " ".join(map(str, field(record, "tokens", list))))
        yield Annotation(UNNUMBERED, video, query, _scaled(record["timestamp"], duration), duration)
    else:
        yield _qvhighlights(record)


def _scaled(pair: Any, unit: float) -> tuple[tuple[float, float], ...]:
    return () if pair is None else ((span(pair)[0] * unit, span(pair)[1] * unit),)
