"""Time and memory of a whole run against the length and the number of videos.

It uses the tests' tiny models. A real model adds the same cost for every frame and a fixed amount
of memory, and would hide whatever else grows.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from common import measure, show

sys.path.append(str(Path(__file__).parents[1] / "tests" / "support"))
import clips
import tiny_models

# The number of videos, and the seconds of each.
LIBRARIES = {
    "warm-up": (2, 60),
    "one clip": (1, 1),
    "100 minutes": (1, 6000),
    "1,000 clips": (1000, 1),
    "10,000 clips": (10_000, 1),
}
COLUMNS = ["library", "first run, s", "peak MB", "idle run, s", "dvc status, s", "one more video, s"]


def save_tiny_models(folder: Path) -> list[str]:
    """Gives the options that select them."""
    savers = {
        "embed.model": tiny_models.save_image_text,
        "captions.model": tiny_models.save_captioner,
        "verbbert.model": tiny_models.save_language_model,
        "nouns.detector": tiny_models.save_detector,
    }
    for parameter, save in savers.items():
        save(folder / parameter)
    options = [f"--set={parameter}={folder / parameter}" for parameter in savers]
    return [*options, "--set=label.least_confidence=0"]  # Random weights bear nothing out.


def measure_library(folder: Path, video_count: int, seconds: int, options: list[str]) -> list[float]:
    videos = folder / "videos"
    workspace = folder / "workspace"
    run = ("momentlab", "-C", workspace, "run")
    for seed in range(video_count):
        clips.write_scenes(videos / f"{seed}.mp4", seed, seconds)

    first = measure(*run, "--videos", videos, *options)
    idle = measure(*run)
    status = measure("dvc", "status", cwd=workspace)
    clips.write_scenes(videos / "new.mp4", seed=video_count, seconds=30)
    one_more = measure(*run, "embed")
    return [first.seconds, first.peak_megabytes, idle.seconds, status.seconds, one_more.seconds]


def main(folder: Path) -> None:
    os.environ["MOMENTLAB_CACHE"] = str(folder / "cache")
    options = save_tiny_models(folder)
    rows = []
    for name, (video_count, seconds) in LIBRARIES.items():
        rows.append([name, *measure_library(folder / name, video_count, seconds, options)])
        show(COLUMNS, rows)  # After each library, as the last ones take long.


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="where to keep the workspaces")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main((arguments.folder or Path(scratch)).resolve())
