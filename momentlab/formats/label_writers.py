"""Writing pseudo-labels in the field's formats. A label is a row with its video's name and duration."""

import csv
import html
import io
import json
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from momentlab.errors import MomentlabError
from momentlab.formats.annotation import CLIP_SECONDS
from momentlab.formats.cells import as_text
from momentlab.formats.subtitles import LABELS_HEADER

Label = Mapping[str, Any]


def charades(labels: Sequence[Label]) -> str:
    for name in {label["name"] for label in labels}:
        if "#" in name or not name.isprintable() or name != name.strip() or name[0] in "[{":
            raise MomentlabError(
                f"Charades-STA's format cannot hold the name {name!r}. Choose another format."
            )
    return "".join(
        "{name} {start_seconds:.3f} {end_seconds:.3f}##{query}\n".format(**label) for label in labels
    )


def activitynet(labels: Sequence[Label]) -> str:
    videos = {
        name: {
            "duration": rows[0]["duration_seconds"],
            "timestamps": [_span(label) for label in rows],
            "sentences": [label["query"] for label in rows],
        }
        for name, rows in by_video(labels, "name").items()
    }
    return json.dumps(videos) + "\n"


def tacos(labels: Sequence[Label]) -> str:
    queries = enumerate(_queries(labels))
    return json_lines(_record(f"{spans[0]['name']}_{number}", spans) for number, spans in queries)


def qvhighlights(labels: Sequence[Label]) -> str:
    queries = enumerate(_queries(labels))
    return json_lines(_record(number, spans) | _saliency(spans) for number, spans in queries)


def psvl(labels: Sequence[Label]) -> str:
    records = [
        {
            "vid": label["name"],
            "duration": label["duration_seconds"],
            "timestamp": [time / label["duration_seconds"] for time in _span(label)],
            "tokens": " ".join(label["verbs"] + label["nouns"] or label["query"].split()).split(),
            "sentence": label["query"],
        }
        for label in labels
    ]
    return json.dumps(records) + "\n"


def table(labels: Sequence[Label]) -> str:
    text = io.StringIO()
    text.write("\ufeff")  # Without this mark, Excel does not read UTF-8.
    writer = csv.writer(text)
    writer.writerow(["video", "start", "end", "sentence", "confidence"])
    writer.writerows(
        [as_text(row["video"]), *_span(row), as_text(row["query"]), row["confidence"]] for row in labels
    )
    return text.getvalue()


def webvtt(labels: Sequence[Label]) -> str:
    """One video's labels as subtitles."""
    cues = (
        f"{' --> '.join(map(_clock, _span(label)))}\n{html.escape(label['query'], quote=False)}\n"
        for label in labels
    )
    return "\n".join([f"{LABELS_HEADER}\n", *cues])


WRITERS: dict[str, Callable[[Sequence[Label]], str]] = {
    "charades": charades,
    "activitynet": activitynet,
    "qvhighlights": qvhighlights,
    "tacos": tacos,
    "psvl": psvl,
    "csv": table,
    "webvtt": webvtt,
}


def by_video(labels: Sequence[Label], key: str) -> dict[str, list[Label]]:
    groups = defaultdict(list)
    for label in labels:
        groups[label[key]].append(label)
    return groups


def _queries(labels: Sequence[Label]) -> Iterable[list[Label]]:
    """The labels of each sentence in each video. Apart, each would call the others' spans wrong."""
    groups = defaultdict(list)
    for label in labels:
        groups[label["name"], label["query"]].append(label)
    return groups.values()


def _record(qid: int | str, labels: Sequence[Label]) -> dict[str, Any]:
    first = labels[0]
    known = {"qid": qid, "query": first["query"], "vid": first["name"], "duration": first["duration_seconds"]}
    return known | {"relevant_windows": [_span(label) for label in labels]}


def _saliency(labels: Sequence[Label]) -> dict[str, Any]:
    """The format wants three ratings for each clip. All say the same: Fair to Very Good, by confidence."""
    count = max(1, int(labels[0]["duration_seconds"] // CLIP_SECONDS))
    ratings: dict[int, int] = {}
    for label in sorted(labels, key=lambda label: label["confidence"]):
        first = min(int(label["start_seconds"] // CLIP_SECONDS), count - 1)
        stop = max(first + 1, min(math.ceil(label["end_seconds"] / CLIP_SECONDS), count))
        ratings |= dict.fromkeys(range(first, stop), 2 + round(2 * label["confidence"]))
    clips = sorted(ratings)
    return {"relevant_clip_ids": clips, "saliency_scores": [[ratings[clip]] * 3 for clip in clips]}


def _span(label: Label) -> list[float]:
    return [label["start_seconds"], label["end_seconds"]]


def json_lines(records: Iterable[Mapping[str, Any]]) -> str:
    return "".join(json.dumps(record) + "\n" for record in records)


def _clock(seconds: float) -> str:
    minutes, milliseconds = divmod(round(1000 * seconds), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"
