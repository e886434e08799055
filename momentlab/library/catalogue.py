"""The library's readable videos, and which of them an annotation is about."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Any

from momentlab.console import count, say
from momentlab.errors import MomentlabError
from momentlab.formats.annotation import Annotation
from momentlab.formats.annotation_files import read_annotations
from momentlab.formats.names import VideoNames
from momentlab.library.originals import Originals
from momentlab.metrics.grounding import usable_truth
from momentlab.storage.layout import Layout
from momentlab.storage.results import Results
from momentlab.storage.tables import read_rows

MOST_LISTED = 20
UNDATED = datetime.min.replace(tzinfo=UTC)


class Catalogue:
    def __init__(self, results: Results, layout: Layout | None = None) -> None:
        """With `layout`, it looks out for videos that were replaced after these results were made."""
        self._originals = Originals(results, layout) if layout else None
        self.embeddings = results.parts("embeddings")
        rows = read_rows(results.file("videos"), ["video", "video_id", "duration_seconds", "recorded_at"])
        self.ids = {row["video"]: row["video_id"] for row in rows if row["video_id"] in self.embeddings}
        self.durations = {row["video"]: row["duration_seconds"] for row in rows}
        self.recorded_at = {row["video"]: row.get("recorded_at") for row in rows}

    @cached_property
    def names(self) -> VideoNames:
        return VideoNames(self.ids, unreadable=self.durations.keys() - self.ids.keys())

    @cached_property
    def by_id(self) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for video, video_id in self.ids.items():
            names.setdefault(video_id, []).append(video)
        return names

    def require(self, name: str) -> str:
        video = self.names.require(name)
        return self._originals.require_unchanged(video) if self._originals else video

    def clock_time(self, video: str, seconds: float) -> str | None:
        """When that second of the video was recorded, by this machine's clock."""
        if began := self.recorded_at[video]:
            return (began + timedelta(seconds=seconds)).astimezone().isoformat(timespec="seconds")
        return None

    def place_in_time(self, moment: Any) -> tuple[datetime, str, float]:
        began = self.recorded_at[moment.video]
        by_clock = began + timedelta(seconds=moment.start_seconds) if began else UNDATED
        return by_clock, moment.video, moment.start_seconds

    def replaced(self, videos: Iterable[str]) -> set[str]:
        return self._originals.leave_out_replaced(videos) if self._originals else set()

    def known(self, annotations: Sequence[Annotation]) -> list[tuple[Annotation, str]]:
        """Each annotation with the video that it names. Those of other videos are reported and left out."""
        found = [(annotation, self.names.find(annotation.video)) for annotation in annotations]
        known = [(annotation, video) for annotation, video in found if video]
        if unknown := sorted({annotation.video for annotation, video in found if not video}):
            listed = ", ".join(unknown[:MOST_LISTED])
            listed += f" and {len(unknown) - MOST_LISTED:,} more" if len(unknown) > MOST_LISTED else ""
            if not known:
                raise MomentlabError(f"None of the queries' videos is in the library: {listed}.")
            left_out = count(len(found) - len(known), "query", "queries")
            say(f"warning: {left_out} left out; not in the library: {listed}")
        replaced = self.replaced(video for _, video in known)
        return [(annotation, video) for annotation, video in known if video not in replaced]

    def read(self, layout: Layout, files: Sequence[str], tally: Counter[str]) -> list[Annotation]:
        """The files' annotations, under the library's names, with spans that fit. `tally` counts the rest."""
        annotations = [
            replace(annotation, qid=f"{name}:{annotation.qid}") if len(files) > 1 else annotation
            for name in files
            for annotation in read_annotations(layout.resolve(name))
        ]
        known = self.known(annotations)
        usable = []
        tally["queries_of_unknown_videos"] += len(annotations) - len(known)
        for given, video in known:
            annotation = given.timed(self.durations[video])
            spans = usable_truth(annotation.spans, self.durations[video], tally)
            if spans or not annotation.spans:
                usable.append(replace(annotation, video=video, spans=tuple(spans)))
            else:
                tally["queries_without_spans"] += 1
        return usable


def say_tally(stage: str, tally: Counter[str]) -> None:
    counts = [f"{number:,} {what.replace('_', ' ')}" for what, number in tally.items() if number]
    if counts:
        say(f"{stage}: {', '.join(counts)}")
