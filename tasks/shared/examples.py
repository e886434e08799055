"""What `train` learns from: pseudo-labels, people's labels or both, named by content alone."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from operator import itemgetter

import numpy as np

from momentlab.console import say
from momentlab.formats.annotation import CLIP_SECONDS, Annotation
from momentlab.metrics.tracks import from_records
from momentlab.models.query import Example
from momentlab.models.registry import model_spec
from momentlab.models.timeline import Timeline
from momentlab.storage.corrections import ADDED, UNREVIEWED
from momentlab.storage.tables import Row
from momentlab.tasks.shared.job import Job

Labels = Mapping[str, list[Row]]  # By video id.

_span_and_words = itemgetter("video_id", "start_seconds", "end_seconds", "query")

VERDICTS = """
select verdict, count(distinct label_id) as labels from corrections semi join videos using (video_id)
group by all order by all
"""
# Accepting a label, or rewording it, leaves its ends as the pipeline put them.
TIMED = f"""
select video_id, start_seconds, end_seconds, query from corrections
where verdict = '{ADDED}' or (start_seconds, end_seconds) != (original_start_seconds, original_end_seconds)
"""
CORRECTED = {
    "pseudo_labels": "from labels order by video, start_seconds, end_seconds, label_id",
    "event_labels": f"""
        select video, video_id, start_seconds, end_seconds, query, nouns, verbs, verdict
        from labels where verdict != '{UNREVIEWED}'
        union all
        select video, video_id, start_seconds, end_seconds, query, nouns, verbs, '{UNREVIEWED}'
        from event_labels where {{label_id}} not in (select draft_id from _saved.event_labels)
        order by all
    """,
    "pseudo_tubes": f"""
        select video, video_id, boxes, coalesce(verdict, '{UNREVIEWED}') as verdict,
            unnest(if(
                verdict = 'edited',
                struct_pack(c.start_seconds, c.end_seconds, c.query),
                struct_pack(t.start_seconds, t.end_seconds, t.query)
            ))
        from pseudo_tubes as t left join (
            select video, video_id, event_id, query, {{label_id}} as draft_id from event_labels
        ) as drafts using (video, video_id, event_id, query)
        left join _saved.event_labels using (draft_id)
        left join corrections as c using (label_id, video, video_id)
        where verdict is distinct from 'rejected' order by all
    """,
}


def pseudo_labels(rows: Sequence[Row]) -> Labels:
    """Copies of a video count once."""
    names: dict[str, str] = {}
    labels = defaultdict(list)
    for row in rows:
        if names.setdefault(row["video_id"], row["video"]) == row["video"]:
            spans = [(row["start_seconds"], row["end_seconds"])]
            label: Row = {"spans": spans, "query": row["query"], "is_timed": row.get("is_timed", False)}
            label["is_draft"] = row.get("verdict", UNREVIEWED) == UNREVIEWED
            if "boxes" in row:
                label["track"] = from_records(row["boxes"]).tolist()
            else:
                label["words"] = row["verbs"] + row["nouns"] or None
            labels[row["video_id"]].append(label)
    return labels


def with_corrections(job: Job) -> tuple[list[Row], list[Row]]:
    """The rows that nobody has reviewed, and those that people accepted or edited."""
    table = model_spec(job.params.train.model).learns_from
    if "corrections" not in job.key:
        return job.rows(table), []
    from momentlab.storage.label_views import LABEL_ID, note_settled
    from momentlab.storage.sql import connect, fetch

    query = CORRECTED[table].format(label_id=LABEL_ID)
    with connect({"main": job.inputs}, job.layout, f"{query} event_labels") as connection:
        note_settled(connection, "event_labels")
        rows = fetch(connection, query)
        verdicts = fetch(connection, VERDICTS)
        timed = set(map(_span_and_words, fetch(connection, TIMED)))
    if said := ", ".join(f"{row['labels']:,} {row['verdict']}" for row in verdicts):
        say(f"train: using your corrections: {said}")
    unreviewed = [row for row in rows if row["verdict"] == UNREVIEWED]
    reviewed = [row for row in rows if row["verdict"] != UNREVIEWED]
    return unreviewed, [row | {"is_timed": _span_and_words(row) in timed} for row in reviewed]


def joined(first: Labels, second: Labels) -> Labels:
    return {video_id: first.get(video_id, []) + second.get(video_id, []) for video_id in {**first, **second}}


def peoples_labels(annotations: Sequence[Annotation], ids: Mapping[str, str]) -> Labels:
    labels = defaultdict(list)
    for annotation in annotations:
        label: Row = {
            "spans": annotation.spans,
            "query": annotation.query,
            "is_timed": bool(annotation.spans),
        }
        if annotation.within:
            label["within"] = annotation.within
        if annotation.tube and annotation.duration_seconds:
            label["track"] = annotation.tube.track(annotation.duration_seconds).round(4).tolist()
        if annotation.ratings is not None:
            # On one scale from 0 to 12. TVSum's ratings start at 1.
            lowest = 0 if annotation.category is None else 1
            label["levels"] = (3 * annotation.ratings.mean(axis=1) - 3 * lowest).tolist()
        labels[ids[annotation.video]].append(label)
    return dict(sorted(labels.items()))


def held_out_videos(drafts: Labels, corrected: Labels, share: float) -> list[str]:
    """Ids are hashes, so the lowest are a random sample that changes little as the library grows.

    What a person has checked is never left out. The next video takes its place.
    """
    videos = len(drafts.keys() | corrected.keys())
    if not share or videos < 2:
        return []
    return sorted(drafts.keys() - corrected.keys())[: max(1, round(share * videos))]


def sample(labels: Labels, leave_out: Sequence[str], most: int) -> Labels:
    chosen = {}
    for video_id in sorted(labels.keys() - set(leave_out), reverse=True):
        if most > 0:
            chosen[video_id] = labels[video_id][:most]
            most -= len(chosen[video_id])
    return chosen


def as_examples(labels: Labels, videos: Mapping[str, Timeline]) -> list[Example]:
    return [_example(label, videos[video_id]) for video_id, rows in labels.items() for label in rows]


def _example(label: Row, video: Timeline) -> Example:
    saliency = None
    if "levels" in label:
        saliency = np.take(label["levels"], (video.middles // CLIP_SECONDS).astype(int), mode="clip")
    track = np.array(label["track"]) if "track" in label else None
    part = video.within(label.get("within"))
    spans = tuple(label["spans"])
    marks = {"is_timed_by_person": label["is_timed"], "is_draft": label.get("is_draft", False)}
    return Example(part, spans, label["query"], label.get("words"), saliency, track, **marks)
