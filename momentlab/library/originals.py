"""The videos' own files, and whether they still are what the results were made from."""

import os
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from momentlab.console import say
from momentlab.errors import MomentlabError
from momentlab.library.listing import videos_folder
from momentlab.storage.hashes import Hashes
from momentlab.storage.layout import Layout
from momentlab.storage.results import Results
from momentlab.storage.tables import Row, read_rows

MOST_NAMED = 5


class Originals:
    def __init__(self, results: Results, layout: Layout) -> None:
        self._results = results
        self._layout = layout

    def path(self, video: str) -> Path:
        """The file itself, to play or to cut."""
        path = videos_folder(self._layout) / os.fsdecode(self._files.get(video, {}).get("path") or b"")
        if not path.is_file() or self._replaced([video]):
            raise MomentlabError(f"{video} has moved or changed since the last run. Run `momentlab run`.")
        return path

    def require_unchanged(self, video: str) -> str:
        if self._replaced([video]):
            raise MomentlabError(f"{video} has changed since the last run. Run `momentlab run`.")
        return video

    def leave_out_replaced(self, videos: Iterable[str]) -> set[str]:
        """Those of `videos` that were replaced. The user is told."""
        replaced = self._replaced(videos)
        if replaced:
            more = f" and {len(replaced) - MOST_NAMED:,} more" if len(replaced) > MOST_NAMED else ""
            names = ", ".join(sorted(replaced)[:MOST_NAMED])
            say(f"warning: left out, as changed since the last run: {names}{more}. Run `momentlab run`.")
        return replaced

    def _replaced(self, videos: Iterable[str]) -> set[str]:
        replaced = set(filter(self._is_replaced, set(videos)))
        self._hashes.save()
        return replaced

    def _is_replaced(self, video: str) -> bool:
        """Whether the name now stands for other content. What is known of an absent file stays true."""
        file = self._files.get(video)
        if file is None or file["path"] is None:
            return False
        if file["video_id"] not in (None, self._decoded[video]):  # Scanned since, but not yet decoded.
            return True
        folder = self._layout.setting_path("videos")
        if folder is None or file["file_hash"] is None:
            return False
        path = folder / os.fsdecode(file["path"])
        try:
            return path.stat().st_size != file["size_bytes"] or self._hashes.of(path) != file["file_hash"]
        except OSError:
            return False

    @cached_property
    def _files(self) -> dict[str, Row]:
        columns = ["video", "video_id", "path", "size_bytes", "file_hash"]
        return {row["video"]: row for row in read_rows(self._results.file("files"), columns)}

    @cached_property
    def _decoded(self) -> dict[str, str]:
        rows = read_rows(self._results.file("videos"), ["video", "video_id"])
        return {row["video"]: row["video_id"] for row in rows}

    @cached_property
    def _hashes(self) -> Hashes:
        return Hashes(self._layout)
