"""Parts of videos as MP4 files that any player opens. They are encoded anew, so they start on any frame."""

from collections.abc import Iterable, Iterator
from contextlib import closing, nullcontext, suppress
from dataclasses import dataclass
from fractions import Fraction
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

import av
import numpy as np
from PIL import Image, ImageOps

from momentlab.errors import MomentlabError
from momentlab.formats.video import CLOCK_JUMP_SECONDS, Shown, UnreadableError, Video, open_video
from momentlab.storage.files import replacing

TICKS = 90_000  # In a second of video.
SAMPLES = 48_000  # In a second of sound.
FULL_SIZE, SIDE_BY_SIDE_HEIGHT = 8192, 480
BT601 = 6  # FFmpeg's name for the colours that it gives to pictures made from RGB.
KEPT = {"preset": "veryfast", "crf": "18"}
PREVIEW = {"preset": "ultrafast", "crf": "23", "g": "30"}


@dataclass(frozen=True)
class Source:
    path: Path
    duration_seconds: float


def write_clip(source: Source, start: float, end: float, out: Path, preview_side: int | None = None) -> None:
    """Every frame that is on screen between the two times, and the sound between them."""
    with closing(frames_from(source, start, preview_side or FULL_SIZE)) as frames:  # type: ignore[type-var]
        pictures = ((max(frame.start_seconds - start, 0), frame.picture()) for frame in _until(frames, end))
        _write(out, pictures, end - start, _sound(source, start, end), PREVIEW if preview_side else KEPT)


def write_side_by_side(first: Source, second: Source, pairs: np.ndarray, out: Path) -> None:
    """The first as it is, and the second re-timed to keep pace. `pairs` holds matching seconds."""
    knots = np.vstack([(0, 0), pairs, (first.duration_seconds, second.duration_seconds)])

    def pictures() -> Iterator[tuple[float, Image.Image]]:
        others = frames_from(second, 0, 2 * SIDE_BY_SIDE_HEIGHT)
        other = next(others)
        for frame in frames_from(first, 0, 2 * SIDE_BY_SIDE_HEIGHT):
            while other.end_seconds <= np.interp(frame.start_seconds, *knots.T) and (
                following := next(others, None)
            ):
                other = following
            sides = [
                ImageOps.contain(one.picture(), (FULL_SIZE, SIDE_BY_SIDE_HEIGHT)) for one in (frame, other)
            ]
            yield frame.start_seconds, Image.fromarray(np.hstack([*map(np.asarray, sides)]))

    _write(out, pictures(), first.duration_seconds, iter(()), KEPT)


def frames_from(source: Source, start: float, long_side: int) -> Iterator[Shown]:
    """From the frame on screen at `start`, on the clock that the tables use."""
    try:
        for seeks in (True, False):
            with open_video(source.path, long_side) as video:
                sought = seeks and _seek(video, source, start)
                frames = video.frames()
                with suppress(UnreadableError) if sought else nullcontext():
                    first = next(frames)
                    if sought and first.start_seconds > start:
                        continue  # The index was wrong, or the key frames are far apart.
                    for frame, following in pairwise(chain([first], frames, [None])):
                        if frame and (following is None or following.start_seconds > start + 1e-6):
                            yield frame
                    return
    except UnreadableError as reason:
        raise MomentlabError(f"Cannot read {source.path}: {reason}.") from None


def plays_in_browsers(path: Path) -> bool:
    with suppress(UnreadableError), open_video(path, FULL_SIZE) as video:
        container, codec = video.container, video.stream.codec_context
        return (
            path.suffix.lower() in (".mp4", ".m4v", ".webm")
            and container.format.name.startswith(("mov", "matroska"))
            and codec.codec.canonical_name in ("h264", "vp8", "vp9", "av1")
            and codec.pix_fmt in ("yuv420p", "yuvj420p")
            and len(container.streams.video) == 1
            and abs(container.start_time or 0) < av.time_base / 20
            and all(
                sound.codec_context
                and sound.codec_context.codec.canonical_name in ("aac", "mp3", "opus", "vorbis")
                for sound in container.streams.audio
            )
        )
    return False


