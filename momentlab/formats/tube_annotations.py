"""HC-STVG and VidSTG: sentences with a box in each frame."""

from collections.abc import Iterator
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import AliasChoices, Field, FiniteFloat, StrictFloat

from momentlab.formats.annotation import UNNUMBERED, Annotation, TrueTube
from momentlab.formats.records import Matrix, Name, Positive, Record, Whole
from momentlab.formats.text import json_document, read_text

VIDOR_FOLDER = "vidor"


class PictureSize(Record):
    width: Positive
    height: Positive

    def shares(self, corners: np.ndarray) -> np.ndarray:
        return (corners / ([self.width, self.height] * 2)).clip(0, 1)


class HcStvgVideo(Record):
    """Version 2 as first released has `English` and `img_size`."""

    caption: str = Field(validation_alias=AliasChoices("caption", "English"))
    img_size: Annotated[list[FiniteFloat], Field(min_length=2)] | None = None
    img_num: Positive
    st_frame: Whole
    bbox: Matrix


class FrameRange(Record):
    begin_fid: Whole
    end_fid: Whole  # Inclusive.


class VidStgSentence(Record):
    description: str
    target_id: Whole | None = None


class VidStgEntry(Record):
    vid: Name
    fps: Positive
    frame_count: Positive
    temporal_gt: FrameRange
    used_segment: FrameRange | None = None
    captions: list[VidStgSentence]
    questions: list[VidStgSentence]


class VidOrBox(Record):
    xmin: StrictFloat
    ymin: StrictFloat
    xmax: StrictFloat
    ymax: StrictFloat


class VidOrObject(Record):
    tid: Whole
    bbox: Any = None  # Only the target's are read, which is a small part of them.


class VidOrVideo(Record):
    trajectories: list[list[VidOrObject]]  # By frame.


def vidor_files(annotations: Path) -> list[Path]:
    """VidSTG keeps its boxes in VidOR's files, one for each video."""
    return sorted((annotations.parent / VIDOR_FOLDER).rglob("*.json"))


def hc_stvg(video: str, value: Any) -> Iterator[Annotation]:
    record = HcStvgVideo.read(value)
    if record.img_size:
        value = {"height": record.img_size[0], "width": record.img_size[1]} | value
    boxes = np.array(record.bbox)
    if boxes.shape[1] != 4 or (boxes[:, 2:] < 0).any():
        raise ValueError("'bbox' must hold [x, y, width, height] for each frame")
    if record.st_frame < 1:
        raise ValueError("'st_frame' counts from 1")
    corners = np.c_[boxes[:, :2], boxes[:, :2] + boxes[:, 2:]]
    tube = TrueTube(record.st_frame - 1, PictureSize.read(value).shares(corners), record.img_num)
    yield Annotation(UNNUMBERED, video, record.caption, tube=tube)


class VidStg:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._trajectories = lru_cache(maxsize=4)(self._read_trajectories)

    def __call__(self, value: Any) -> Iterator[Annotation]:
        entry = VidStgEntry.read(value)
        video = str(entry.vid)
        segment = entry.used_segment
        segment_first = segment.begin_fid if segment else 0
        segment_stop = segment.end_fid + 1 if segment else int(entry.frame_count)
        first = max(entry.temporal_gt.begin_fid, segment_first)
        stop = min(entry.temporal_gt.end_fid + 1, segment_stop)
        for kind, sentences in (("statements", entry.captions), ("questions", entry.questions)):
            for sentence in sentences:
                track = self._track(video, sentence.target_id, first, stop) if self._files else None
                tube = None
                if track is not None:
                    tube = TrueTube(first, PictureSize.read(value).shares(track), entry.frame_count, kind)
                yield Annotation(
                    UNNUMBERED,
                    video,
                    sentence.description,
                    ((first / entry.fps, stop / entry.fps),),
                    entry.frame_count / entry.fps,
                    tube=tube,
                    within=(segment_first / entry.fps, segment_stop / entry.fps),
                )

    @cached_property
    def _files(self) -> dict[str, Path]:
        return {path.stem: path for path in vidor_files(self._path)}

    def _read_trajectories(self, video: str) -> list[list[VidOrObject]]:
        if video not in self._files:
            raise ValueError(f"its boxes should be in {VIDOR_FOLDER}/{video}.json, which is missing")
        path = self._files[video]
        return VidOrVideo.read(json_document(path, read_text(path))).trajectories

    def _track(self, video: str, target: int | None, first: int, stop: int) -> np.ndarray | None:
        """A box for each frame. Those in which the target is hidden lie between their neighbours."""
        if target is None:
            raise ValueError("'target_id' is missing")
        seen = {
            frame: (box.xmin, box.ymin, box.xmax, box.ymax)
            for frame, objects in enumerate(self._trajectories(video)[first:stop], start=first)
            for box in (VidOrBox.read(one.bbox) for one in objects if one.tid == target)
        }
        sides = [np.interp(range(first, stop), list(seen), side) for side in zip(*seen.values(), strict=True)]
        return np.stack(sides, axis=1) if sides else None
