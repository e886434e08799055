"""What the benchmarks share. docs/results.md says what each needs and what it measured."""

import argparse
import re
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import av
import psutil
from PIL import Image
from tabulate import tabulate


def paths(description: str | None, *names: str) -> list[Path]:
    parser = argparse.ArgumentParser(description=description)
    for name in names:
        parser.add_argument(name, type=Path)
    return list(vars(parser.parse_args()).values())


def show(names: list[str], rows: list) -> None:
    print(tabulate(rows, names, "github", floatfmt=".4g"), end="\n\n", flush=True)


def split_clips(folder: Path) -> tuple[list[Path], list[Path]]:
    """A JHMDB action's clips for training and for testing. A third of the source videos go to the test."""
    sources = {clip: re.sub(r"(_[^_]+){6}$", "", clip.stem) for clip in sorted(folder.iterdir())}
    tested = set(sorted(set(sources.values()))[::3])
    train, test = ([clip for clip in sources if (sources[clip] in tested) == side] for side in (False, True))
    return train, test


def frames_of(clip: Path, count: int | None = None) -> list[Image.Image]:
    with av.open(clip, metadata_errors="ignore") as source:
        frames = [frame.to_image() for frame in source.decode(video=0)]
    return frames if count is None else [frames[i * len(frames) // count] for i in range(count)]


def timed(*command: object, cwd: Path | None = None) -> tuple[float, float]:
    """A command's seconds, and the peak megabytes of the largest of its processes."""
    started, peak = time.monotonic(), 0
    process = subprocess.Popen([*map(str, command)], cwd=cwd, stdout=sys.stderr)
    while True:
        try:
            status = process.wait(0.25)
            break
        except subprocess.TimeoutExpired:
            with suppress(psutil.Error):
                family = [parent := psutil.Process(process.pid), *parent.children(recursive=True)]
                peak = max(peak, *(member.memory_info().rss for member in family))
    if status:
        sys.exit(f"{command} failed")
    return time.monotonic() - started, peak / 1e6
