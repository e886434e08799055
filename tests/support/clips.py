"""Real video files whose frames show their own numbers, so that a wrong frame cannot pass."""

from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.container import OutputContainer
from PIL import Image

WIDTH = 192
HEIGHT = 96
BITS = 12
OPTIONS = {
    "libx264": {"preset": "veryfast", "g": "25", "bf": "2"},
    "libx265": {"preset": "ultrafast", "x265-params": "log-level=none"},
    "libvpx-vp9": {"deadline": "realtime", "cpu-used": "8"},
    "libsvtav1": {"preset": "12"},
    "vc2": {"strict": "unofficial", "b": "5M"},
}


def numbered(number: int, colour: Any = (200, 30, 30)) -> np.ndarray:
    """The top half spells the number in black and white bars. The bottom half has a colour."""
    picture = np.empty((HEIGHT, WIDTH, 3), np.uint8)
    bars = [255 * (number >> bit & 1) for bit in range(BITS)]
    picture[: HEIGHT // 2] = np.repeat(bars, WIDTH // BITS)[:, None]
    picture[HEIGHT // 2 :] = colour
    return picture


def number_of(picture: Image.Image) -> int:
    bars = np.asarray(picture.convert("L").resize((BITS, 2), Image.Resampling.BOX))[0]
    return sum(int(level > 127) << bit for bit, level in enumerate(bars))


def write_clip(
    path: Path,
    pictures: Iterable[np.ndarray],
    codec: str = "libx264",
    rate: int = 10,
    times: Sequence[float] | None = None,
    sound_seconds: int = 0,
    prepare: Callable[[OutputContainer, Any], object] | None = None,
    samples: np.ndarray | None = None,
    encoding: dict[str, str] | None = None,
    **opening: Any,
) -> Path:
    """`times` gives each frame's time in seconds. `prepare(container, stream)` runs before the first."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(f"file:{path}", "w", **opening) as container:
        sound = container.add_stream("aac", 8000, layout="mono") if sound_seconds else None
        stream: Any = container.add_stream(codec, rate, OPTIONS.get(codec, {}) | (encoding or {}))
        for number, picture in enumerate(pictures):
            if number == 0:
                stream.cctx.height, stream.cctx.width = picture.shape[:2]
                stream.cctx.time_base = Fraction(1, 1000 if times else rate)
                if prepare:
                    prepare(container, stream)
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), "rgb24")
            frame.pts = round(times[number] * 1000) if times else number
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
        if sound:
            write_sound(container, sound, sound_seconds, samples)
    return path


def write_sound(
    container: OutputContainer, stream: av.AudioStream, seconds: int, samples: np.ndarray | None = None
) -> None:
    samples = np.zeros((1, 8000 * seconds), np.float32) if samples is None else samples
    frame = av.AudioFrame.from_ndarray(samples, "fltp", "mono")
    frame.sample_rate = 8000
    frame.pts = 0
    container.mux(stream.encode(frame))
    container.mux(stream.encode())


def write_numbered(path: Path, frames: int = 60, **options: Any) -> Path:
    return write_clip(path, map(numbered, range(frames)), **options)


def write_scenes(path: Path, seed: int, seconds: int = 12) -> Path:
    """A clip that changes colour every few seconds. Different seeds give different content."""
    colours = np.random.default_rng(seed).integers(256, size=(seconds, 3))
    return write_clip(
        path, (numbered(number, colours[number // 15]) for number in range(5 * seconds)), rate=5
    )


def tagged(**attributes: Any) -> Callable[[OutputContainer, Any], None]:
    """A `prepare` that sets attributes of the encoder, such as its pixel format."""

    def prepare(_: OutputContainer, stream: Any) -> None:
        for name, value in attributes.items():
            setattr(stream.cctx, name, value)

    return prepare
