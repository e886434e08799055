"""`momentlab gc`."""

from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path

from momentlab.errors import MomentlabError
from momentlab.flows.staleness import open_repo, stale_stages
from momentlab.pipeline import needed_for
from momentlab.storage.files import UNFINISHED, remove
from momentlab.storage.layout import PER_VIDEO_TABLES, Layout
from momentlab.storage.results import Snapshot
from momentlab.storage.tables import read_rows


def collect_garbage(layout: Layout) -> int:
    """Empty the store of all but the present results, and DVC's cache of all that no commit names."""
    current = Snapshot.current(layout)
    if current.damaged or current.lock_text != Snapshot.latest(layout).lock_text:
        raise MomentlabError(
            "The last run did not finish, and what it stored is still needed. Run again first."
        )
    before = _bytes_used(layout)
    for path in list(_unneeded(layout, current)):
        remove(path)
    with chdir(layout.root), open_repo(layout) as repo:
        # A cache that was moved elsewhere may be shared, and other projects' needs cannot be seen from here.
        if Path(repo.cache.local.path).is_relative_to(layout.root):
            repo.gc(workspace=True, all_commits=True, all_experiments=True, force=True)
    return max(before - _bytes_used(layout), 0)


def _unneeded(layout: Layout, current: Snapshot) -> Iterator[Path]:
    videos = read_rows(current.file("videos"), ["video_id", "status"]) if current.has("videos") else []
    # Unreadable files are in no table, but their entries save trying them again.
    skipped = {video["video_id"] for video in videos if video["status"] == "skipped"}
    for table in filter(current.has, PER_VIDEO_TABLES):
        needed = current.folder(table)
        for path in (layout.store / table).glob("*"):
            if path.name not in needed and path.name.partition(".")[0] not in skipped:
                yield path
    # A training that is still to be done may have epochs here to go on from.
    stale = stale_stages(layout, needed_for(["train"]))
    for stage in ("carl", "train"):
        yield from (layout.store / stage).glob("*.safetensors" if stage in stale else "*")
    yield from (layout.local / "previews").glob("*.mp4")
    for folder in (layout.local, layout.local / "index", layout.output("files").parent):
        yield from folder.glob(f"*{UNFINISHED}")


def _bytes_used(layout: Layout) -> int:
    folders = (layout.local, layout.root / ".dvc" / "cache", layout.output("files").parent)
    statuses = (path.stat() for folder in folders for path in folder.rglob("*") if path.is_file())
    return sum({status.st_ino: status.st_size for status in statuses}.values())  # Hard links count once.
