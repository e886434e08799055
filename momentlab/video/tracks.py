"""Choosing the track to read. Motion photos and some recorders put a large still beside the video."""

from contextlib import closing
from dataclasses import dataclass
from itertools import islice

import av
import numpy as np
from av.stream import Disposition

from momentlab import limits
from momentlab.video.colour import to_rgb
from momentlab.video.containers import STILL_BRANDS, STILL_DEMUXERS
from momentlab.video.opening import Demuxer, UnreadableError

STILL_REASON = "the file is a still picture, not a video"

PROBE_SECONDS = 10
PROBE_FRAMES = 300  # Of each track.
PROBE_PACKETS = 5000  # Of all tracks, sound included.
FEW_FRAMES = 8
THUMBNAIL_SIDE = 64
LEAST_CHANGE = 16  # Of 255. A lossy codec varies a repeated picture by less.


@dataclass
class _Motion:
    """What the start of one track shows."""

    frames: int = 0
    has_changed: bool = False
    first_thumbnail: np.ndarray | None = None

    @property
    def is_video(self) -> bool:
        return self.has_changed and self.frames > FEW_FRAMES

    @property
    def rank(self) -> tuple[bool, ...]:
        return self.is_video, self.has_changed, self.frames > FEW_FRAMES, self.frames > 1, self.frames > 0

    def add(self, frames: list[av.VideoFrame]) -> None:
        self.frames += len(frames)
        for frame in frames:
            if self.has_changed:
                return
            thumbnail = np.asarray(to_rgb(frame, THUMBNAIL_SIDE, THUMBNAIL_SIDE), np.int16)
            if self.first_thumbnail is None:
                self.first_thumbnail = thumbnail
            self.has_changed = bool(np.abs(thumbnail - self.first_thumbnail).max() > LEAST_CHANGE)


def picture_stream(demuxer: Demuxer) -> av.VideoStream:
    """A track that moves, and among those the default one, and then the largest."""
    container = demuxer.container
    if _is_still(demuxer):
        raise UnreadableError(STILL_REASON)
    streams = [one for one in container.streams.video if not one.disposition & Disposition.attached_pic]
    if not streams:
        raise UnreadableError(
            "the file has sound but no picture" if container.streams.audio else "no video track"
        )
    streams = [stream for stream in streams if stream.cctx is not None]
    if not streams:
        raise UnreadableError("the video's codec is not supported")
    if len(streams) == 1:
        return streams[0]
    streams.sort(key=_preference, reverse=True)
    motions = _probe(demuxer, streams)
    return max(streams, key=lambda stream: motions[stream.index].rank)


def _is_still(demuxer: Demuxer) -> bool:
    container = demuxer.container
    if container.metadata.get("major_brand") in STILL_BRANDS:
        return all(stream.frames <= 1 for stream in container.streams.video)
    return demuxer.name in STILL_DEMUXERS


def _preference(stream: av.VideoStream) -> tuple[bool, int]:
    return bool(stream.disposition & Disposition.default), stream.cctx.width * stream.cctx.height


def _probe(demuxer: Demuxer, streams: list[av.VideoStream]) -> dict[int, _Motion]:
    """Decode the start of each track, or only until the first, which is preferred, proves to move."""
    motions = {stream.index: _Motion() for stream in streams}
    preferred = motions[streams[0].index]
    wanted = {
        stream.index for stream in streams if stream.cctx.width * stream.cctx.height <= limits.PICTURE_PIXELS
    }
    last_seconds = (demuxer.container.start_time or 0) / av.time_base + PROBE_SECONDS
    with closing(Demuxer(demuxer.content)) as probe:
        decoders = {stream.index: stream.cctx for stream in probe.container.streams.video}
        for packet in islice(probe.packets(), PROBE_PACKETS):
            index = packet.stream_index
            if index not in wanted or not packet.size:
                continue
            motion = motions[index]
            motion.add(probe.decode(decoders[index], packet))
            is_late = (packet.dts or 0) * packet.time_base > last_seconds
            if motion.is_video or motion.frames >= PROBE_FRAMES or is_late:
                wanted.remove(index)
            if preferred.is_video or not wanted:
                break
        for index, motion in motions.items():
            motion.add(probe.decode(decoders[index], None))
    return motions
