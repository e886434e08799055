"""Ten minutes of moving footage in each of four forms that cameras record, for `embedding.py`.

A camera wanders over a wall of photographs, with a sensor's grain. Encoding is slow, so a few seconds
are encoded and their packets repeated. No frame is like its neighbours, so none can be left out.
"""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np
from common import path_arguments
from PIL import Image
from skimage import data

RATE = 30
SECONDS = 600
PHOTOGRAPHS = ("astronaut", "chelsea", "coffee", "rocket", "hubble_deep_field", "immunohistochemistry")
GRAIN = 6  # Out of 255.


@dataclass(frozen=True)
class Form:
    codec: str
    pixel_format: str
    size: tuple[int, int]
    megabits: int
    key_seconds: int


FORMS = {
    "1080p": Form("libx264", "yuv420p", (1920, 1080), 15, 1),
    "1080p-2s": Form("libx264", "yuv420p", (1920, 1080), 15, 2),
    "1080p-10s": Form("libx264", "yuv420p", (1920, 1080), 15, 10),
    "4k-hevc": Form("libx265", "yuv420p10le", (3840, 2160), 25, 1),
}


def wandering(size: tuple[int, int], count: int) -> Iterator[np.ndarray]:
    width, height = size
    tiles = [
        Image.fromarray(getattr(data, name)()).resize((width * 2 // 3, height), Image.Resampling.BICUBIC)
        for name in PHOTOGRAPHS
    ]
    wall = np.vstack([np.hstack(tiles[:3]), np.hstack(tiles[3:])]).clip(0, 255 - GRAIN)
    generator = np.random.default_rng(0)
    for angle in np.linspace(0, 2 * np.pi, count, endpoint=False):
        left = round(width * (1 + 0.3 * np.cos(angle)) / 2)
        top = round(height * (1 + 0.3 * np.sin(angle)) / 2)
        grain = generator.integers(GRAIN, size=(height, width, 1), dtype=np.uint8)
        yield wall[top : top + height, left : left + width] + grain


def encode(form: Form, seconds: int, path: Path) -> None:
    settings = f"keyint={RATE * form.key_seconds}:scenecut=0:open-gop=0"
    options = {"preset": "superfast", f"{form.codec.removeprefix('lib')}-params": settings}
    with av.open(path, "w") as file:
        stream = file.add_stream(form.codec, RATE, options)
        assert isinstance(stream, av.VideoStream)
        stream.cctx.width, stream.cctx.height = form.size
        stream.cctx.pix_fmt = form.pixel_format
        stream.cctx.bit_rate = form.megabits * 10**6
        for picture in wandering(form.size, RATE * seconds):
            file.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        file.mux(stream.encode())


def repeat(source: Path, seconds: int, path: Path) -> None:
    with av.open(source) as first, av.open(path, "w") as file:
        stream = file.add_stream_from_template(first.streams.video[0])
        for start in range(0, SECONDS, seconds):
            with av.open(source) as again:
                for packet in again.demux():
                    if packet.pts is not None and packet.dts is not None:
                        packet.pts += int(start / packet.time_base)
                        packet.dts += int(start / packet.time_base)
                        packet.stream = stream
                        file.mux(packet)


def main(folder: Path) -> None:
    for name, form in FORMS.items():
        seconds = max(form.key_seconds, 4)
        (folder / name).mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory() as scratch:
            encode(form, seconds, Path(scratch, "once.mp4"))
            repeat(Path(scratch, "once.mp4"), seconds, folder / name / "footage.mp4")


if __name__ == "__main__":
    main(*path_arguments(__doc__, "folder"))
