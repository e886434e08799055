"""A warm search over a large library, beside encoding the query alone, and its share of the exact top 10.

The library is made up from a real workspace: each scene is a blend of two of its videos.
"""

import argparse
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import numpy as np
import psutil
import pyarrow as pa
from common import show

from momentlab import Workspace
from momentlab.library.stored import read_timeline
from momentlab.metrics.spans import iou
from momentlab.models.vectors import unit
from momentlab.search import indexing
from momentlab.search.finder import Finder
from momentlab.search.moments import Match
from momentlab.search.question import Question
from momentlab.search.searcher import Searcher
from momentlab.search.wishes import Wishes
from momentlab.storage.layout import HEADER, Layout
from momentlab.storage.results import Results
from momentlab.storage.so_far import SoFar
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


def made_up_library(real: Results, folder: Path, video_count: int, steps: int) -> Results:
    """A real workspace's model, with made-up videos of one step a second in place of its own."""
    generator = np.random.default_rng(0)
    scenes = opening_scenes(real)
    parts = {f"{number}.parquet": folder / str(number) for number in range(video_count)}
    for path in parts.values():
        write_embeddings(path, blend(scenes, steps, generator))
    rows = [{"video": path.name, "video_id": path.name, "duration_seconds": steps} for path in parts.values()]
    files = {"videos": folder / "videos", "files": folder / "files", "model": real.file("model")}
    write_table(files["videos"], "videos", rows)
    write_table(files["files"], "files", [])
    return SoFar(files, {"embeddings": parts | {HEADER: real.header("embeddings")}})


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
    moments = searcher.search([question], None, WISHES, [])
    return Search(question, moments, encoded - started, time.perf_counter() - encoded)


def share_of_exact_top(searcher: Searcher, searches: list[Search]) -> float:
    """The exact answer weighs every frame. A result that mostly overlaps one of its moments finds it."""
    every_video = dict.fromkeys(searcher.finder.catalogue.ids)
    with mock.patch.multiple(indexing, UNINDEXED_VIDEOS=np.inf, UNINDEXED_SECONDS=np.inf):
        exact = [searcher.search([search.question], every_video, WISHES, []) for search in searches]
    pairs = zip(searches, exact, strict=True)
    return float(np.mean([is_among(moment, search.moments) for search, best in pairs for moment in best]))


def is_among(moment: Match, others: list[Match]) -> bool:
    spans = [(other.start_seconds, other.end_seconds) for other in others if other.video == moment.video]
    return bool((iou(spans, (moment.start_seconds, moment.end_seconds)) >= 0.5).any())


def main(workspace: Path, hours: int, video_seconds: int) -> None:
    video_count = hours * 3600 // video_seconds
    with tempfile.TemporaryDirectory() as folder:
        library = made_up_library(Workspace(workspace).results(), Path(folder), video_count, video_seconds)
        started = time.perf_counter()
        indexing.update_index(library, Layout.at(folder))
        indexing_seconds = time.perf_counter() - started
        searcher = Searcher(Finder(library, Layout.at(folder)))
        first = timed_search(searcher, "a dog")  # It loads the models.
        searches = [timed_search(searcher, sentence) for sentence in SENTENCES]
        # Before the exact answer, which touches every step.
        memory = psutil.Process().memory_info()
        share = share_of_exact_top(searcher, searches)

    encoding_ms = 1000 * np.mean([search.encoding_seconds for search in searches])
    search_ms = 1000 * np.mean([search.total_seconds for search in searches])
    figures = {
        "hours": hours,
        "seconds a video": video_seconds,
        "indexing, s": indexing_seconds,
        "first search, s": first.total_seconds,
        "encoding, ms": encoding_ms,
        "search, ms": search_ms,
        "ratio": search_ms / encoding_ms,
        f"of the top {TOP}": share,
        "own GB": (memory.rss - memory.shared) / 1e9,
        "mapped GB": memory.shared / 1e9,
    }
    show(list(figures), [list(figures.values())])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workspace", type=Path)
    parser.add_argument("--hours", type=int, default=100)
    parser.add_argument("--seconds", type=int, default=600, help="of each video; a multiple of 30")
    arguments = parser.parse_args()
    main(arguments.workspace, arguments.hours, arguments.seconds)
