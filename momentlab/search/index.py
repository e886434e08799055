"""What a search of a large library needs and no question changes, in files that are mapped into memory.

For each video there is a row of eight bits for every two steps, which a search scans to learn where to
look. Beside those lie the steps themselves and their background, of which it touches only what it weighs.
"""

from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import repeat
from pathlib import Path

import numkong
import numpy as np
import pyarrow as pa

from momentlab.models.timeline import Timeline
from momentlab.storage.files import replacing
from momentlab.storage.processes import usable_cores

STEPS_IN_ROW = 2

_ARRAYS = {"rows": np.int8, "scales": np.float32, "vectors": np.float16, "edges": np.float64}
_ARRAYS["logits"] = np.float32

Entry = dict[str, np.ndarray]  # One video's, flat, by the names of _ARRAYS.


@dataclass(frozen=True, eq=False)
class Segment:
    """One file, with the entries of some videos. It never changes."""

    path: Path
    batch: pa.RecordBatch

    @cached_property
    def names(self) -> list[str]:
        """Of the parts of `embeddings` that the entries were made from."""
        return self.batch["name"].to_pylist()

    @cached_property
    def arrays(self) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """The entries end to end, and where each starts."""
        columns = {name: self.batch[name] for name in _ARRAYS}
        return {name: (one.values.to_numpy(), one.offsets.to_numpy()) for name, one in columns.items()}

    def entry(self, place: int) -> Entry:
        return {name: flat[starts[place] : starts[place + 1]] for name, (flat, starts) in self.arrays.items()}

    def estimates(self, coded_probe: np.ndarray) -> np.ndarray:
        scales, _ = self.arrays["scales"]
        rows, _ = self.arrays["rows"]
        products = numkong.dot(rows.reshape(len(scales), -1), coded_probe, out_dtype="float32")
        return np.asarray(products) * scales


class Index:
    def __init__(self, segments: Iterable[Segment], names: Mapping[str, str]) -> None:
        """`names` are those of the library's parts, by video id. The segments may hold others too."""
        self._segments = list(segments)
        places = {name: (one, place) for one in self._segments for place, name in enumerate(one.names)}
        self._places = {video_id: places[name] for video_id, name in names.items()}
        ids = {place: video_id for video_id, place in self._places.items()}
        self.ids = [ids.get((one, place)) for one in self._segments for place in range(len(one.names))]
        self._numbers = {video_id: number for number, video_id in enumerate(self.ids)}
        lengths = np.concatenate([np.diff(one.arrays["scales"][1]) for one in self._segments])
        self._starts = np.r_[0, np.cumsum(lengths)]
        self._unused = [number for number, video_id in enumerate(self.ids) if video_id is None]
        self._opened = cache(self._open)

    def __len__(self) -> int:
        """The number of rows."""
        return int(self._starts[-1])

    def estimates(self, probe: np.ndarray) -> np.ndarray:
        """About the product of `probe` with every row. It is minus infinity for videos that have left."""
        [coded_probe], [scale] = _to_int8(probe[None])
        with ThreadPoolExecutor(usable_cores()) as pool:
            estimates = np.concatenate([*pool.map(Segment.estimates, self._segments, repeat(coded_probe))])
        estimates *= scale
        for number in self._unused:
            estimates[self._starts[number] : self._starts[number + 1]] = -np.inf
        return estimates

    def rows_of(self, video_id: str) -> slice:
        number = self._numbers[video_id]
        return slice(self._starts[number], self._starts[number + 1])

    def numbers_of(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each row, its video's place in `ids` and its own number within that video."""
        numbers = np.searchsorted(self._starts, rows, "right") - 1
        return numbers, rows - self._starts[numbers]

    def timeline(self, video_id: str) -> Timeline:
        """Its vectors stay on the disk, in 16 bits, until a part of it is `widened`."""
        return self._opened(video_id)[0]

    def logits(self, video_id: str) -> np.ndarray:
        return self._opened(video_id)[1]

    def _open(self, video_id: str) -> tuple[Timeline, np.ndarray]:
        segment, place = self._places[video_id]
        entry = segment.entry(place)
        steps = len(entry["edges"]) - 1
        return Timeline(entry["vectors"].reshape(steps, -1), entry["edges"]), entry["logits"].reshape(
            steps, -1
        )


def widened(video: Timeline) -> Timeline:
    if video.vectors.dtype == np.float32:
        return video
    return Timeline(
        np.asarray(numkong.astype(video.vectors, "float32")), video.edges
    )  # NumPy's is far slower.


def rows_for(vectors: np.ndarray) -> np.ndarray:
    starts = np.arange(0, len(vectors), STEPS_IN_ROW)
    return np.add.reduceat(vectors, starts) / np.diff(starts, append=len(vectors)).astype(np.float32)[:, None]


def entry_for(video: Timeline, logits: np.ndarray) -> Entry:
    rows, scales = _to_int8(rows_for(video.vectors))
    arrays = {
        "rows": rows,
        "scales": scales,
        "vectors": video.vectors,
        "edges": video.edges,
        "logits": logits,
    }
    return {name: arrays[name].astype(kind).ravel() for name, kind in _ARRAYS.items()}


def write_segment(path: Path, entries: Mapping[str, Entry]) -> None:
    columns = {"name": pa.array(list(entries))}
    for name in _ARRAYS:
        arrays = [entry[name] for entry in entries.values()]
        starts = np.cumsum([0, *map(len, arrays)])
        columns[name] = pa.LargeListArray.from_arrays(starts, np.concatenate(arrays))
    batch = pa.record_batch(columns)
    with replacing(path) as scratch, pa.ipc.new_file(str(scratch), batch.schema) as writer:
        writer.write_batch(batch)


def open_segments(folder: Path) -> list[Segment]:
    """One that has just been merged away, or that a power cut left empty, is left out."""
    segments = []
    for path in sorted(folder.glob("*.arrow")):
        with suppress(FileNotFoundError, pa.ArrowInvalid):
            segments.append(Segment(path, pa.ipc.open_file(pa.memory_map(str(path))).get_batch(0)))
    return segments


def _to_int8(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    scales = np.abs(vectors).max(axis=1) / 127 + np.float32(1e-12)
    return (vectors / scales[:, None]).round().astype(np.int8), scales
