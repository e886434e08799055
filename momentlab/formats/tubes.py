"""HC-STVG and VidSTG: sentences with a box in each frame."""

from collections.abc import Iterator
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from momentlab.formats.annotation import UNNUMBERED, Annotation, TrueTube
from momentlab.formats.text import field, json_document, numbers, positive, read_text

VIDOR_FOLDER = "vidor"


def vidor_files(annotations: Path) -> list[Path]:
    """VidSTG keeps its boxes in VidOR's files, one for each video."""
    return sorted((annotations.parent / VIDOR_FOLDER).rglob("*.json"))


def hc_stvg(video: str, record: Any) -> Iterator[Annotation]:
    if "img_size" in record:  # Version 2 as first released.
        height, width = numbers(record, "img_size", 1)[:2]
        record = {"caption": record.get("English"), "width": width, "height": height} | record
    boxes, first = numbers(record, "bbox", 2), field(record, "st_frame", int) - 1
    if boxes.shape[1] != 4 or (boxes[:, 2:] < 0).any():
        raise ValueError("'bbox' must hold [x, y, width, height] for each frame")
    if first < 0:
        raise ValueError("'st_frame' counts from 1")
    corners = np.c_[boxes[:, :2], boxes[:, :2] + boxes[:, 2:]]
    tube = TrueTube(first, _shares(corners, record), positive(record, "img_num"))
    yield Annotation(UNNUMBERED, video, field(record, "caption", str), tube=tube)


class VidStg:
    def __init__(self, path: Path) -> None:
        self._path, self._read = path, lru_cache(maxsize=4)(self._trajectories)

    def __call__(self, video: str, record: Any) -> Iterator[Annotation]:
        rate, frames = positive(record, "fps"), positive(record, "frame_count")
        first, stop = _frames(record["temporal_gt"])
        low, high = _frames(record["used_segment"]) if "used_segment" in record else (0, int(frames))
        first, stop = max(first, low), min(stop, high)
        for kind, name in (("statements", "captions"), ("questions", "questions")):
            for item in field(record, name, list):
                track = (
                    self._track(video, field(item, "target_id", int), first, stop) if self._files else None
                )
                yield Annotation(
                    UNNUMBERED,
                    video,
                    field(item, "description", str),
                    ((first / rate, stop / rate),),
                    frames / rate,
                    tube=None if track is None else TrueTube(first, _shares(track, record), frames, kind),
                    within=(low / rate, high / rate),
                )

    @cached_property
    def _files(self) -> dict[str, Path]:
        return {path.stem: path for path in vidor_files(self._path)}

    def _trajectories(self, video: str) -> list:
        if video not in self._files:
            raise ValueError(f"its boxes should be in {VIDOR_FOLDER}/{video}.json, which is missing")
        return field(json_document(self._files[video], read_text(self._files[video])), "trajectories", list)

    def _track(self, video: str, target: int, first: int, stop: int) -> np.ndarray | None:
        """A box for each frame. Those in which the target is hidden lie between their neighbours."""
        seen = {
            frame: [field(box, side, int | float) for side in ("xmin", "ymin", "xmax", "ymax")]
            for frame, things in enumerate(self._read(video)[first:stop], start=first)
            for box in (field(thing, "bbox", dict) for thing in things if field(thing, "tid", int) == target)
        }
        sides = [np.interp(range(first, stop), list(seen), side) for side in zip(*seen.values(), strict=True)]
        return np.stack(sides, axis=1) if sides else None


def _frames(stretch: Any) -> tuple[int, int]:
    return field(stretch, "begin_fid", int), field(stretch, "end_fid", int) + 1  # The last is inclusive.


def _shares(corners: np.ndarray, record: Any) -> np.ndarray:
    return (corners / ([positive(record, "width"), positive(record, "height")] * 2)).clip(0, 1)
