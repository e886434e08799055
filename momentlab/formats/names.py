"""The ways in which commands and annotation files may name a video."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from pathlib import PurePosixPath

from momentlab.errors import MomentlabError, suggest

VIDEO_EXTENSIONS = frozenset(
    ".3g2 .3gp .asf .avi .divx .dv .f4v .flv .h264 .hevc .ivf .m2t .m2ts .m2v .m4v .mkv .mov .mp4 .mpeg .mpg "
    ".mts .mxf .nut .ogv .qt .rm .rmvb .ts .vob .webm .wmv .y4m".split()
)


class VideoNames:
    """Finds a video by its path, its path without the extension, its file name or its stem."""

    def __init__(self, videos: Iterable[str]) -> None:
        self._videos = list(videos)
        self._exact = set(self._videos)
        self._spellings: list[dict[str, list[str]]] = [defaultdict(list) for _ in range(4)]
        for video in self._videos:
            path = PurePosixPath(_plain(video))
            forms = (str(path), str(path.parent / path.stem), path.name, path.stem)
            for spellings, form in zip(self._spellings, forms, strict=True):
                spellings[form].append(video)

    def find(self, name: str) -> str | None:
        if name in self._exact:
            return name
        for spellings in self._spellings:
            match spellings.get(_plain(name), []):
                case [video]:
                    return video
                case [first, second, *_]:
                    raise MomentlabError(f"{name!r} may mean {first!r} or {second!r}. Give the whole path.")
        return None

    def shortest(self, video: str) -> str:
        """The video without its extension, as annotation files name it, unless that would mean another."""
        path = PurePosixPath(video)
        name = str(path.with_suffix("")) if path.suffix.lower() in VIDEO_EXTENSIONS else video
        return name if name not in self._exact and self._spellings[1][_plain(name)] == [video] else video

    def require(self, name: str) -> str:
        if video := self.find(name):
            return video
        raise MomentlabError(f"No readable video is called {name!r}. {suggest(name, self._videos)}")


def _plain(name: str) -> str:
    # macOS stores accents apart from their letters, and Windows users type backslashes.
    return unicodedata.normalize("NFC", name).replace("\\", "/").removeprefix("./")
