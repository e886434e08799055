"""A video's sound as stereo samples at one rate, on the clock of its pictures."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from itertools import chain, groupby

import av
import numpy as np

from momentlab.video.opening import Demuxer
from momentlab.video.reader import CLOCK_SETBACK_SECONDS, Segment
from momentlab.video.recording import CLOCK_JUMP_SECONDS

SAMPLE_RATE = 48_000
ROUNDING_SECONDS = 0.02  # Timestamps are rounded. Only a larger gap or overlap moves the sound.

TimedFrame = tuple[float, av.AudioFrame]


def sound_between(
    segments: Sequence[Segment], start: float, end: float, seek_seconds: float | None
) -> Iterator[np.ndarray]:
    """Arrays of shape (2, samples) from `start` on, with silence in any gap.

    `segments` and `seek_seconds` are those with which the pictures up to `end` were read.
    """
    written = round(start * SAMPLE_RATE)
    last = round(end * SAMPLE_RATE)
    for _, group in groupby(segments, key=lambda segment: segment.content):
        with closing(_decoded(list(group), seek_seconds)) as frames:
            wanted = ((time, frame) for time, frame in frames if time + _seconds(frame) > start - 1)
            for first, samples in _resampled(wanted):
                silence = min(first, last) - written
                samples = np.pad(samples, ((0, 0), (silence, 0))) if silence > 0 else samples[:, -silence:]
                samples = samples[:, : last - written]
                if samples.size:
                    yield samples
                written += samples.shape[1]
                if written >= last:
                    return


def _decoded(segments: list[Segment], seek_seconds: float | None) -> Generator[TimedFrame]:
    """The sound of one recording. Where its clock jumps, it goes to the segment that the picture went to."""
    origin = segments[0].origin_seconds
    later = segments[1:]
    with closing(Demuxer(segments[0].content)) as demuxer:
        streams = [stream for stream in demuxer.container.streams.audio if stream.cctx]
        if not streams:
            return
        if seek_seconds is not None:
            demuxer.seek(origin + seek_seconds)
        decoder = streams[0].cctx
        expected = segments[0].start_seconds
        packets = (packet for packet in demuxer.packets() if packet.stream_index == streams[0].index)
        for frame in chain.from_iterable(demuxer.decode(decoder, packet) for packet in packets):
            stamp = origin + expected if frame.time is None else frame.time
            time = stamp - origin
            has_jumped = not -CLOCK_SETBACK_SECONDS < time - expected < CLOCK_JUMP_SECONDS
            if has_jumped and later and _is_start_of(later[0], stamp):
                origin = later.pop(0).origin_seconds
                time = stamp - origin
            if abs(time - expected) < ROUNDING_SECONDS:
                time = expected
            expected = time + _seconds(frame)
            yield time, frame


def _is_start_of(segment: Segment, stamp_seconds: float) -> bool:
    return abs(stamp_seconds - segment.origin_seconds - segment.start_seconds) < CLOCK_JUMP_SECONDS


def _resampled(frames: Iterable[TimedFrame]) -> Iterator[tuple[int, np.ndarray]]:
    """Samples, with the number of the first. A resampler takes one format and no gaps, so it is renewed."""
    resampler = None
    expected = None
    position = 0
    for time, frame in frames:
        form = (frame.format.name, frame.layout.name, frame.sample_rate)
        if resampler is None or (time, form) != expected:
            if resampler:
                yield position, _samples(resampler.resample(None))
            resampler = av.AudioResampler("fltp", "stereo", SAMPLE_RATE)
            position = round(time * SAMPLE_RATE)
        samples = _samples(resampler.resample(frame))
        yield position, samples
        position += samples.shape[1]
        expected = (time + _seconds(frame), form)
    if resampler:
        yield position, _samples(resampler.resample(None))


def _samples(frames: Iterable[av.AudioFrame]) -> np.ndarray:
    return np.hstack([np.empty((2, 0), np.float32), *(frame.to_ndarray() for frame in frames)])


def _seconds(frame: av.AudioFrame) -> float:
    return frame.samples / frame.sample_rate
