"""What a scheduled run has to tell: the videos and the matches that no earlier one has told of."""

from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

from momentlab.console import count
from momentlab.storage.files import read_memo, write_json
from momentlab.storage.layout import Layout
from momentlab.storage.results import Snapshot
from momentlab.storage.sql import select
from momentlab.storage.tables import Row

MOST_IN_EVENT = 50

_VIDEOS = "select video, video_id from videos where status != 'skipped' order by video"
_MATCHES = """
select query, video, video_id, start_seconds, end_seconds, probability, found_in, quote,
    strftime(recorded_at + to_seconds(start_seconds), '%Y-%m-%dT%H:%M:%S%z') as happened_at
from matches join videos using (video, video_id) order by query, happened_at, video, start_seconds
"""


@dataclass(frozen=True)
class News:
    videos: list[Row]
    matches: list[Row]

    @property
    def by_sentence(self) -> dict[str, list[Row]]:
        return {sentence: list(rows) for sentence, rows in groupby(self.matches, itemgetter("query"))}

    def summary(self) -> list[str]:
        lines = [count(len(self.videos), "new video")]
        for sentence, matches in self.by_sentence.items():
            videos = count(len({match["video"] for match in matches}), "video")
            lines.append(f"{count(len(matches), 'new match', 'new matches')} for {sentence!r}, in {videos}")
        return lines

    def payloads(self) -> list[dict[str, Any]]:
        """One for each sentence. Prefect refuses a large event."""
        return [
            {"query": sentence, "count": len(matches), "matches": matches[:MOST_IN_EVENT]}
            for sentence, matches in self.by_sentence.items()
        ]


def take_as_told(layout: Layout) -> None:
    """What a workspace held before its first schedule is not news."""
    if not _path(layout).exists():
        note_as_told(layout, untold(layout))


def untold(layout: Layout) -> News:
    """Also what a run by hand has brought since. A video's matches for a sentence are told once."""
    results = Snapshot.current(layout)
    told = {video_id: set(sentences) for video_id, sentences in read_memo(_path(layout)).items()}
    videos = select(results, layout, _VIDEOS) if results.has("videos") else []
    matches = select(results, layout, _MATCHES) if results.has("matches") else []
    return News(
        [video for video in videos if video["video_id"] not in told],
        [match for match in matches if match["query"] not in told.get(match["video_id"], ())],
    )


def note_as_told(layout: Layout, news: News) -> None:
    told = read_memo(_path(layout))
    for video in news.videos:
        told[video["video_id"]] = []
    for video_id, sentence in sorted({(match["video_id"], match["query"]) for match in news.matches}):
        told[video_id].append(sentence)
    write_json(_path(layout), told)


def _path(layout: Layout) -> Path:
    return layout.local / "told.json"
