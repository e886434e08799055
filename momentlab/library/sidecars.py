"""Which video each subtitle file lies beside."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from momentlab.formats.subtitles import LABELS_ENDING

FORCED = "forced"  # Such subtitles have only the lines that are in another language than the rest.


class Sidecar(NamedTuple):
    path: Path
    video: Path
    tags: str  # What its name has after the video's, such as "en.sdh".


def pair(subtitle_files: Iterable[Path], videos: Iterable[Path]) -> Iterator[Sidecar]:
    """As players do: talk.srt, talk.en.srt and talk.mp4.srt go with talk.mp4. The longest name wins."""
    called = defaultdict(list)
    for video in videos:
        for name in {_plain(video.stem), _plain(video.name)}:
            called[video.parent, name].append(video)
    for path in subtitle_files:
        if _plain(path.name).endswith(LABELS_ENDING):
            continue
        parts = _plain(path.stem).split(".")
        for length in range(len(parts), 0, -1):
            if owners := called.get((path.parent, ".".join(parts[:length]))):
                tags = parts[length:]
                yield from (Sidecar(path, video, ".".join(tags)) for video in owners if FORCED not in tags)
                break


def _plain(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
