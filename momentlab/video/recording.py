"""Decoding the picture track of one recording: a whole file, or one part of a joined transport stream."""

from collections import deque
from collections.abc import Iterator
from fractions import Fraction
from functools import cached_property
from itertools import chain

import av

from momentlab.video.geometry import as_fraction, check_size
from momentlab.video.opening import Demuxer
from momentlab.video.tracks import picture_stream
from momentlab.video.transport_stream import counter_after_break

# Broadcast streams restart their clock where two recordings were joined. FFmpeg draws the line here too.
CLOCK_JUMP_SECONDS = 10
# For other formats FFmpeg may guess the duration from the bit rate, or the clock may jump.
STATE_THEIR_DURATION = frozenset("asf dv flv gxf ivf matroska mov mxf nut rm wtv yuv4mpegpipe".split())
# FFmpeg flags one of the last packets before a break in a transport stream's continuity counter.
FLAG_LEAD_PACKETS = 3

# Types of NAL unit.
H264_IDR = 5
H264_SPS = 7
H264_PPS = 8


class Recording:
    def __init__(self, demuxer: Demuxer) -> None:
        self.demuxer = demuxer
        self.container = demuxer.container
        self.stream = picture_stream(demuxer)
        self.decoder = self.stream.cctx
        self._parameters: bytes | None = None
        self.last_stamp_seconds = 0.0  # The end of the latest packet read, of any track.
        check_size(self.stream.cctx.width, self.stream.cctx.height)

    @property
    def first_stamp_seconds(self) -> float | None:
        start_time = self.container.start_time
        return None if start_time is None else start_time / av.time_base

    @property
    def header_seconds(self) -> float:
        """FFmpeg's idea of the duration, which may be far out, or 0 if it has none."""
        return (self.container.duration or 0) / av.time_base

    @property
    def declared_seconds(self) -> float:
        """The duration that the file itself states, or 0."""
        if self.demuxer.name == "avi":  # FFmpeg shrinks this one's duration to fit a short file.
            return float(self.stream.frames * (self.stream.time_base or 0))
        return self.header_seconds if self.demuxer.name in STATE_THEIR_DURATION else 0.0

    @property
    def clock_may_jump(self) -> bool:
        return av.format.Flags.ts_discont in av.format.Flags(self.container.format.flags)

    @cached_property
    def time_base(self) -> Fraction:
        return as_fraction(self.stream.time_base) or Fraction(1, av.time_base)

    @cached_property
    def usual_frame_seconds(self) -> float:
        return 1 / float(self.stream.guessed_rate or self.stream.average_rate or 25)

    def frames(self, threads: int) -> Iterator[tuple[av.VideoFrame, float | None]]:
        """Each frame, with its time in seconds on the file's own clock if it has one."""
        # AVI stores no presentation times. FFmpeg's guesses are out of order when frames are reordered.
        decoding_stamps: deque[float | None] = deque()
        for packet in chain(self.packets(), [None]):  # The last drains the decoder.
            if packet and self.demuxer.name == "avi":
                decoding_stamps.append(None if packet.dts is None else float(packet.dts * packet.time_base))
            for frame in self._decode(packet, threads):
                self.demuxer.is_damaged |= frame.is_corrupt
                frame.time_base = self.stream.time_base
                if self.demuxer.name == "dirac":  # Its stamps are frame numbers, in the wrong unit.
                    frame.pts = None
                yield frame, decoding_stamps.popleft() if decoding_stamps else frame.time

    def seconds_on_screen(self, duration: int | None) -> float:
        return float(duration * self.time_base) if duration else self.usual_frame_seconds

    def changes_parameters(self, packet: av.Packet | None) -> bool:
        """Whether a new H.264 sequence starts here. Give it every packet."""
        earlier = self._parameters
        self._parameters = self._sequence_parameters(packet) or earlier
        return earlier not in (None, self._parameters)

    def _decode(self, packet: av.Packet | None, threads: int) -> Iterator[av.VideoFrame]:
        # FFmpeg's H.264 decoder would keep the old colour tags and range where the new sequence has none.
        if self.changes_parameters(packet):
            yield from self.demuxer.decode(self.decoder, None)
            self.decoder = av.CodecContext.create("h264", "r")
        if not self.decoder.is_open:
            self.decoder.thread_type = "AUTO"
            self.decoder.thread_count = threads
        yield from self.demuxer.decode(self.decoder, packet)

    def _sequence_parameters(self, packet: av.Packet | None) -> bytes | None:
        """The H.264 sequence parameter set in a packet from which a new decoder could start."""
        if self.demuxer.name not in ("h264", "mpegts") or self.decoder.name != "h264":
            return None
        if packet is None or not packet.is_keyframe:
            return None
        units = {unit[0] & 0x1F: unit for unit in bytes(packet).split(b"\0\0\1") if unit}
        return units[H264_SPS].rstrip(b"\0") if units.keys() >= {H264_IDR, H264_SPS, H264_PPS} else None

    def packets(self) -> Iterator[av.Packet]:
        """Those of the picture track."""
        previous = None
        since_flag = None  # Packets since one was flagged corrupt, while a join may yet explain it.
        for packet in self.demuxer.packets():
            # Other tracks count too: a file whose sound outlasts its picture is not cut short.
            stamp = packet.dts if packet.pts is None else packet.pts
            if stamp is not None:
                end = float((stamp + (packet.duration or 0)) * packet.time_base)
                self.last_stamp_seconds = max(self.last_stamp_seconds, end)
            if not packet.size or packet.stream_index != self.stream.index:
                continue
            if since_flag is not None and previous is not None:
                since_flag = None if self._is_join(previous, packet) else since_flag + 1
            if since_flag == FLAG_LEAD_PACKETS:
                self.demuxer.is_damaged = True
                since_flag = None
            if packet.is_corrupt and since_flag is None:
                since_flag = 0
            previous = packet
            yield packet
        self.demuxer.is_damaged |= since_flag is not None

    def _is_join(self, previous: av.Packet, packet: av.Packet) -> bool:
        """Whether a transport stream's counter breaks here because another recording begins."""
        if self.demuxer.name != "mpegts" or not packet.is_keyframe or packet.pos is None:
            return False
        counter = counter_after_break(self.demuxer.content, packet.pos, self.stream.id)
        if counter is None or packet.dts is None or previous.dts is None:
            return False
        step = packet.dts - previous.dts
        frames_are_missing = 1.5 * (previous.duration or 0) < step <= CLOCK_JUMP_SECONDS / packet.time_base
        return counter == 0 or not frames_are_missing  # Muxers count from 0.
