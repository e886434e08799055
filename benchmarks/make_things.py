"""Generates videos in which only the sentence tells which thing and when, with tubes in HC-STVG's form.

Three of four photographs (a cat, a cup, a motorcycle, an astronaut) drift over a plain ground. Each
comes and goes at its own time, and the times overlap.
"""

import json
from functools import cache
from pathlib import Path
from typing import Any

import av
import numpy as np
from common import Frames, path_arguments
from PIL import Image
from skimage import data

WIDTH = 480
HEIGHT = 360
QUADRANT_SIZE = np.array([WIDTH, HEIGHT]) // 2
SECONDS = 8
FRAMES_PER_SECOND = 4
THINGS_PER_VIDEO = 3
SPLITS = {"train": 50, "test": 20}

Record = dict[str, Any]  # One tube and its sentence.


@cache
def things() -> list[tuple[str, Image.Image]]:
    photographs = {
        "a cat looks at the camera": Image.fromarray(data.chelsea()).crop((40, 0, 400, 300)),
        "a cup of coffee drifts past": Image.fromarray(data.coffee()).crop((160, 10, 430, 310)),
        "a red motorcycle is parked": Image.fromarray(data.stereo_motorcycle()[0]).crop((100, 70, 700, 460)),
        "a woman smiles in a space suit": Image.fromarray(data.astronaut()).crop((20, 10, 370, 512)),
    }
    return list(photographs.items())


def draw_thing(
    frames: Frames, photograph: Image.Image, quadrant: int, generator: np.random.Generator
) -> Record:
    """Pastes a photograph that drifts for 3 to 5 seconds. It keeps to its quadrant, so nothing hides it."""
    picture = photograph.copy()
    largest_size = generator.uniform(0.8, 0.95) * np.array([WIDTH, HEIGHT]) // 2
    picture.thumbnail(tuple(largest_size))

    seconds = int(generator.integers(3, 6))
    first_frame = FRAMES_PER_SECOND * int(generator.integers(SECONDS - seconds + 1))
    corner = np.array(divmod(quadrant, 2)) * QUADRANT_SIZE
    room = QUADRANT_SIZE - picture.size
    start, end = corner + generator.uniform(0, room, (2, 2))
    positions = np.linspace(start, end, seconds * FRAMES_PER_SECOND).astype(int).tolist()

    for number, (left, top) in enumerate(positions, first_frame):
        frames[number].paste(picture, (left, top))
    boxes = [[left, top, picture.width, picture.height] for left, top in positions]
    return {"st_frame": first_frame + 1, "bbox": boxes}  # HC-STVG counts frames from 1.


def make_video(path: Path, generator: np.random.Generator) -> list[Record]:
    ground = tuple(generator.integers(120, 220, 3).tolist())
    frames = [Image.new("RGB", (WIDTH, HEIGHT), ground) for _ in range(SECONDS * FRAMES_PER_SECOND)]
    chosen = generator.permutation(len(things()))[:THINGS_PER_VIDEO]
    quadrants = generator.permutation(4)[:THINGS_PER_VIDEO]
    records = []
    for number, quadrant in zip(chosen, quadrants, strict=True):
        sentence, photograph = things()[number]
        tube = draw_thing(frames, photograph, quadrant, generator)
        records.append({"caption": sentence, "width": WIDTH, "height": HEIGHT, "img_num": len(frames)} | tube)
    write_video(path, frames)
    return records


def write_video(path: Path, frames: Frames) -> None:
    with av.open(path, "w") as file:
        stream = file.add_stream(
            "h264", FRAMES_PER_SECOND, {"preset": "veryfast"}, width=WIDTH, height=HEIGHT
        )
        for frame in frames:
            file.mux(stream.encode(av.VideoFrame.from_image(frame)))
        file.mux(stream.encode())


def main(out: Path) -> None:
    generator = np.random.default_rng(0)
    for split, video_count in SPLITS.items():
        (out / "videos" / split).mkdir(parents=True)
        names = [f"{split}/{number}.mp4" for number in range(video_count)]
        records = {name: make_video(out / "videos" / name, generator) for name in names}
        # HC-STVG has one sentence for each video, so each split has three files.
        for number in range(THINGS_PER_VIDEO):
            annotations = {name: records[name][number] for name in names}
            (out / f"{split}{number}.json").write_text(json.dumps(annotations))


if __name__ == "__main__":
    main(*path_arguments(__doc__, "out"))
