"""The subtitles inside a video file, on the clock of its pictures."""

from collections.abc import Callable
from contextlib import closing

import av
from av.stream import Discard, Disposition

from momentlab.video.opening import Demuxer
from momentlab.video.reader import Segment

# Those of DVDs, Blu-rays and broadcasts are pictures.
TEXT_CODECS = frozenset("ass mov_text srt ssa subrip text webvtt".split())

Cue = tuple[float, float, str]


def read_subtitle_tracks(
    segment: Segment, on_progress: Callable[[], None]
) -> list[tuple[str | None, list[Cue]]]:
    """The language that each states, and its cues."""
    with closing(Demuxer(segment.content)) as demuxer:
        streams = {
            stream.index: stream for stream in demuxer.container.streams.subtitles if _is_whole(stream)
        }
        if not streams:
            return []
        for stream in demuxer.container.streams:
            stream.discard = Discard.default if stream.index in streams else Discard.all
        cues: dict[int, list[Cue]] = {index: [] for index in streams}
        for packet in demuxer.packets():
            on_progress()
            if packet.stream_index in streams and packet.size and packet.pts is not None:
                start = float(packet.pts * packet.time_base) - segment.origin_seconds
                end = start + float((packet.duration or 0) * packet.time_base)
                parts = demuxer.decode(streams[packet.stream_index].cctx, packet)
                text = "\n".join(part.dialogue.decode(errors="replace") for part in parts)
                cues[packet.stream_index].append((start, end, text))
        return [(stream.language, cues[index]) for index, stream in streams.items()]


def _is_whole(stream: av.stream.Stream) -> bool:
    """Whether it is text, and not only that of the foreign lines."""
    is_text = stream.cctx is not None and stream.cctx.name in TEXT_CODECS
    return is_text and not stream.disposition & Disposition.forced
