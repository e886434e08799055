"""Each command as a fresh process, and each request of the page, on a workspace that has been run."""

import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import median
from typing import NamedTuple
from urllib.parse import urlencode
from urllib.request import urlopen

from common import path_arguments, show

from momentlab import Workspace

SENTENCE = "someone opens the fridge"


class Timing(NamedTuple):
    name: str
    seconds: float
    times_baseline: float | None = None


def median_seconds(call: Callable[[], object], repeats: int = 3) -> float:
    durations = []
    for _ in range(repeats):
        started = time.perf_counter()
        call()
        durations.append(time.perf_counter() - started)
    return median(durations)


def time_commands(workspace: Path, video: str, other_video: str) -> Iterator[Timing]:
    def seconds_of(*command: str, repeats: int) -> float:
        run = partial(subprocess.run, command, cwd=workspace, check=True, capture_output=True)
        return median_seconds(run, repeats)

    # A quick command's baseline is the import that it cannot do without.
    duckdb_seconds = seconds_of(sys.executable, "-c", "import duckdb", repeats=7)
    torch_seconds = seconds_of(sys.executable, "-c", "import torch, transformers", repeats=3)
    yield Timing("import duckdb", duckdb_seconds)
    yield Timing("import torch, transformers", torch_seconds)

    with_baselines = {
        ("--help",): duckdb_seconds,
        ("status",): duckdb_seconds,
        ("sql", "select count(*) from pseudo_labels"): duckdb_seconds,
        ("search", SENTENCE): torch_seconds,
    }
    for arguments, baseline_seconds in with_baselines.items():
        seconds = seconds_of("momentlab", *arguments, repeats=3)
        yield Timing(arguments[0], seconds, seconds / baseline_seconds)

    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "queries").write_text(f"{video}##{SENTENCE}\n")
        others = {
            "search --boxes": ["momentlab", "search", SENTENCE, "--top", "1", "--boxes"],
            "align": ["momentlab", "align", video, other_video],
            "export": ["momentlab", "export", "--format", "csv", "--out", f"{folder}/labels"],
            "predict": ["momentlab", "predict", f"{folder}/queries", "--out", f"{folder}/found"],
            "run": ["momentlab", "run"],
            "dvc repro": ["dvc", "repro"],
        }
        for name, command in others.items():
            yield Timing(name, seconds_of(*command, repeats=1))


@contextmanager
def serving(workspace: Path) -> Iterator[str]:
    """Starts the page on a free port, and gives its address."""
    command = ["momentlab", "ui", "--port", "0"]
    with subprocess.Popen(command, cwd=workspace, stderr=subprocess.PIPE, text=True) as server:
        try:
            assert server.stderr is not None
            greeting = server.stderr.readline()
            yield re.findall(r"http\S+", greeting)[0]
        finally:
            server.terminate()


def fetch(url: str) -> bytes:
    with urlopen(url) as response:
        return response.read()


def time_requests(workspace: Path, video: str) -> Iterator[Timing]:
    requests: dict[str, dict[str, object]] = {
        "search": {"q": SENTENCE},
        "library": {},
        "videos": {},
        "video": {"video": video},
        "frame": {"video": video, "seconds": 1},
        "review": {},
        "precision": {},
        "relevance": {"q": SENTENCE, "video": video},
        "runs": {"wait": 0},
    }
    with serving(workspace) as address:
        for route, parameters in requests.items():
            url = f"{address}api/{route}?{urlencode(parameters)}"
            yield Timing(f"/api/{route}", median_seconds(partial(fetch, url)))


def main(workspace: Path) -> None:
    readable = Workspace(workspace).sql("select video from videos where status = 'ok' limit 2")
    video, other_video = readable["video"].to_pylist()
    timings = [*time_commands(workspace, video, other_video), *time_requests(workspace, video)]
    show(["", "seconds", "times its baseline"], timings)


if __name__ == "__main__":
    main(*path_arguments(__doc__, "workspace"))
