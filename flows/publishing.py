"""Letting search see the videos of a first run as they are embedded, here or on a cluster."""

import threading
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from functools import cache

from momentlab.errors import MomentlabError
from momentlab.params_file import load_params
from momentlab.stages import STAGES
from momentlab.storage import so_far
from momentlab.storage.layout import Layout
from momentlab.storage.results import Snapshot
from momentlab.storage.store import Store
from momentlab.storage.tables import Row, read_notes, write_table
from momentlab.tasks.shared.job import Job
from momentlab.tasks.shared.runner import slots_of

LEAST_PAUSE_SECONDS = 3
MOST_SHARE_OF_TIME = 0.05


@contextmanager
def publishing(layout: Layout) -> Iterator[None]:
    """Around `frames` and `embed`. What is published outlasts a run that fails."""
    if Snapshot.current(layout).has("embeddings") or layout.setting("features"):
        yield
        return
    is_over = threading.Event()

    def keep_publishing() -> None:
        publisher = Publisher(layout)
        pause_seconds: float = LEAST_PAUSE_SECONDS
        while not is_over.wait(pause_seconds):
            started = time.monotonic()
            with suppress(MomentlabError, OSError):  # A stage may be replacing what is being read.
                publisher.publish()
            pause_seconds = max(LEAST_PAUSE_SECONDS, (time.monotonic() - started) / MOST_SHARE_OF_TIME)

    thread = threading.Thread(target=keep_publishing, daemon=True)
    thread.start()
    try:
        yield
    finally:
        is_over.set()
    thread.join()


class Publisher:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._facts = cache(read_notes)
        self._published = 0

    def publish(self) -> None:
        layout = self._layout
        if not Store(layout, "embeddings").entries():
            return
        from momentlab.search.indexing import update_index
        from momentlab.tasks import embed, frames
        from momentlab.tasks.frames.alongside import embed_job, frames_header

        decoding = Job(layout, load_params(layout.params), STAGES["frames"])
        decoded = Store(layout, "frames").found(slots_of(decoding))
        header = frames_header(decoding, frames.notes(decoding))
        embedding = embed_job(decoding, header, decoded.values())
        embedded = Store(layout, "embeddings").found(slots_of(embedding))
        if len(embedded) <= self._published:
            return
        facts = {video_id: self._facts(path) for video_id, path in decoded.items()}
        rows = frames.rows_of_videos(decoding, facts)
        done = [row for row in rows if _is_done(row, facts.keys(), embedded.keys())]

        folder = so_far.folder_of(layout)
        write_table(folder / "videos.parquet", "videos", done)
        write_table(folder / "embeddings.parquet", "embeddings", [], embed.notes(embedding))
        results = so_far.SoFar(
            files={"files": layout.output("files"), "videos": folder / "videos.parquet"},
            folders={
                "frames": so_far.table_of(header, (decoded[video_id] for video_id in embedded)),
                "embeddings": so_far.table_of(folder / "embeddings.parquet", embedded.values()),
            },
            remaining=len(rows) - len(done),
        )
        update_index(results, layout)
        results.publish(layout)
        self._published = len(embedded)


def _is_done(row: Row, decoded: Collection[str], embedded: Collection[str]) -> bool:
    is_unreadable = row["video_id"] is None or (row["video_id"] in decoded and row["status"] == "skipped")
    return is_unreadable or row["video_id"] in embedded
