"""What `train` learns from: pseudo-labels, people's labels or both, named by content alone."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from momentlab.formats.annotation import CLIP_SECONDS, Annotation
from momentlab.models.query import Example
from momentlab.models.timeline import Timeline
from momentlab.storage.tables import Row

Labels = Mapping[str, list[Row]]  # By video id.


def pseudo_labels(rows: Sequence[Row]) -> Labels:
    """Copies of a video count once."""
    names: dict[str, str] = {}
    labels = defaultdict(list)
    for row in rows:
        if names.setdefault(row["video_id"], row["video"]) == row["video"]:
            spans = [(row["start_seconds"], row["end_seconds"])]
            labels[row["video_id"]].append(
                {"spans": spans, "query": row["query"], "words": row["verbs"] + row["nouns"]}
            )
    return labels


def peoples_labels(annotations: Sequence[Annotation], ids: Mapping[str, str]) -> Labels:
    labels = defaultdict(list)
    for annotation in annotations:
        label: Row = {"spans": annotation.spans, "query": annotation.query}
        if annotation.ratings is not None:
            # On one scale from 0 to 12. TVSum's ratings start at 1.
            label["levels"] = (
                3 * annotation.ratings.mean(axis=1) - 3 * (annotation.category is not None)
            ).tolist()
        labels[ids[annotation.video]].append(label)
    return dict(sorted(labels.items()))


def held_out_videos(labels: Labels, share: float) -> list[str]:
    """Ids are hashes, so the lowest are a random sample that changes little as the library grows."""
    return sorted(labels)[: max(1, round(share * len(labels))) if share and len(labels) > 1 else 0]


def sample(labels: Labels, leave_out: Sequence[str], most: int) -> Labels:
    chosen = {}
    for video_id in sorted(labels.keys() - set(leave_out), reverse=True):
        if most > 0:
            chosen[video_id] = labels[video_id][:most]
            most -= len(chosen[video_id])
    return chosen


def as_example(label: Row, video: Timeline) -> Example:
    saliency = None
    if "levels" in label:
        saliency = np.take(label["levels"], (video.middles // CLIP_SECONDS).astype(int), mode="clip")
    return Example(video, tuple(label["spans"]), label["query"], label.get("words"), saliency)
