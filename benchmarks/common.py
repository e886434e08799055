"""What the benchmarks share. docs/results.md says what each needs and what it measured."""

import argparse
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
from tabulate import tabulate


def paths(description: str | None, *names: str) -> list[Path]:
    parser = argparse.ArgumentParser(description=description)
    for name in names:
        parser.add_argument(name, type=Path)
    return list(vars(parser.parse_args()).values())


def show(names: list[str], rows: list) -> None:
    print(tabulate(rows, names, "github", floatfmt=".4g"), end="\n\n", flush=True)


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
