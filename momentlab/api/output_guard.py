"""Writing where the user says. Every command that does goes through here, so none can destroy anything."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, cached_property
from itertools import pairwise
from pathlib import Path

from momentlab.errors import MomentlabError
from momentlab.formats.features import ARRAY_EXTENSIONS
from momentlab.library.listing import (
    IGNORE_FILE,
    list_videos,
    pattern_for,
    read_ignore_file,
    video_extensions,
)
from momentlab.params import Params, holds_paths
from momentlab.params_file import load_params
from momentlab.stages import PATH_PARAMETERS
from momentlab.storage.files import STANDARD_OUTPUT, replacing
from momentlab.storage.layout import Layout

_OPEN_FILES = ("/dev/fd/", "/dev/std", "/proc/")  # Names for what the shell has opened.
_OURS = "# Written by momentlab:"


class OutputGuard:
    def __init__(self, layout: Layout, inputs: Iterable[Path] = ()) -> None:
        """`inputs` are the files that the command itself reads."""
        self._layout = layout
        self._inputs = [path.resolve() for path in inputs]
        self._workspace_paths = cache(_workspace_paths)

    def check(self, out: Path) -> None:
        """Call this before any slow work. `writing` calls it too."""
        if out != STANDARD_OUTPUT and (objection := self._objection(out)):
            raise MomentlabError(f"Cannot write to {out}: {objection}. Choose another name.")

    def check_folder(self, folder: Path, what: str) -> None:
        if folder == STANDARD_OUTPUT or (folder.exists() and not folder.is_dir()):
            raise MomentlabError(f"{folder} is not a folder. Give one for {what}.")

    @contextmanager
    def writing(self, out: Path) -> Iterator[Path]:
        """Yield a place to write to. If the block ends well, `out` gets its content: a file, in one step."""
        self.check(out)
        if _is_stream(out):
            with tempfile.TemporaryDirectory() as folder:
                yield Path(folder, "output")
                _send(Path(folder, "output"), out)
            return
        target = out.resolve()  # A link stays a link.
        with replacing(target) as scratch:
            yield scratch
            if target.exists():
                shutil.copymode(target, scratch)
            if self._would_be_scanned(out) and not _is_ours(target):
                _mark_as_ours(target)

    def write_text(self, out: Path, text: str) -> None:
        with self.writing(out) as scratch:
            scratch.write_text(text, encoding="utf-8")

    def _objection(self, out: Path) -> str | None:
        try:
            target = out.resolve()
        except RuntimeError:
            return "it is a loop of links"
        if target.is_dir():
            return "it is a folder"
        if ".git" in target.parts:
            return "it is Git's"
        for kept in (self._layout.corrections, self._layout.marks):
            if target == kept.resolve():
                return f"it is where your {kept.stem} are kept"
        for folder in (self._layout.root, *target.parents):
            if not self._workspace_paths(folder).isdisjoint([target, *target.parents]):
                return "it belongs to the workspace"
        if not target.is_file():
            return None
        if not os.access(target, os.W_OK):
            return "it is read-only"
        if target in self._videos or (self._would_be_scanned(out) and not _is_ours(target)):
            return "it is a video of your library"
        if target in self._inputs or any(_is_part_of(source, target) for source in self._sources):
            return "momentlab reads it"
        return None

    def _would_be_scanned(self, out: Path) -> bool:
        folder = self._layout.setting_path("videos")
        if folder is None or out.suffix.lower() not in video_extensions(self._params.scan):
            return False
        typed = Path(os.path.normpath(out.absolute()))  # A subfolder may be a link to elsewhere.
        parents = (*typed.parents, *out.resolve().parents)
        return folder.resolve() in map(Path.resolve, parents)

    @cached_property
    def _params(self) -> Params:
        with suppress(MomentlabError):  # Results can be read while params.yaml is half edited.
            return load_params(self._layout.params)
        return Params()

    @cached_property
    def _videos(self) -> set[Path]:
        """Through links, they can be anywhere."""
        with suppress(MomentlabError):
            files = list_videos(self._layout, self._params.scan).files
            return {path.resolve() for path, problem in files.items() if not problem}
        return set()

    @cached_property
    def _sources(self) -> list[Path]:
        keys = [key for key in PATH_PARAMETERS if holds_paths(key, self._params.get(key))]
        values = [self._layout.setting("features"), *map(self._params.get, keys)]
        names = [name for value in values if value for name in ([value] if isinstance(value, str) else value)]
        return [self._layout.resolve(name).resolve() for name in names]


def _is_part_of(source: Path, file: Path) -> bool:
    """A model is its folder's own files. Features may lie deeper, and among the user's other files."""
    is_features = file.suffix.lower() in ARRAY_EXTENSIONS and file.is_relative_to(source)
    is_model = file.parent == source and (source / "config.json").exists()
    return file == source or is_features or is_model


def _workspace_paths(folder: Path) -> set[Path]:
    """All that the workspace in `folder` keeps, if there is one. It may be another than the command's."""
    layout = Layout.at(folder)
    with suppress(OSError):
        if layout.is_workspace:
            return {path.resolve() for path in layout.own_paths}
    return set()


def _is_stream(out: Path) -> bool:
    is_special = out.exists() and not out.is_file()
    return out == STANDARD_OUTPUT or is_special or str(out).startswith(_OPEN_FILES)


def _send(content: Path, out: Path) -> None:
    with content.open("rb") as source:
        if out == STANDARD_OUTPUT:
            sys.stdout.flush()
            shutil.copyfileobj(source, sys.stdout.buffer)
            sys.stdout.buffer.flush()
        else:
            with out.open("ab") as stream:
                shutil.copyfileobj(source, stream)


def _is_ours(video: Path) -> bool:
    lines = read_ignore_file(video.parent)
    return (_OURS, pattern_for(video.name)) in pairwise(lines)


def _mark_as_ours(video: Path) -> None:
    """A clip in the library would be indexed by the next run, and be found beside its own source."""
    with (video.parent / IGNORE_FILE).open("a", encoding="utf-8", errors="surrogateescape") as file:
        file.write(f"\n{_OURS}\n{pattern_for(video.name)}\n")
