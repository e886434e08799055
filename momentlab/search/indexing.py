"""Keeping the index up to date. It is a cache, to which a new video adds only its own rows."""

import secrets
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path

from filelock import FileLock

from momentlab.console import progress
from momentlab.errors import MomentlabError
from momentlab.library.stored import encoder_of, matches_text, read_timeline
from momentlab.models.labelling.evidence import EMPTY_PLACES, IDLING, Rivals
from momentlab.models.labelling.vocabulary import starter_nouns
from momentlab.search.background import logits_of
from momentlab.search.index import Entry, Index, Segment, entry_for, open_segments, write_segment
from momentlab.storage.files import hash_values, remove
from momentlab.storage.layout import HEADER, Layout
from momentlab.storage.results import Results, Snapshot
from momentlab.storage.tables import read_rows

VERSION = 1  # Raise it when an entry's meaning changes.
# A library within both is quick enough to read whole.
UNINDEXED_VIDEOS = 200
UNINDEXED_SECONDS = 2 * 3600
SEGMENT_BYTES = 128 << 20
MOST_SMALL_SEGMENTS = 12  # More are merged.


def is_small(durations: Collection[float]) -> bool:
    return len(durations) <= UNINDEXED_VIDEOS and sum(durations) <= UNINDEXED_SECONDS


def open_index(results: Results, layout: Layout) -> Index | None:
    """Videos that no run here has indexed, as after `dvc pull`, are added now.

    With no right or room to do that there is none, and every embedding is read instead.
    """
    parts = _parts(results)
    segments = open_segments(_folder(layout))
    if parts.keys() - _names(segments):
        try:
            with _locked(layout):
                _add(parts, results, layout)
                segments = open_segments(_folder(layout))
        except OSError:
            return None
    return Index(segments, {name.partition(".")[0]: name for name in parts})


def update_index(results: Results, layout: Layout) -> None:
    """For the pipeline. It keeps what readers still use while the run is unfinished."""
    rows = read_rows(results.file("videos"), ["duration_seconds"])
    durations = [row["duration_seconds"] for row in rows if row["duration_seconds"]]
    if is_small(durations) or not matches_text(results):
        remove(_folder(layout).parent)
        return
    parts = _parts(results)
    wanted = set(parts)
    with suppress(MomentlabError):  # Not made, or not pulled.
        wanted.update(_parts(Snapshot.current(layout)))
    with _locked(layout):
        _tidy(_folder(layout), wanted)
        _add(parts, results, layout)


def _add(parts: Mapping[str, Path], results: Results, layout: Layout) -> None:
    missing = sorted(parts.keys() - _names(open_segments(_folder(layout))))
    if missing:
        rivals = Rivals(encoder_of(results, layout), ())
        videos = ((name, read_timeline(parts[name])) for name in missing)
        entries = ((name, entry_for(video, logits_of(video.vectors, rivals))) for name, video in videos)
        _write(_folder(layout), progress(entries, "index", len(missing), "video"))


def _tidy(folder: Path, wanted: set[str]) -> None:
    """Rewrite the segments that are mostly of videos that have left, and the small ones if they are many."""
    segments = open_segments(folder)
    small = [one for one in segments if one.batch.nbytes < SEGMENT_BYTES / 2]
    spent = {one for one in segments if len(wanted.intersection(one.names)) < len(one.names) / 2}
    spent.update(small if len(small) > MOST_SMALL_SEGMENTS else [])
    kept = {one.path for one in segments if one not in spent}
    old = {*folder.glob("*"), *folder.parent.glob("*")} - {folder, *kept}
    _write(folder, chain.from_iterable(_entries(one, wanted) for one in spent))
    for path in old:
        remove(path)


def _entries(segment: Segment, wanted: set[str]) -> Iterator[tuple[str, Entry]]:
    return ((name, segment.entry(place)) for place, name in enumerate(segment.names) if name in wanted)


def _write(folder: Path, entries: Iterable[tuple[str, Entry]]) -> None:
    for batch in _batched(entries):
        write_segment(folder / f"{secrets.token_hex(8)}.arrow", batch)


def _batched(entries: Iterable[tuple[str, Entry]]) -> Iterator[dict[str, Entry]]:
    batch = {}
    size = 0
    for name, entry in entries:
        batch[name] = entry
        size += sum(array.nbytes for array in entry.values())
        if size > SEGMENT_BYTES:
            yield batch
            batch = {}
            size = 0
    if batch:
        yield batch


def _parts(results: Results) -> dict[str, Path]:
    """By name, which covers the model and the content."""
    return {name: path for name, path in results.folder("embeddings").items() if name != HEADER}


def _names(segments: Sequence[Segment]) -> set[str]:
    return {name for segment in segments for name in segment.names}


def _folder(layout: Layout) -> Path:
    return layout.local / "index" / hash_values(VERSION, starter_nouns(), EMPTY_PLACES, IDLING)


def _locked(layout: Layout) -> FileLock:
    layout.make_local()
    return FileLock(layout.local / "index.lock")
