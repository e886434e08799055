"""Which labels a model learns from, and which are held out to check it on."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from momentlab.errors import MomentlabError
from momentlab.formats.annotation import Annotation
from momentlab.library.catalogue import Catalogue, say_tally
from momentlab.models.query_check import LEAST_LABELS
from momentlab.models.registry import model_spec
from momentlab.params import Train
from momentlab.storage.tables import Row
from momentlab.tasks.shared.examples import (
    Labels,
    held_out_videos,
    joined,
    peoples_labels,
    pseudo_labels,
    sample,
    with_corrections,
)
from momentlab.tasks.shared.job import Job


@dataclass(frozen=True)
class Choice:
    pseudo: Labels
    peoples: Labels
    unseen: Labels  # People's where some can be spared, and else pseudo-labels.
    videos: dict[str, list[str]]  # The ids of those that `evaluate` must treat apart.


def choose(job: Job) -> Choice:
    params = job.params.train
    catalogue = Catalogue(job.inputs)
    annotated = peoples_labels(_annotations(job, catalogue), catalogue.ids)
    unreviewed, reviewed = with_corrections(job)
    drafts = pseudo_labels(_in_folder(unreviewed, params.folder))
    corrected = pseudo_labels(_in_folder(reviewed, params.folder))
    if params.folder and not (drafts or corrected or annotated):
        raise MomentlabError(f"train.folder is {params.folder!r}, and no pseudo-label is of a video in it.")

    held_out = held_out_videos(drafts, corrected, params.holdout)
    spared = _spared(annotated, corrected, params)
    kept = {video_id: labels for video_id, labels in annotated.items() if video_id not in spared}
    unannotated = [video_id for video_id in held_out if video_id not in annotated]
    return Choice(
        pseudo=joined(sample(drafts, held_out, params.most_labels), corrected),
        peoples=joined(kept, corrected if annotated else {}),
        unseen=spared or {video_id: drafts[video_id] for video_id in unannotated},
        videos={
            "held_out": unannotated,
            "annotated_videos": sorted(annotated),
            "corrected_videos": sorted(corrected),
        },
    )


def _spared(annotated: Labels, corrected: Labels, params: Train) -> Labels:
    """People's labels are dear, so none is held out unless it takes them to tell, and they are enough."""
    if model_spec(params.model).builds_on_similarity:
        return {}
    spared = {
        video_id: annotated[video_id] for video_id in held_out_videos(annotated, corrected, params.holdout)
    }
    timed = sum(bool(label["spans"]) for labels in spared.values() for label in labels)
    return spared if timed >= LEAST_LABELS else {}


def _annotations(job: Job, catalogue: Catalogue) -> list[Annotation]:
    files = job.params.train.annotations
    if not files:
        return []
    tally: Counter[str] = Counter()
    annotations = catalogue.read(job.layout, files, tally)
    say_tally("train", tally)
    if not annotations:
        raise MomentlabError("Every span in train.annotations is empty or lies outside its video.")
    return annotations


def _in_folder(rows: Sequence[Row], folder: str | None) -> list[Row]:
    return [row for row in rows if PurePosixPath(row["video"]).is_relative_to(folder or ".")]
