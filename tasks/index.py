"""A compact copy of a large library's embeddings, which tells the few videos worth a closer look.

It is a cache in `.momentlab`, made by the first search after a run. Each row is the mean of two
steps in eight bits, so a thousand hours take 1.4 GB.
"""

from collections.abc import Mapping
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


class Index:
    def __init__(self, folder: Path, parts: Mapping[str, Path]) -> None:
        """`parts` are the files of `embeddings` by video id. In DVC's cache, their names are their hashes."""
        self.video_ids = list(parts)
        path = folder / f"{hash_values([part.name for part in parts.values()])}.arrow"
        if not path.exists():
            _build(path, list(parts.values()))
        self._batches = _open(path)

    def peaks(self, probe: np.ndarray) -> np.ndarray:
        """For each video, about the highest product of `probe` with two steps in a row."""
        [asked], [scale] = _to_bytes(probe[None])
        found = []
        for batch in self._batches:
            scales = batch["scales"].values.to_numpy()
            rows = np.frombuffer(batch["rows"].buffers()[2], np.int8, len(scales) * len(asked))
            products = np.asarray(numkong.dot(rows.reshape(len(scales), -1), asked)) * scales
            found.append(np.maximum.reduceat(products, batch["scales"].offsets.to_numpy()[:-1]))
        return np.concatenate(found) * scale


def _build(path: Path, parts: list[Path]) -> None:
    """The videos that the last index had are copied from it."""
    earlier, known = list(path.parent.glob("*.arrow")), dict[str, tuple]()
    for batch in _open(earlier[0]) if earlier else []:
        known |= {part: (batch, place) for place, part in enumerate(batch["part"].to_pylist())}
    with replacing(path) as scratch, pa.ipc.new_file(str(scratch), SCHEMA) as writer:
        waiting, size = [], 0
        for part in progress(parts, "indexing", len(parts), "video"):
            if part.name in known:
                batch, place = known[part.name]
                rows, scales = batch["rows"][place].as_py(), batch["scales"][place].values.to_numpy()
            else:
                vectors = vectors_of(read_table(part, ["embedding"])["embedding"])
                pairs = np.vstack([vectors, vectors[-1:]])[: 2 * ((len(vectors) + 1) // 2)]
                coded, scales = _to_bytes((pairs[::2] + pairs[1::2]) / 2)
                rows = coded.tobytes()
            waiting.append((part.name, rows, scales))
            if (size := size + len(rows)) > BATCH_BYTES or part is parts[-1]:
                writer.write_batch(pa.record_batch([*map(list, zip(*waiting, strict=True))], schema=SCHEMA))
                waiting, size = [], 0
    for old in set(earlier) - {path}:
        with suppress(OSError):
            old.unlink()


def _open(path: Path) -> list[pa.RecordBatch]:
    reader = pa.ipc.open_file(pa.memory_map(str(path)))
    return [reader.get_batch(number) for number in range(reader.num_record_batches)]


def _to_bytes(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    scales = np.abs(vectors).max(axis=1) / 127 + np.float32(1e-12)
    return (vectors / scales[:, None]).round().astype(np.int8), scales
