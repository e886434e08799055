"""decord as the decoder, for the files that it can be trusted with.

It returns wrong frames, without an error, for transport streams, edit lists and damaged files, and
its clock is wrong when the frame rate varies. So PyAV always supplies the times, from the packets,
and decord decodes only where those show a plain, whole file.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import av
from PIL import Image

from momentlab.errors import MomentlabError
from momentlab.formats.video import Shown, fit, open_video, turn_of

CONTAINERS = ("mov", "matroska")
CODECS = ("h264", "hevc", "vp8", "vp9")


class DistrustError(Exception):
    """The message says why the file has to go to PyAV."""


def decord_frames(path: Path, long_side: int) -> Iterator[Shown]:
    """Only the frames whose pictures are asked for are converted. Raises DistrustError at any point."""
    try:
        import decord  # After PyAV, which it breaks if it comes first, and never beside PyTorch.
    except ImportError:
        raise MomentlabError("frames.reader=decord needs momentlab's `decord` extra.") from None

    times, size = _trusted_times(path, long_side)
    try:
        reader = decord.VideoReader(str(path), width=size[0], height=size[1], fault_tol=0)
    except (decord.DECORDError, RuntimeError, UnicodeError):
        raise DistrustError("decord cannot open it") from None
    if len(reader) != len(times):
        raise DistrustError("decord miscounts its frames")
    position = 0

    def picture(number: int) -> Image.Image:
        nonlocal position
        try:
            if number > position:
                reader.skip_frames(number - position)
            position = number + 1
            return Image.fromarray(reader.next().asnumpy())
        except (decord.DECORDError, decord.DECORDLimitReachedError, StopIteration):
            raise DistrustError("decord failed on one of its frames") from None

    for number, (start, end) in enumerate(times):
        yield Shown(start, end, partial(picture, number))


def _trusted_times(path: Path, long_side: int) -> tuple[list[tuple[float, float]], tuple[int, int]]:
    with open_video(path, long_side) as video:
        stream, container = video.stream, video.container
        if container.format.name.split(",")[0] not in CONTAINERS or len(container.streams.video) > 1:
            raise DistrustError("it is not an MP4, MOV, MKV or WebM file with one video track")
        if stream.codec_context.name not in CODECS or stream.codec_context.pix_fmt != "yuv420p":
            raise DistrustError("it is not 8-bit H.264, HEVC, VP8 or VP9")
        try:
            times, first = [], None
            for packet in filter(lambda packet: packet.size, container.demux(stream)):
                if packet.pts is None or packet.is_discard or packet.is_corrupt:
                    raise DistrustError("it is trimmed by an edit list, or damaged")
                start = float(packet.pts * packet.time_base)
                times.append((start, start + float((packet.duration or 0) * packet.time_base)))
                first = first or next(iter(packet.decode()), None)
        except av.FFmpegError:
            raise DistrustError("it is damaged") from None
        times.sort()
        if first is None or times[0][0] != 0 or container.start_time:
            raise DistrustError("its clock does not start at zero")
        if times[-1][1] < video.declared_seconds - 1 or times[-1][0] == times[-1][1]:
            raise DistrustError("it may be cut short")
        if turn_of(first) is not None or (stream.sample_aspect_ratio or 1) != 1:
            raise DistrustError("it is rotated or stretched")
        return times, fit(video.size, long_side)
