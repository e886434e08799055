"""A video's sound as samples at one rate, on the clock of its pictures."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from itertools import chain, groupby
from typing import NamedTuple

import av
import numpy as np
from av.stream import Discard

from momentlab.video.opening import Demuxer
from momentlab.video.reader import CLOCK_SETBACK_SECONDS, Segment
from momentlab.video.recording import CLOCK_JUMP_SECONDS

SAMPLE_RATE = 48_000
ROUNDING_SECONDS = 0.02  # Timestamps are rounded. Only a larger gap or overlap moves the sound.

TimedFrame = tuple[float, av.AudioFrame]


class Form(NamedTuple):
    rate: int
    layout: str
    track: int  # Among those of sound.


FOR_PLAYING = Form(SAMPLE_RATE, "stereo", 0)


def sound_tracks(segments: Sequence[Segment]) -> int:
    """The most that any of the recordings has."""
    counts = []
    for content in dict.fromkeys(segment.content for segment in segments):
        with closing(Demuxer(content)) as demuxer:
            counts.append(len(_streams(demuxer)))
    return max(counts)


def sound_between(
    segments: Sequence[Segment],
    start: float,
    end: float,
    seek_seconds: float | None,
    form: Form = FOR_PLAYING,
) -> Iterator[np.ndarray]:
    """Arrays of shape (channels, samples) from `start` on, with silence in any gap.

    `segments` and `seek_seconds` are those with which the pictures up to `end` were read.
    """
    written = round(start * form.rate)
    last = round(end * form.rate)
    for _, group in groupby(segments, key=lambda segment: segment.content):
        with closing(_decoded(list(group), seek_seconds, form.track)) as frames:
            wanted = ((time, frame) for time, frame in frames if time + _seconds(frame) > start - 1)
            for first, samples in _resampled(wanted, form):
                while (silence := min(first - written, last - written, form.rate)) > 0:
                    yield np.zeros((len(samples), silence), np.float32)
                    written += silence
                samples = samples[:, max(written - first, 0) :][:, : last - written]
                if samples.size:
                    yield samples
                written += samples.shape[1]
                if written >= last:
                    return


def _decoded(segments: list[Segment], seek_seconds: float | None, track: int) -> Generator[TimedFrame]:
    """The sound of one recording. Where its clock jumps, it goes to the segment that the picture went to."""
    origin = segments[0].origin_seconds
    later = segments[1:]
    with closing(Demuxer(segments[0].content)) as demuxer:
        if track >= len(streams := _streams(demuxer)):
            return
        if seek_seconds is not None:
            demuxer.seek(origin + seek_seconds)
        for other in demuxer.container.streams.video:
            other.discard = Discard.all  # Most formats then leave the pictures unread.
        decoder = streams[track].cctx
        expected = segments[0].start_seconds
        packets = (packet for packet in demuxer.packets() if packet.stream_index == streams[track].index)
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


def _streams(demuxer: Demuxer) -> list[av.AudioStream]:
    return [stream for stream in demuxer.container.streams.audio if stream.cctx]


def _is_start_of(segment: Segment, stamp_seconds: float) -> bool:
    return abs(stamp_seconds - segment.origin_seconds - segment.start_seconds) < CLOCK_JUMP_SECONDS


def _resampled(frames: Iterable[TimedFrame], form: Form) -> Iterator[tuple[int, np.ndarray]]:
    """Samples, with the number of the first. A resampler takes one format and no gaps, so it is renewed."""
    resampler = None
    expected = None
    position = 0
    for time, frame in frames:
        given = (frame.format.name, frame.layout.name, frame.sample_rate)
        if resampler is None or (time, given) != expected:
            if resampler:
                yield position, _samples(resampler, None)
            resampler = av.AudioResampler("fltp", form.layout, form.rate)
            position = round(time * form.rate)
        samples = _samples(resampler, frame)
        yield position, samples
        position += samples.shape[1]
        expected = (time + _seconds(frame), given)
    if resampler:
        yield position, _samples(resampler, None)


def _samples(resampler: av.AudioResampler, frame: av.AudioFrame | None) -> np.ndarray:
    none = np.empty((resampler.layout.nb_channels, 0), np.float32)
    return np.hstack([none, *(part.to_ndarray() for part in resampler.resample(frame))])


def _seconds(frame: av.AudioFrame) -> float:
    return frame.samples / frame.sample_rate
