"""DVC's cache, read directly. DVC's own `gc` overlooks stashes and moved workspaces, and needs free space."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from momentlab.storage.files import read_json
from momentlab.storage.git import git
from momentlab.storage.layout import STAGE_COMMAND, Layout

_HASH = re.compile(r"\b[0-9a-f]{32}\b(?:\.dir)?")
_SHARED_MARK = "momentlab-shared"


class DvcCache:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self.folder = cache_folder_of(layout)

    @property
    def is_shared(self) -> bool:
        """Whether other projects may keep their data in it. Their needs cannot be seen from here."""
        return self._is_elsewhere or (self.folder / _SHARED_MARK).exists()

    def mark_if_borrowed(self) -> None:
        """The cache may be another workspace's own, which has no other way to learn of this one."""
        if self._is_elsewhere:
            with suppress(OSError):
                (self.folder / _SHARED_MARK).touch()

    def path(self, md5: str) -> Path:
        return self.folder / object_path(md5)

    def members(self, hashes: Iterable[str]) -> Iterator[tuple[str, str]]:
        """The name and the hash of each file in those of `hashes` that are folders."""
        for md5 in hashes:
            if md5.endswith(".dir"):
                yield from ((entry["relpath"], entry["md5"]) for entry in read_json(self.path(md5), []))

    def made_by_our_stages(self) -> set[str]:
        """The hashes in DVC's record of every run."""
        records = (path.read_text(errors="replace") for path in self.folder.glob("runs/*/*/*"))
        return hashes_in(*(record for record in records if record.startswith(f"cmd: {STAGE_COMMAND} ")))

    @property
    def _is_elsewhere(self) -> bool:
        folders = (self.folder, self.folder / "files", self.folder / "files/md5")
        return any(
            folder.is_mount() or not folder.resolve().is_relative_to(self._layout.home) for folder in folders
        )


def cache_folder_of(layout: Layout) -> Path:
    """The usual place, unless `dvc cache dir` has set another."""
    dvc_folder = layout.home / ".dvc"
    settings = [path.read_text(errors="replace") for path in dvc_folder.glob("config*") if path.is_file()]
    if (dvc_folder / "cache/files").is_dir() and not re.search(r"\bdir\s*=", "".join(settings)):
        return dvc_folder / "cache"
    from dvc.config import Config  # Slow to import, and every reader comes through here.

    return Path(Config(str(dvc_folder))["cache"].get("dir", dvc_folder / "cache"))


def object_path(md5: str) -> str:
    return f"files/md5/{md5[:2]}/{md5[2:]}"


def hashes_in(*texts: str) -> set[str]:
    """Nothing is parsed, so that a damaged file, or one with a merge conflict, still counts."""
    return {md5 for text in texts for md5 in _HASH.findall(text)}


def named_in_git(folder: Path) -> set[str]:
    """The hashes in every DVC file of the repository, wherever it lies.

    That covers working files, the index, commits, stashes, experiments and whatever a reflog reaches.
    """
    objects = git(folder, "rev-list", "--objects", "--all", "--reflog", "--indexed-objects").split("\n")
    blobs = [line.partition(" ")[0] for line in objects if line.endswith(("dvc.lock", ".dvc"))]
    stored = git(folder, "cat-file", "--batch", stdin="\n".join(blobs))

    patterns = (":(top)*dvc.lock", ":(top)*.dvc")
    names = git(folder, "ls-files", "-z", "--cached", "--others", "--exclude-standard", *patterns)
    working = [folder / name for name in names.split("\0")]
    working += [folder / "dvc.lock", *folder.glob(".dvc/tmp/exps/**/dvc.lock")]
    return hashes_in(stored, *(path.read_text(errors="replace") for path in working if path.is_file()))
