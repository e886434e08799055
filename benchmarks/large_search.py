"""A warm search over a large library, beside encoding the query alone, and its share of the exact top 10.

The library is made up from a real workspace: each scene is a blend of two of its videos.
"""

import argparse
import resource
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import numpy as np
import pyarrow as pa
from common import show

from momentlab import Workspace
from momentlab.library.stored import read_timeline
from momentlab.models.vectors import unit
from momentlab.search import ranking
from momentlab.search.finder import Finder
from momentlab.search.moments import Match
from momentlab.search.question import Question
from momentlab.search.searcher import Searcher, Wishes
from momentlab.storage.layout import Layout
from momentlab.storage.results import Results
from momentlab.storage.tables import SCHEMAS, table_writer, vectors_column, write_table

SCENE_STEPS = 30
TOP = 10
WISHES = Wishes(TOP, min_probability=0)
ACTIONS = (
    "opens a door,drinks from a cup,reads a book,sweeps the floor,sits down,looks at a phone,cooks,"
    "lies on a bed,puts on shoes,types on a laptop,eats a sandwich,holds a towel,watches television,"
    "closes the fridge,walks up the stairs,looks in a mirror"
)
SENTENCES = [f"a person {action}" for action in ACTIONS.split(",")]


class SyntheticLibrary(Results):
    """A real workspace's model, with made-up videos of one step a second in place of its own."""

    def __init__(self, real: Results, folder: Path, video_count: int, steps: int) -> None:
        self._real = real
        self._videos = folder / "videos.parquet"
        self._embeddings = {str(number): folder / str(number) for number in range(video_count)}

        generator = np.random.default_rng(0)
        scenes = opening_scenes(real)
        for path in self._embeddings.values():
            write_embeddings(path, blend(scenes, steps, generator))
        rows = ({"video": name, "video_id": name, "duration_seconds": steps} for name in self._embeddings)
        write_table(self._videos, "videos", rows)

    def has(self, output: str) -> bool:
        return output not in ("captions", "detections") and self._real.has(output)

    def file(self, output: str) -> Path:
        return self._videos if output == "videos" else self._real.file(output)

    def folder(self, table: str) -> dict[str, Path]:
        return self._real.folder(table)

    def parts(self, table: str) -> dict[str, Path]:
        return self._embeddings


def opening_scenes(results: Results) -> np.ndarray:
    """(video, step, width), for the videos that are long enough."""
    videos = (read_timeline(path) for path in results.parts("embeddings").values())
    return np.stack([video.vectors[:SCENE_STEPS] for video in videos if len(video) >= SCENE_STEPS])


def blend(scenes: np.ndarray, steps: int, generator: np.random.Generator) -> np.ndarray:
    """One video's embeddings. Each scene is a real one, moved up to halfway to another, plus noise."""
    scene_count = steps // SCENE_STEPS
    bases, targets = scenes[generator.integers(len(scenes), size=(2, scene_count))]
    shares = generator.random((scene_count, 1, 1), np.float32) / 2
    noise = generator.standard_normal((scene_count, 1, scenes.shape[2]), np.float32) / 100
    return unit(bases + shares * (targets - bases) + noise).reshape(steps, -1)


def write_embeddings(path: Path, vectors: np.ndarray) -> None:
    columns = dict.fromkeys(SCHEMAS["embeddings"].names, pa.nulls(len(vectors)))
    columns["end_seconds"] = np.arange(len(vectors)) + 1.0
    columns["embedding"] = vectors_column(vectors)
    with table_writer(path, "embeddings") as writer:
        writer.add(pa.table(columns))


@dataclass(frozen=True)
class Search:
    question: Question
    moments: list[Match]
    encoding_seconds: float
    total_seconds: float


def timed_search(searcher: Searcher, sentence: str) -> Search:
    started = time.perf_counter()
    searcher.finder.encoder.embed_texts([sentence])
    encoded = time.perf_counter()
    [question] = searcher.read([sentence])
    moments = searcher.search([question], None, WISHES)
    return Search(question, moments, encoded - started, time.perf_counter() - encoded)


def share_of_exact_top(searcher: Searcher, searches: list[Search]) -> float:
    """The exact answer weighs every frame, with no index."""
    with mock.patch.multiple(ranking, UNINDEXED_VIDEOS=np.inf, UNINDEXED_SECONDS=np.inf):
        exact = [searcher.search([search.question], None, WISHES) for search in searches]
    shared = [len(set(search.moments) & set(best)) for search, best in zip(searches, exact, strict=True)]
    return float(np.mean(shared)) / TOP


def main(workspace: Path, hours: int, video_seconds: int) -> None:
    video_count = hours * 3600 // video_seconds
    with tempfile.TemporaryDirectory() as folder:
        library = SyntheticLibrary(Workspace(workspace).results(), Path(folder), video_count, video_seconds)
        searcher = Searcher(Finder(library, Layout.at(folder)))
        first = timed_search(searcher, "a dog")  # It loads the models and builds the index.
        searches = [timed_search(searcher, sentence) for sentence in SENTENCES]
        # Before the exact answer, which reads every embedding.
        peak_gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        share = share_of_exact_top(searcher, searches)

    encoding_ms = 1000 * np.mean([search.encoding_seconds for search in searches])
    search_ms = 1000 * np.mean([search.total_seconds for search in searches])
    figures = {
        "hours": hours,
        "seconds a video": video_seconds,
        "first search, s": first.total_seconds,
        "encoding, ms": encoding_ms,
        "search, ms": search_ms,
        "ratio": search_ms / encoding_ms,
        f"of the top {TOP}": share,
        "GB": peak_gigabytes,
    }
    show(list(figures), [list(figures.values())])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workspace", type=Path)
    parser.add_argument("--hours", type=int, default=100)
    parser.add_argument("--seconds", type=int, default=600, help="of each video; a multiple of 30")
    arguments = parser.parse_args()
    main(arguments.workspace, arguments.hours, arguments.seconds)
