"""Decoding the sampled frames alone: each group of pictures only as far as they need, on its own core."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing
from itertools import chain, groupby
from queue import SimpleQueue

import av
from PIL import Image

from momentlab.video.coded import Coded, Group
from momentlab.video.geometry import GeometryTracker
from momentlab.video.opening import Demuxer, DistrustError
from momentlab.video.reader import CodedFrame, Video
from momentlab.video.sampling import Sample

# These can leave out, packet by packet, a frame that no other refers to.
SKIPPING_CODECS = ("h264", "hevc", "mpeg2video")

Encode = Callable[[Image.Image], bytes]


def decode_samples(
    video: Video, samples: Iterable[Sample[CodedFrame]], encode: Encode, threads: int
) -> Generator[tuple[Sample[CodedFrame], bytes]]:
    """Each sample with its encoded picture, in order. Close this before the video."""
    idle: SimpleQueue[av.VideoStream] = SimpleQueue()
    idle.put(video.recording.stream)

    def work(taken: Sequence[Sample[CodedFrame]]) -> list[tuple[Sample[CodedFrame], bytes]]:
        stream = idle.get()
        try:
            wanted = {sample.frame.coded for sample in taken}
            pictures = _pictures(video, stream, taken[0].frame.group, wanted)
            encoded = {pts: encode(picture) for pts, picture in pictures}
        finally:
            idle.put(stream)
        if len(encoded) < len(wanted):
            raise DistrustError("a packet did not give the frame that it promised")
        return [(sample, encoded[sample.frame.coded.pts]) for sample in taken]

    running: deque[Future] = deque()
    with ExitStack() as demuxers, ThreadPoolExecutor(threads) as pool:
        for number, (_, taken) in enumerate(groupby(samples, key=lambda sample: sample.frame.group)):
            if 0 < number < threads:
                # Only a decoder that FFmpeg makes for a track knows the container's colours and rotation.
                demuxer = demuxers.enter_context(closing(Demuxer(video.recording.demuxer.content)))
                idle.put(demuxer.track_like(video.recording.stream))
            running.append(pool.submit(work, list(taken)))
            if len(running) > threads:
                yield from running.popleft().result()
        while running:
            yield from running.popleft().result()


def _pictures(
    video: Video, stream: av.VideoStream, group: Group, wanted: set[Coded]
) -> Iterator[tuple[int, Image.Image]]:
    decoder = stream.cctx
    form = _form(decoder)
    geometry = GeometryTracker(stream)
    times = {frame.pts for frame in wanted}
    for frame in _frames(decoder, group, wanted):
        video.on_progress()
        if frame.pts is None or frame.pts < min(group.coded[0].pts, *times):
            continue  # It is the last group's, and lacks what it refers to.
        if frame.is_corrupt or _form(decoder) != form:
            raise DistrustError("it is damaged, or its form changes midway")
        displayed = geometry.follow(frame, decoder)
        if frame.pts in times:
            yield frame.pts, video.picture_of(frame, displayed)


def _frames(decoder: av.VideoCodecContext, group: Group, wanted: set[Coded]) -> Iterator[av.VideoFrame]:
    if not decoder.is_open:
        decoder.thread_count = 1
    last = max(map(group.coded.index, wanted))
    try:
        for frame in group.coded[: last + 1]:
            if decoder.name in SKIPPING_CODECS:
                decoder.skip_frame = "DEFAULT" if frame in wanted else "NONREF"
            yield from chain.from_iterable(map(decoder.decode, frame.packets))
        yield from decoder.decode(None)
    except av.FFmpegError:
        raise DistrustError("it is damaged") from None
    finally:
        decoder.flush_buffers()


def _form(decoder: av.VideoCodecContext) -> tuple:
    return decoder.width, decoder.height, decoder.sample_aspect_ratio or 1
