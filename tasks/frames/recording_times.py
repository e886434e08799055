"""When each video was recorded: by its metadata, or else by its file.

What the metadata says is kept beside the store's frames. Inside them, it would change their hash, and
so have videos embedded again whose pictures are the same.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta
from pathlib import Path

from momentlab.storage.files import write_text
from momentlab.storage.store import Slot
from momentlab.storage.tables import Row, read_rows
from momentlab.tasks.shared.job import Job


def note_stated_time(slot: Slot, began: datetime) -> None:
    write_text(_path(slot.folder, slot.video_id), began.isoformat())


def with_recording_times(videos: Sequence[Row], job: Job) -> list[Row]:
    stated = _stated_before(job)
    for video_id in {video["video_id"] for video in videos if video["video_id"]} - stated.keys():
        if (path := _path(job.layout.store / "frames", video_id)).exists():
            stated[video_id] = datetime.fromisoformat(path.read_text())
    return [video | _recording_time(video, stated.get(video["video_id"])) for video in videos]


def _stated_before(job: Job) -> dict[str, datetime]:
    """The store may have been emptied, and filled again from DVC's outputs."""
    earlier = job.earlier_output("videos")
    rows = read_rows(earlier) if earlier else []
    return {row["video_id"]: row["recorded_at"] for row in rows if row.get("recorded_by") == "metadata"}


def _recording_time(video: Row, stated: datetime | None) -> Row:
    if stated:
        return {"recorded_at": stated, "recorded_by": "metadata"}
    if modified := video.get("modified_at"):
        # A recorder writes to its file until it stops.
        began = modified - timedelta(seconds=video.get("duration_seconds", 0))
        return {"recorded_at": began, "recorded_by": "file"}
    return {}


def _path(folder: Path, video_id: str) -> Path:
    return folder / "recorded" / video_id