def _seek(video: Video, source: Source, seconds: float) -> bool:
    """Where the header's duration is not the one measured, its clock jumps or its index is broken."""
    if seconds < CLOCK_JUMP_SECONDS or abs(video.rough_seconds - source.duration_seconds) > 1:
        return False
    return video.seek(seconds - CLOCK_JUMP_SECONDS / 2)


def _until(frames: Iterable[Shown], end: float) -> Iterator[Shown]:
    for number, frame in enumerate(frames):
        if number and frame.start_seconds >= end - 1e-6:
            return
        yield frame


def _sound(source: Source, start: float, end: float) -> Iterator[np.ndarray]:
    """Stereo samples from `start`, with silence in any gap."""
    with open_video(source.path, FULL_SIZE) as video, suppress(av.FFmpegError):
        container = video.container
        if not container.streams.audio or container.streams.audio[0].codec_context is None:
            return
        origin, reached = (
            (container.start_time or 0) / av.time_base,
            None if _seek(video, source, start) else 0.0,
        )
        resampler, written, last = (
            av.AudioResampler("fltp", "stereo", SAMPLES),
            *(round(t * SAMPLES) for t in (start, end)),
        )
        for frame in (part for whole in container.decode(audio=0) for part in resampler.resample(whole)):
            time = (reached or 0) if frame.time is None else frame.time - origin
            if reached is not None and abs(time - reached) > CLOCK_JUMP_SECONDS:
                origin, time = origin + time - reached, reached
            # Timestamps are rounded. Only a real gap or overlap moves the sound.
            time = reached if reached and abs(time - reached) < 0.02 else time
            reached, first = time + frame.samples / SAMPLES, round(time * SAMPLES)
            samples = np.pad(frame.to_ndarray(), ((0, 0), (max(first - written, 0), 0)))
            if (samples := samples[:, max(written - first, 0) :][:, : last - written]).size:
                yield samples
            if (written := written + samples.shape[1]) >= last:
                return


def _write(
    out: Path,
    pictures: Iterator[tuple[float, Image.Image]],
    seconds: float,
    sound: Iterator[np.ndarray],
    options: dict[str, str],
) -> None:
    first, first_samples = next(pictures), next(sound, None)
    width, height = (side + side % 2 for side in first[1].size)
    with replacing(out) as scratch, av.open(f"file:{scratch}", "w", "mp4", {"movflags": "faststart"}) as file:
        video: Any = file.add_stream("h264", options=options | {"bf": "0"}, width=width, height=height)
        video.codec_context.time_base, video.codec_context.colorspace = Fraction(1, TICKS), BT601
        audio: Any = None if first_samples is None else file.add_stream("aac", SAMPLES, layout="stereo")
        ticks, lasting = -1, dict[int | None, int]()

        def mux(packets: Iterable[av.Packet]) -> None:
            for packet in packets:
                packet.duration = lasting.pop(packet.pts)  # Or the last frame would get a usual length.
                file.mux(packet)

        for (time, picture), (until, _) in pairwise(
            chain([(0.0, first[1])], pictures, [(seconds, first[1])])
        ):
            frame = av.VideoFrame.from_ndarray(np.asarray(picture), "rgb24")
            frame.pts = ticks = max(round(time * TICKS), ticks + 1)
            frame.time_base, lasting[ticks] = Fraction(1, TICKS), max(round(until * TICKS) - ticks, 1)
            mux(video.encode(frame))
        mux(video.encode())
        if first_samples is not None:
            written = 0
            for samples in chain([first_samples], sound):
                part = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples), "fltp", "stereo")
                part.sample_rate, part.pts, written = SAMPLES, written, written + part.samples
                file.mux(audio.encode(part))
            file.mux(audio.encode())
