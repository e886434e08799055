"""A compact copy of a large library's embeddings, which tells the few videos worth a closer look.

It is a cache in `.momentlab`, made by the first search after a run. Each row is the mean of two
steps in eight bits, so a thousand hours take 1.4 GB.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import numkong
import numpy as np
import pyarrow as pa

from momentlab.console import progress
from momentlab.storage.files import hash_values, replacing
from momentlab.storage.tables import read_table, vectors_of

SCHEMA = pa.schema({"part": pa.string(), "rows": pa.large_binary(), "scales": pa.list_(pa.float32())})
BATCH_BYTES = 64 << 20

Entry = tuple[str, bytes, np.ndarray]  # One video's, as in SCHEMA.


class Index:
    def __init__(self, folder: Path, parts: Mapping[str, Path]) -> None:
        """`parts` are the files of `embeddings` by video id. In DVC's cache, their names are their hashes."""
        self._video_ids = list(parts)
        path = folder / f"{hash_values([part.name for part in parts.values()])}.arrow"
        self._batches = _open(path)
        if not self._batches:
            _build(path, list(parts.values()))
            self._batches = _open(path)

    def peaks_by_id(self, probe: np.ndarray) -> dict[str, float]:
        return dict(zip(self._video_ids, self.peaks(probe).tolist(), strict=True))

    def peaks(self, probe: np.ndarray) -> np.ndarray:
        """For each video, about the highest product of `probe` with two steps in a row."""
        [coded_probe], [probe_scale] = _to_int8(probe[None])
        peaks = []
        for batch in self._batches:
            scales = batch["scales"].values.to_numpy()
            first_rows = batch["scales"].offsets.to_numpy()[:-1]
            rows = np.frombuffer(batch["rows"].buffers()[2], np.int8, len(scales) * len(coded_probe))
            products = np.asarray(numkong.dot(rows.reshape(len(scales), -1), coded_probe)) * scales
            peaks.append(np.maximum.reduceat(products, first_rows))
        return np.concatenate(peaks) * probe_scale


def _build(path: Path, parts: Sequence[Path]) -> None:
    earlier = list(path.parent.glob("*.arrow"))
    entries = _entries(parts, _open(earlier[0]) if earlier else [])
    with replacing(path) as scratch, pa.ipc.new_file(str(scratch), SCHEMA) as writer:
        for batch in _batched(entries):
            columns = [list(column) for column in zip(*batch, strict=True)]
            writer.write_batch(pa.record_batch(columns, schema=SCHEMA))
    for old in set(earlier) - {path}:
        with suppress(OSError):
            old.unlink()


def _entries(parts: Sequence[Path], earlier: Sequence[pa.RecordBatch]) -> Iterator[Entry]:
    """The videos that the last index had are copied from it."""
    known = {name: (batch, row) for batch in earlier for row, name in enumerate(batch["part"].to_pylist())}
    for part in progress(parts, "indexing", len(parts), "video"):
        if part.name in known:
            batch, row = known[part.name]
            yield part.name, batch["rows"][row].as_py(), batch["scales"][row].values.to_numpy()
        else:
            vectors = vectors_of(read_table(part, ["embedding"])["embedding"])
            if len(vectors) % 2:
                vectors = np.vstack([vectors, vectors[-1:]])
            coded, scales = _to_int8((vectors[::2] + vectors[1::2]) / 2)
            yield part.name, coded.tobytes(), scales


def _batched(entries: Iterator[Entry]) -> Iterator[list[Entry]]:
    batch: list[Entry] = []
    size = 0
    for entry in entries:
        batch.append(entry)
        size += len(entry[1])
        if size > BATCH_BYTES:
            yield batch
            batch = []
            size = 0
    if batch:
        yield batch


def _open(path: Path) -> list[pa.RecordBatch]:
    """None, for an index that is absent or that a power cut left empty."""
    with suppress(FileNotFoundError, pa.ArrowInvalid):
        reader = pa.ipc.open_file(pa.memory_map(str(path)))
        return [reader.get_batch(number) for number in range(reader.num_record_batches)]
    return []


def _to_int8(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    scales = np.abs(vectors).max(axis=1) / 127 + np.float32(1e-12)
    return (vectors / scales[:, None]).round().astype(np.int8), scales
