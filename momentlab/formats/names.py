"""The ways in which commands and annotation files may name a video."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from pathlib import PurePosixPath

from momentlab.errors import MomentlabError, suggest
from momentlab.video.containers import VIDEO_EXTENSIONS


class VideoNames:
    """Finds a video by its path, its path without the extension, its file name or its stem.

    Failing those, `a.avi` finds `a.mp4`, as libraries get converted after they are annotated. A name that
    means one of the `unreadable` files finds nothing.
    """

    def __init__(self, videos: Iterable[str], unreadable: Iterable[str] = ()) -> None:
        self._videos = list(videos)
        self._exact = set(self._videos)
        self._unreadable = set(map(plain_name, unreadable))
        self._spellings: list[dict[str, list[str]]] = [defaultdict(list) for _ in range(4)]
        for video in self._videos:
            path = PurePosixPath(plain_name(video))
            forms = (str(path), str(path.parent / path.stem), path.name, path.stem)
            for spellings, form in zip(self._spellings, forms, strict=True):
                spellings[form].append(video)

    def find(self, name: str) -> str | None:
        if name in self._exact:
            return name
        if plain_name(name) in self._unreadable:
            return None
        for spellings in self._spellings:
            if videos := spellings.get(plain_name(name)):
                return _only(name, videos)
        return self._find_converted(name)

    def _find_converted(self, name: str) -> str | None:
        stem, extension = split_extension(plain_name(name))
        if not extension or plain_name(name) in self._unreadable_file_names:
            return None
        for stems in self._stems:
            if videos := stems.get(stem):
                same_kind = [video for video in videos if split_extension(video)[1] == extension]
                return _only(name, same_kind or videos)
        return None

    @cached_property
    def _unreadable_file_names(self) -> set[str]:
        return {PurePosixPath(video).name for video in self._unreadable}

    @cached_property
    def _stems(self) -> tuple[dict[str, list[str]], ...]:
        with_folder = defaultdict(list)
        without_folder = defaultdict(list)
        for video in self._videos:
            stem, _ = split_extension(plain_name(video))
            with_folder[stem].append(video)
            without_folder[PurePosixPath(stem).name].append(video)
        return with_folder, without_folder

    def shortest(self, video: str) -> str:
        """The video without its extension, as annotation files name it, unless that would mean another."""
        path = PurePosixPath(video)
        name = str(path.with_suffix("")) if path.suffix.lower() in VIDEO_EXTENSIONS else video
        return name if name not in self._exact and self._spellings[1][plain_name(name)] == [video] else video

    def require(self, name: str) -> str:
        if video := self.find(name):
            return video
        raise MomentlabError(f"No readable video is called {name!r}. {suggest(name, self._videos)}")


def split_extension(name: str) -> tuple[str, str]:
    """The name without a video's extension, and that in lower case. Other dots belong to the name."""
    stem, dot, ending = name.rpartition(".")
    extension = dot + ending.lower()
    return (stem, extension) if stem and extension in VIDEO_EXTENSIONS else (name, "")


def _only(name: str, videos: list[str]) -> str:
    if len(videos) > 1:
        raise MomentlabError(f"{name!r} may mean {videos[0]!r} or {videos[1]!r}. Give the whole path.")
    return videos[0]


def plain_name(name: str) -> str:
    # macOS stores accents apart from their letters, and Windows users type backslashes.
    return unicodedata.normalize("NFC", name).replace("\\", "/").removeprefix("./")
