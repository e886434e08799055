"""Time and memory of a whole run against the length and the number of videos.

It uses the tests' tiny models. A real model adds the same cost for every frame and a fixed amount
of memory, and would hide whatever else grows. Give a folder to keep the workspaces.
"""

import os
import sys
import tempfile
from pathlib import Path

from common import show, timed

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import clips
import tiny_models

LIBRARIES = {
    "warm-up": (2, 60),
    "one clip": (1, 1),
    "100 minutes": (1, 6000),
    "1,000 clips": (1000, 1),
    "10,000 clips": (10_000, 1),
}


def main(folder: Path) -> None:
    os.environ["MOMENTLAB_CACHE"] = str(folder / "cache")
    tiny_models.save_image_text(folder / "embed.model")
    tiny_models.save_language_model(folder / "verbbert.model")
    tiny_models.save_detector(folder / "nouns.detector")
    settings = [f"--set={key}={folder / key}" for key in ("embed.model", "verbbert.model", "nouns.detector")]
    rows = []
    for name, (videos, seconds) in LIBRARIES.items():
        for seed in range(videos):
            clips.write_scenes(folder / name / "videos" / f"{seed}.mp4", seed, seconds)
        command = ("momentlab", "-C", folder / name / "workspace", "run")
        first = timed(*command, "--videos", folder / name / "videos", *settings)
        idle = timed(*command)[0], timed("dvc", "status", cwd=folder / name / "workspace")[0]
        clips.write_scenes(folder / name / "videos" / "new.mp4", videos, 30)
        rows.append([name, *first, *idle, timed(*command, "embed")[0]])
        show(
            ["library", "first run, s", "peak MB", "idle run, s", "dvc status, s", "one more video, s"], rows
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if sys.argv[1:] else scratch))
