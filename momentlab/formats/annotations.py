"""Files of queries, with or without the spans that people marked for them."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from momentlab import limits
from momentlab.errors import MomentlabError
from momentlab.formats.text import field, json_document, json_object, parse_lines, read_text, seconds, span


@dataclass(frozen=True)
class Annotation:
    qid: int | str
    video: str
    query: str
    spans: tuple[tuple[float, float], ...] = ()
    duration_seconds: float | None = None

    def __post_init__(self) -> None:
        check_query(self.query)


def check_query(query: str) -> None:
    if not query.strip():
        raise ValueError("the sentence is empty")
    if len(query) > limits.QUERY_CHARACTERS:
        raise ValueError(f"the sentence is longer than the limit of {limits.QUERY_CHARACTERS:,} characters")


def read_annotations(path: Path) -> list[Annotation]:
    """Read a Charades-STA, QVHighlights or ActivityNet Captions file. The content tells which."""
    text = read_text(path)
    if re.match(r'\s*\{\s*"[^"]*"\s*:\s*\{', text):
        annotations = _activitynet(path, json_document(path, text))
    else:
        annotations = parse_lines(path, text, _qvhighlights if text.lstrip().startswith("{") else _charades)
    if not annotations:
        raise MomentlabError(f"{path} holds no queries.")
    qid, uses = Counter(str(annotation.qid) for annotation in annotations).most_common(1)[0]
    if uses > 1:
        raise MomentlabError(f"{path}: {uses} queries have the qid {qid}. Give each its own.")
    return annotations


def _charades(line: str, position: int) -> Annotation:
    head, mark, sentence = line.partition("##")
    fields = head.rsplit(maxsplit=2)
    if not mark or len(fields) != 3:
        raise ValueError(f"expected 'VIDEO START END##sentence', not {line[:60]!r}")
    return Annotation(position, fields[0], sentence.strip(), (span(fields[1:]),))


def _qvhighlights(line: str, position: int) -> Annotation:
    record = json_object(line)
    windows = field(record, "relevant_windows", list) if record.get("relevant_windows") else []
    return Annotation(
        qid=field(record, "qid", int | str) if "qid" in record else position,
        video=str(field(record, "vid", int | str)),
        query=field(record, "query", str).strip(),
        spans=tuple(map(span, windows)),
        duration_seconds=duration_of(record),
    )


def _activitynet(path: Path, videos: dict[str, Any]) -> list[Annotation]:
    annotations: list[Annotation] = []
    for video, record in videos.items():
        try:
            sentences, timestamps = field(record, "sentences", list), field(record, "timestamps", list)
            if len(sentences) != len(timestamps):
                raise ValueError(f"it has {len(sentences)} sentences but {len(timestamps)} timestamps")
            for sentence, pair in zip(sentences, timestamps, strict=True):
                query, spans = str(sentence or "").strip(), (span(pair),)
                annotations.append(Annotation(len(annotations), video, query, spans, duration_of(record)))
        except ValueError as error:
            raise MomentlabError(f"{path}, video {video}: {error}.") from None
    return annotations


def duration_of(record: dict[str, Any]) -> float | None:
    return None if record.get("duration") is None else seconds(record["duration"])
