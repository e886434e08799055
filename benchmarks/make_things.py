"""Generates videos in which only the sentence tells which thing and when, with tubes in HC-STVG's form.

Three of four photographs (a cat, a cup, a motorcycle, an astronaut) drift over a plain ground. Each
comes and goes at its own time, and the times overlap.
"""

import json
from pathlib import Path

import av
import numpy as np
from common import paths
from PIL import Image
from skimage import data

WIDTH, HEIGHT, SECONDS, RATE = 480, 360, 8, 4
SPLITS = {"train": 50, "test": 20}


def things() -> dict[str, Image.Image]:
    return {
        "a cat looks at the camera": Image.fromarray(data.chelsea()).crop((40, 0, 400, 300)),
        "a cup of coffee drifts past": Image.fromarray(data.coffee()).crop((160, 10, 430, 310)),
        "a red motorcycle is parked": Image.fromarray(data.stereo_motorcycle()[0]).crop((100, 70, 700, 460)),
        "a woman smiles in a space suit": Image.fromarray(data.astronaut()).crop((20, 10, 370, 512)),
    }


def write_video(path: Path, generator: np.random.Generator) -> list[dict]:
    frames = [Image.new("RGB", (WIDTH, HEIGHT), ground) for ground in [_colour(generator)] * (SECONDS * RATE)]
    records, chosen = [], [[*things().items()][i] for i in generator.permutation(4)[:3]]
    for (sentence, picture), quarter in zip(chosen, generator.permutation(4), strict=False):
        picture.thumbnail(generator.uniform(0.8, 0.95) * np.array([WIDTH, HEIGHT]) // 2)
        corner, room = (
            np.array(divmod(quarter, 2)) * [WIDTH // 2, HEIGHT // 2],
            np.array([WIDTH, HEIGHT]) // 2 - picture.size,
        )
        length = int(generator.integers(3, 6))
        first = RATE * int(generator.integers(SECONDS - length + 1))
        places = (
            np.linspace(*(corner + generator.uniform(0, room, (2, 2))), length * RATE).astype(int).tolist()
        )
        for frame, place in zip(frames[first:], places, strict=False):
            frame.paste(picture, tuple(place))
        record = {"caption": sentence, "width": WIDTH, "height": HEIGHT, "img_num": len(frames)}
        records.append(
            record | {"st_frame": first + 1, "bbox": [[*place, *picture.size] for place in places]}
        )
    with av.open(path, "w") as file:
        stream = file.add_stream("h264", RATE, {"preset": "veryfast"}, width=WIDTH, height=HEIGHT)
        for frame in (*map(av.VideoFrame.from_image, frames), None):
            file.mux(stream.encode(frame))
    return records


def _colour(generator: np.random.Generator) -> tuple[int, ...]:
    return tuple(generator.integers(120, 220, 3).tolist())


def main(out: Path) -> None:
    """HC-STVG has one sentence for each video, so each split has three files."""
    generator = np.random.default_rng(0)
    for split, videos in SPLITS.items():
        (out / "videos" / split).mkdir(parents=True)
        names = [f"{split}/{number}.mp4" for number in range(videos)]
        records = [write_video(out / "videos" / name, generator) for name in names]
        for number, own in enumerate(zip(*records, strict=True)):
            (out / f"{split}{number}.json").write_text(json.dumps(dict(zip(names, own, strict=True))))


if __name__ == "__main__":
    main(*paths(__doc__, "out"))
