"""Real video files whose frames show their own numbers, so that a wrong frame cannot pass."""

from fractions import Fraction

import av
import numpy as np

WIDTH, HEIGHT, BITS = 192, 96, 12
OPTIONS = {
    "libx264": {"preset": "veryfast", "g": "25", "bf": "2"},
    "libx265": {"preset": "ultrafast", "x265-params": "log-level=none"},
    "libvpx-vp9": {"deadline": "realtime", "cpu-used": "8"},
    "libsvtav1": {"preset": "12"},
}


def numbered(number, colour=(200, 30, 30)):
    """The top half spells the number in black and white bars. The bottom half has a colour."""
    picture = np.empty((HEIGHT, WIDTH, 3), np.uint8)
    picture[: HEIGHT // 2] = np.repeat([255 * (number >> bit & 1) for bit in range(BITS)], WIDTH // BITS)[
        :, None
    ]
    picture[HEIGHT // 2 :] = colour
    return picture


def number_of(picture):
    bars = np.asarray(picture.convert("L").resize((BITS, 2), 4))[0]
    return sum(int(level > 127) << bit for bit, level in enumerate(bars))


def write_clip(
    path,
    pictures,
    codec="libx264",
    rate=10,
    times=None,
    sound_seconds=0,
    prepare=None,
    samples=None,
    **opening,
):
    """`times` gives each frame's time in seconds. `prepare(container, stream)` runs before the first."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(f"file:{path}", "w", **opening) as container:
        sound = container.add_stream("aac", 8000, layout="mono") if sound_seconds else None
        stream = container.add_stream(codec, rate, OPTIONS.get(codec, {}))
        for number, picture in enumerate(pictures):
            if number == 0:
                stream.height, stream.width = picture.shape[:2]
                stream.codec_context.time_base = Fraction(1, 1000 if times else rate)
                if prepare:
                    prepare(container, stream)
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), "rgb24")
            frame.pts = round(times[number] * 1000) if times else number
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
        if sound:
            write_sound(container, sound, sound_seconds, samples)
    return path


def write_sound(container, stream, seconds, samples=None):
    samples = np.zeros((1, 8000 * seconds), np.float32) if samples is None else samples
    frame = av.AudioFrame.from_ndarray(samples, "fltp", "mono")
    frame.sample_rate, frame.pts = 8000, 0
    container.mux(stream.encode(frame))
    container.mux(stream.encode())


def write_numbered(path, frames=60, **options):
    return write_clip(path, map(numbered, range(frames)), **options)


def write_scenes(path, seed, seconds=12):
    """A clip that changes colour every few seconds. Different seeds give different content."""
    colours = np.random.default_rng(seed).integers(256, size=(seconds, 3))
    return write_clip(
        path, (numbered(number, colours[number // 15]) for number in range(5 * seconds)), rate=5
    )
