"""What the benchmarks share. docs/results.md says what each needs and what it measured."""

import argparse
import re
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
import psutil
from PIL import Image
from tabulate import tabulate

from momentlab.models.timeline import Timeline

Frames = list[Image.Image]

POLL_SECONDS = 0.25


class Split(NamedTuple):
    train: list[Path]
    test: list[Path]


class Cost(NamedTuple):
    seconds: float
    peak_megabytes: float  # Of the largest of a command's processes.


def path_arguments(description: str | None, *names: str) -> list[Path]:
    parser = argparse.ArgumentParser(description=description)
    for name in names:
        parser.add_argument(name, type=Path)
    return list(vars(parser.parse_args()).values())


def show(columns: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    print(tabulate(rows, columns, "github", floatfmt=".4g"), end="\n\n", flush=True)


def split_clips(folder: Path) -> Split:
    """A JHMDB action's clips for training and for testing. A third of the source videos go to the test."""
    # A clip's name is that of its source video, and then six more fields.
    source_of = {clip: re.sub(r"(_[^_]+){6}$", "", clip.stem) for clip in sorted(folder.iterdir())}
    test_sources = sorted(set(source_of.values()))[::3]
    train = [clip for clip, source in source_of.items() if source not in test_sources]
    test = [clip for clip, source in source_of.items() if source in test_sources]
    return Split(train, test)


def frames_of(clip: Path, count: int | None = None) -> Frames:
    """All of a clip's frames, or `count` evenly spaced ones."""
    with av.open(clip) as source:
        frames = [frame.to_image() for frame in source.decode(video=0)]
    if count is None:
        return frames
    return [frames[step * len(frames) // count] for step in range(count)]


def timeline_of(frames: Frames) -> Timeline:
    """A video of one frame a second, for models that read pictures and ignore embeddings."""
    no_embeddings = np.zeros((len(frames), 1))
    edges = np.arange(len(frames) + 1.0)
    return Timeline(no_embeddings, edges, partial(_frames_at, frames))


def _frames_at(frames: Frames, seconds: np.ndarray) -> Iterator[Image.Image]:
    return (frames[int(second)] for second in seconds)


def measure(*command: object, cwd: Path | None = None) -> Cost:
    """Runs a command. Its output goes to standard error, which leaves standard output to the tables."""
    started = time.monotonic()
    peak_bytes = 0
    process = subprocess.Popen([str(word) for word in command], cwd=cwd, stdout=sys.stderr)
    while process.returncode is None:
        try:
            process.wait(POLL_SECONDS)
        except subprocess.TimeoutExpired:
            with suppress(psutil.Error):  # A process may end while it is being measured.
                peak_bytes = max(peak_bytes, _largest_resident_bytes(process.pid))
    if process.returncode:
        sys.exit(f"{command} failed")
    return Cost(time.monotonic() - started, peak_bytes / 1e6)


def _largest_resident_bytes(pid: int) -> int:
    parent = psutil.Process(pid)
    family = [parent, *parent.children(recursive=True)]
    return max(member.memory_info().rss for member in family)
