"""A warm search over a large library, beside encoding the query alone, and its share of the exact top 10.

The library is made up from a real workspace: each scene is a blend of two of its videos.
"""

import argparse
import resource
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
from common import show

from momentlab import Workspace
from momentlab.library.stored import read_timeline
from momentlab.models.vectors import unit
from momentlab.search.finder import Finder
from momentlab.search.ranking import search
from momentlab.storage.layout import Layout
from momentlab.storage.results import Results
from momentlab.storage.tables import SCHEMAS, table_writer, vectors_column, write_table

SCENE_STEPS, EXACT_FROM = 30, 300
ACTIONS = (
    "opens a door,drinks from a cup,reads a book,sweeps the floor,sits down,looks at a phone,cooks,"
    "lies on a bed,puts on shoes,types on a laptop,eats a sandwich,holds a towel,watches television,"
    "closes the fridge,walks up the stairs,looks in a mirror"
)
QUERIES = [f"a person {action}" for action in ACTIONS.split(",")]


class MadeUp(Results):
    def __init__(self, real: Results, folder: Path, videos: int, steps: int) -> None:
        self._real, self._videos, self._parts = real, folder / "videos.parquet", {}
        generator = np.random.default_rng(0)
        sources = (read_timeline(path).vectors for path in real.parts("embeddings").values())
        scenes = np.stack([rows[:SCENE_STEPS] for rows in sources if len(rows) >= SCENE_STEPS])
        times = dict.fromkeys(SCHEMAS["embeddings"].names, pa.nulls(steps)) | {
            "end_seconds": np.arange(steps) + 1.0
        }
        for number in range(videos):
            one, other = scenes[generator.integers(len(scenes), size=(2, steps // SCENE_STEPS))]
            shares = generator.random((len(one), 1, 1), np.float32) / 2
            place = generator.standard_normal((len(one), 1, one.shape[2]), np.float32) / 100
            vectors = unit(one + shares * (other - one) + place).reshape(steps, -1)
            self._parts[str(number)] = folder / str(number)
            with table_writer(folder / str(number), "embeddings") as writer:
                writer.add(pa.table(times | {"embedding": vectors_column(vectors)}))
        rows = ({"video": name, "video_id": name, "duration_seconds": steps} for name in self._parts)
        write_table(self._videos, "videos", rows)

    def has(self, output: str) -> bool:
        return self._real.has(output)

    def file(self, output: str) -> Path:
        return self._videos if output == "videos" else self._real.file(output)

    def folder(self, table: str) -> dict[str, Path]:
        return self._real.folder(table)

    def parts(self, table: str) -> dict[str, Path]:
        return self._parts


def main(workspace: Path, hours: int, seconds: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        library = MadeUp(Workspace(workspace).results(), Path(folder), hours * 3600 // seconds, seconds)
        finder, started = Finder(library, Layout.at(folder)), time.perf_counter()
        search(finder, finder.read_sentences(["a dog"])[0], None, 10, True)
        first, times, found, queries = time.perf_counter() - started, [], [], []
        for sentence in QUERIES:
            started = time.perf_counter()
            queries += finder.read_sentences([sentence])
            encoded = time.perf_counter()
            found.append(search(finder, queries[-1], None, 10, True))
            times.append((encoded - started, time.perf_counter() - started))
        peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6

        # The exact answer: every frame is scored, and the model reads each of the best 300 videos.
        names, probes = list(finder.catalogue.ids), np.stack([*map(finder.relevance.probe, queries)], axis=1)
        peaks = np.stack([(finder.timeline(name).vectors @ probes).max(axis=0) for name in names])
        shares = []
        for query, ours, own in zip(queries, found, peaks.T, strict=True):
            exact: list = []
            for place in np.argsort(-own)[:EXACT_FROM]:
                if len(exact) == 10 and own[place] + 0.03 * (query.direction is not None) < exact[-1].score:
                    break
                exact = sorted(
                    exact + search(finder, query, [names[place]], 10, True), key=lambda one: -one.score
                )[:10]
            shares.append(len({*ours} & {*exact}) / 10)
    encoding, whole = 1000 * np.mean(times, axis=0)
    show(
        [
            "hours",
            "seconds a video",
            "first search, s",
            "encoding, ms",
            "search, ms",
            "ratio",
            "of the top 10",
            "GB",
        ],
        [[hours, seconds, first, encoding, whole, whole / encoding, np.mean(shares), peak_gb]],
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workspace", type=Path)
    parser.add_argument("--hours", type=int, default=100)
    parser.add_argument("--seconds", type=int, default=600, help="of each video; a multiple of 30")
    main(**vars(parser.parse_args()))
