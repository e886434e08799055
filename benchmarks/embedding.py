"""Frames a second: `momentlab run embed` beside decord and transformers with their defaults."""

import sys
import tempfile
from pathlib import Path

from common import paths, show, timed

from momentlab import Workspace

DEFAULTS = """
import sys, torch, decord
from transformers import AutoImageProcessor, AutoModel
name = "google/siglip2-base-patch16-224"
model, processor = AutoModel.from_pretrained(name), AutoImageProcessor.from_pretrained(name)
for path in sys.argv[1:]:
    reader = decord.VideoReader(path)
    step = reader.get_avg_fps()
    numbers = [int((second + 0.5) * step) for second in range(round(len(reader) / step))] or [0]
    frames = reader.get_batch([min(number, len(reader) - 1) for number in numbers]).asnumpy()
    with torch.no_grad():
        model.get_image_features(**processor(list(frames), return_tensors="pt"))
"""


def main(videos: Path) -> None:
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        ours = timed("momentlab", "-C", folder, "run", "embed", "--videos", videos)
        table = Workspace(folder).sql("select video, frames from videos order by video").to_pylist()
        rows.append(["momentlab run embed", sum(row["frames"] for row in table), *ours])
        for reader in ("pyav", "decord"):
            timed("momentlab", "-C", folder, "init", "--set", f"frames.reader={reader}")
            force = (
                "env",
                "MOMENTLAB_FORCE_STAGE=frames",
                "dvc",
                "repro",
                "--force",
                "--single-item",
                "frames",
            )
            rows.append([f"frames stage alone, {reader}", rows[0][1], *timed(*force, cwd=Path(folder))])
        readers = Workspace(folder).sql("select reader, count(*) from videos group by all").to_pylist()
    # Every fourth video is enough: start-up is a smaller share of this than of our whole command.
    some = table[::4]
    theirs = timed(sys.executable, "-c", DEFAULTS, *(videos / row["video"] for row in some))
    rows.append(["decord and transformers", sum(row["frames"] for row in some), *theirs])
    show(["", "frames", "seconds", "peak MB", "frames a second"], [[*row, row[1] / row[2]] for row in rows])
    print(readers)


if __name__ == "__main__":
    main(*paths(__doc__, "videos"))
