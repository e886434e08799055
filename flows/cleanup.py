"""`momentlab gc`. When in doubt it keeps, and it writes nothing, so it works on a full disk."""

import hashlib
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from momentlab.console import count, say
from momentlab.errors import MomentlabError
from momentlab.stages import PER_VIDEO_TABLES
from momentlab.storage.dvc_cache import DvcCache, hashes_in, named_in_git
from momentlab.storage.files import UNFINISHED, remove
from momentlab.storage.layout import Layout
from momentlab.storage.results import Snapshot
from momentlab.storage.store import Store, stem_of
from momentlab.storage.tables import read_rows


def collect_garbage(layout: Layout, dry_run: bool) -> int:
    """Delete what no results need, present, versioned or half made. Returns the bytes that this frees."""
    current = Snapshot.current(layout)
    cache = DvcCache(layout)
    needed = named_in_git(layout.root) | hashes_in(current.lock_text)
    members = set(cache.members(needed))
    needed |= {md5 for _, md5 in members}

    if cache.is_shared:
        say(f"DVC's cache, {cache.folder.resolve()}, may hold other projects' data. It is left alone.")
    names = {name for name, _ in members}
    candidates = {
        "the store": [*_in_store(layout, current, names), *_checkpoints(layout, needed)],
        "DVC's cache": [] if cache.is_shared else _in_cache(cache, needed),
        "previews and killed runs' leftovers": _leftovers(layout),
    }
    garbage = {place: _own(layout, paths) for place, paths in candidates.items()}
    freed = _bytes_held(path for paths in garbage.values() for path in paths)
    for place, paths in garbage.items():
        if dry_run and paths:
            say(f"Would delete {count(len(paths), 'file')} from {place}.")
        elif not dry_run:
            for path in paths:
                remove(path)
    return freed


def _in_store(layout: Layout, current: Snapshot, needed_names: set[str]) -> Iterator[Path]:
    skipped = _skipped_videos(current)
    for table in PER_VIDEO_TABLES:
        store = Store(layout, table)
        planned = store.planned()
        for path in store.entries():
            is_needed = path.name in needed_names or (layout.output(table) / path.name).exists()
            is_waiting = stem_of(path.name) in planned
            if not (is_needed or is_waiting or path.name.partition(".")[0] in skipped):
                yield path


def _checkpoints(layout: Layout, needed: set[str]) -> Iterator[Path]:
    """Finished ones alone. The epochs that a training can go on from always stay."""
    for path in layout.store.glob("*/*.safetensors"):
        with path.open("rb") as file:
            md5 = hashlib.file_digest(file, "md5").hexdigest()
        # A run may have been killed before DVC had recorded its model.
        is_in_use = any(output.samefile(path) for output in layout.data.glob("*.safetensors"))
        if md5 not in needed and not is_in_use:
            yield path


def _skipped_videos(current: Snapshot) -> set[str]:
    """Unreadable files are in no per-video table, but their entries save trying them again."""
    with suppress(MomentlabError):  # Not made, or not pulled.
        videos = read_rows(current.file("videos"), ["video_id", "status"])
        return {video["video_id"] for video in videos if video["status"] == "skipped"}
    return set()


def _in_cache(cache: DvcCache, needed: set[str]) -> list[Path]:
    unneeded = cache.made_by_our_stages() - needed
    members = {md5 for _, md5 in cache.members(unneeded)} - needed
    # A folder's list goes last, so that a `gc` that was interrupted can still find its files.
    return [cache.path(md5) for md5 in (*members, *(unneeded - members))]


def _leftovers(layout: Layout) -> Iterator[Path]:
    yield from (layout.local / "previews").glob("*.mp4")
    yield from layout.data.glob(f"*{UNFINISHED}")
    yield from layout.store.glob(f"*/*{UNFINISHED}")
    # Readers write here without the lock, but only small files and the index.
    yield from (path for path in layout.local.glob(f"*{UNFINISHED}") if path.is_dir())
    yield from layout.local.glob(f"index/*/*{UNFINISHED}")


def _own(layout: Layout, paths: Iterable[Path]) -> list[Path]:
    """A folder that is a link to elsewhere may be shared."""
    return [path for path in paths if path.exists() and path.parent.resolve().is_relative_to(layout.root)]


def _bytes_held(paths: Iterable[Path]) -> int:
    """A file's space is freed only with the last of its hard links."""
    statuses: dict[tuple[int, int], os.stat_result] = {}
    links: Counter[tuple[int, int]] = Counter()
    for path in paths:
        for file in path.rglob("*") if path.is_dir() else [path]:
            status = file.lstat()
            statuses[status.st_dev, status.st_ino] = status
            links[status.st_dev, status.st_ino] += 1
    return sum(status.st_size for inode, status in statuses.items() if links[inode] == status.st_nlink)
