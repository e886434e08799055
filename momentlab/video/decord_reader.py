"""decord as the decoder, for the files that it can be trusted with.

It returns wrong frames, without an error, for transport streams, edit lists and damaged files, and
its clock is wrong when the frame rate varies. So PyAV always supplies the times, from the packets,
and decord decodes only where those show a plain, whole file.
"""

from collections.abc import Iterator
from functools import partial

import av
from PIL import Image

from momentlab.errors import MomentlabError
from momentlab.video.colour import has_plain_colours
from momentlab.video.geometry import Geometry, GeometryTracker, fit
from momentlab.video.opening import DistrustError
from momentlab.video.reader import DecodedFrame, Video
from momentlab.video.recording import Recording

CONTAINERS = ("mov", "matroska")
CODECS = ("h264", "hevc", "vp8", "vp9")


def decord_frames(video: Video, long_side: int) -> Iterator[DecodedFrame]:
    """Only the frames whose pictures are asked for are converted. Raises DistrustError at any point."""
    try:
        import decord  # After PyAV, which it breaks if it comes first, and never beside PyTorch.
    except ImportError:
        raise MomentlabError("frames.reader=decord needs momentlab's `decord` extra.") from None

    times = _trusted_times(video.recording)
    width, height = fit(video.size, long_side)
    path = video.recording.demuxer.content.path
    try:
        reader = decord.VideoReader(str(path), width=width, height=height, fault_tol=0)
    except decord.DECORDError, RuntimeError, UnicodeError:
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
        except decord.DECORDError, decord.DECORDLimitReachedError, StopIteration:
            raise DistrustError("decord failed on one of its frames") from None

    for number, (start, end) in enumerate(times):
        yield DecodedFrame(start, end, partial(picture, number))


def _trusted_times(recording: Recording) -> list[tuple[float, float]]:
    """The start and end of each frame, in order."""
    stream = recording.stream
    if recording.demuxer.name not in CONTAINERS or len(recording.container.streams.video) > 1:
        raise DistrustError("it is not an MP4, MOV, MKV or WebM file with one video track")
    if stream.cctx.name not in CODECS or stream.cctx.pix_fmt != "yuv420p":
        raise DistrustError("it is not 8-bit H.264, HEVC, VP8 or VP9")
    size = (stream.cctx.width, stream.cctx.height)
    geometry = GeometryTracker(stream)
    times: list[tuple[float, float]] = []
    for packet in recording.demuxer.packets():
        if not packet.size or packet.stream_index != stream.index:
            continue
        if packet.pts is None or packet.is_discard or packet.is_corrupt:
            raise DistrustError("it is trimmed by an edit list, or damaged")
        if packet.is_keyframe or not times:
            _check_key_frame(recording, packet, size, geometry)
        start = float(packet.pts * packet.time_base)
        times.append((start, start + float((packet.duration or 0) * packet.time_base)))
    times.sort()
    if recording.demuxer.is_damaged or not times:
        raise DistrustError("it is damaged")
    if times[0][0] != 0 or recording.first_stamp_seconds:
        raise DistrustError("its clock does not start at zero")
    last_start, last_end = times[-1]
    if last_end < recording.declared_seconds - 1 or last_start == last_end:
        raise DistrustError("it may be cut short")
    return times


def _check_key_frame(
    recording: Recording, packet: av.Packet, size: tuple[int, int], geometry: GeometryTracker
) -> None:
    """A stream changes its form at key frames, and decord would not follow."""
    decoder = recording.decoder
    frames = recording.demuxer.decode(decoder, packet) + recording.demuxer.decode(decoder, None)
    decoder.flush_buffers()
    if not frames:
        raise DistrustError("it is damaged")
    frame = frames[0]
    if (frame.width, frame.height) != size or frame.format.name != "yuv420p":
        raise DistrustError("its size or pixel format changes")
    if not has_plain_colours(frame):
        raise DistrustError("it is HDR, or has unusual colours")
    if geometry.follow(frame, decoder) != Geometry():
        raise DistrustError("it is rotated or stretched")
