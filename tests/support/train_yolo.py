"""Trains a tiny YOLO to tell red squares from blue ones. A script, as Ultralytics alters its process."""

import os
import random
import sys
from pathlib import Path

from PIL import Image

NETWORK = """
nc: 2
backbone:
  - [-1, 1, Conv, [8, 3, 2]]
  - [-1, 1, Conv, [16, 3, 2]]
  - [-1, 1, Conv, [32, 3, 2]]
  - [-1, 1, Conv, [32, 3, 1]]
head:
  - [[3], 1, Detect, [nc]]
"""


def square(colour, left, top):
    picture = Image.new("RGB", (64, 64), "gray")
    picture.paste(colour, (left, top, left + 24, top + 24))
    return picture


def main(folder):
    import momentlab  # noqa: F401 - it switches off Ultralytics' use of the network.

    os.environ["YOLO_CONFIG_DIR"] = str(folder)
    from ultralytics import YOLO
    from ultralytics.data import utils

    utils.check_font = lambda *_: None  # It would download one, for plots that are not drawn.
    random.seed(0)
    (folder / "images").mkdir()
    (folder / "labels").mkdir()
    for number in range(64):
        left = random.randrange(40)
        top = random.randrange(40)
        square(["red", "blue"][number % 2], left, top).save(folder / "images" / f"{number}.png")
        (folder / "labels" / f"{number}.txt").write_text(
            f"{number % 2} {(left + 12) / 64} {(top + 12) / 64} .375 .375"
        )
    (folder / "data.yaml").write_text(
        f"path: {folder}\ntrain: images\nval: images\nnames: [tomato, blueberry]"
    )
    (folder / "network.yaml").write_text(NETWORK)
    plain = dict.fromkeys(
        ["mosaic", "hsv_h", "hsv_s", "hsv_v", "scale", "translate", "warmup_epochs", "workers"], 0
    )
    YOLO(folder / "network.yaml", task="detect").train(
        data=folder / "data.yaml", project=folder, name="run", device="cpu", amp=False, plots=False,
        val=False, epochs=50, imgsz=64, batch=16, nbs=16, optimizer="Adam", lr0=0.01, **plain,
    )  # fmt: skip


if __name__ == "__main__":
    main(Path(sys.argv[1]))
