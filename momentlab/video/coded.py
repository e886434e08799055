"""A recording's frames as its packets tell of them, before any is decoded.

Whatever is out of the ordinary raises DistrustError, and such a file is decoded from end to end.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain
from operator import attrgetter

import av

from momentlab.video.opening import DistrustError
from momentlab.video.recording import Recording

# Their packets say when each frame is shown. AVI's do only if no frames are reordered.
CONTAINERS = frozenset({"flv", "matroska", "mov", "mpegts", "mxf"})
CODECS = frozenset({"h264", "hevc", "libdav1d", "mpeg2video", "vp9"})
PROGRESSIVE_ORDERS = (0, 1)  # FFmpeg's field orders: unknown, and progressive.
MOST_GROUP_BYTES = 128 << 20
MOST_GROUP_FRAMES = 20_000
NEARBY_GROUPS = 2  # On each side.
# Where the length of a NAL unit's own length is stated, in the header of MP4 and Matroska.
LENGTH_SIZE_AT = {"h264": 4, "hevc": 21}


@dataclass(eq=False)
class Coded:
    """One frame: a packet, or one for each of its two fields."""

    packets: list[av.Packet]
    pts: int
    duration: int

    @property
    def is_key(self) -> bool:
        return self.packets[0].is_keyframe


@dataclass(eq=False)
class Group:
    """The frames shown from one key frame to the next, and all that it takes to decode them."""

    coded: list[Coded]  # In decoding order, from the key frame.
    shown: list[Coded] = field(default_factory=list)
    key_interval: int = 0  # The longest nearby, in the track's time base.

    @property
    def length(self) -> int:
        return self.shown[-1].pts + self.shown[-1].duration - self.shown[0].pts if self.shown else 0


def groups_of(recording: Recording) -> Iterator[Group]:
    waiting: deque[Group] = deque()
    lengths: deque[int] = deque(maxlen=2 * NEARBY_GROUPS + 1)
    for group in chain(_groups(recording), [None] * NEARBY_GROUPS):
        if group:
            group.shown.sort(key=attrgetter("pts"))
            lengths.append(group.length)
            waiting.append(group)
        if waiting and (group is None or len(waiting) > NEARBY_GROUPS):
            waiting[0].key_interval = max(lengths)
            yield waiting.popleft()


def _groups(recording: Recording) -> Iterator[Group]:
    """Some frames follow the next key frame in the file, yet are shown before it. They belong here."""
    group = None
    for run in _runs(recording):
        key = run[0]
        shown = [frame for frame in run if not frame.packets[0].is_discard]  # An edit list hides the rest.
        if group:
            if leading := [frame for frame in shown if frame.pts < key.pts]:
                group.coded += run[: run.index(leading[-1]) + 1]
                group.shown += leading
                shown = [frame for frame in shown if frame.pts >= key.pts]
            yield group
        group = Group(list(run), shown)
    if group:
        yield group


def _runs(recording: Recording) -> Iterator[list[Coded]]:
    """Each key frame, with the frames that follow it in the file."""
    run: list[Coded] = []
    size = 0
    for frame in _frames(recording):
        if frame.is_key and run:
            yield run
            run = []
            size = 0
        if not (run or frame.is_key):
            raise DistrustError("it does not start with a key frame")
        if run and _goes_back(run[-1].packets[-1], frame.packets[0]):
            raise DistrustError("its clock goes back between two key frames")
        run.append(frame)
        size += frame.packets[0].size
        if size > MOST_GROUP_BYTES or len(run) > MOST_GROUP_FRAMES:
            raise DistrustError("its key frames are too far apart")
    if run:
        yield run


def _frames(recording: Recording) -> Iterator[Coded]:
    _check_form(recording)
    length_size = _length_size(recording.decoder)
    usual_duration = round(recording.usual_frame_seconds / recording.time_base)
    may_have_fields = recording.decoder.field_order not in PROGRESSIVE_ORDERS
    frame = None
    for packet in recording.packets():
        if packet.has_sidedata("new_extradata") or recording.changes_parameters(packet):
            raise DistrustError("its form changes midway")
        if length_size and not packet.is_corrupt and not _is_whole(packet, length_size):
            raise DistrustError("it is damaged")
        if frame and may_have_fields and len(frame.packets) == 1 and frame.duration < 0.6 * usual_duration:
            frame.packets.append(packet)
            frame.duration *= 2
            continue
        if packet.pts is None:
            raise DistrustError("a frame has no time")
        if frame:
            yield frame
        frame = Coded([packet], packet.pts, packet.duration or usual_duration)
    if frame:
        yield frame


def _check_form(recording: Recording) -> None:
    codec = recording.decoder.codec
    container = recording.demuxer.name
    is_all_keys = codec.intra_only and container in (*CONTAINERS, "avi")
    if not (is_all_keys or (container in CONTAINERS and codec.name in CODECS)):
        raise DistrustError("its packets may not say when each frame is shown")


def _goes_back(previous: av.Packet, packet: av.Packet) -> bool:
    return previous.dts is not None and packet.dts is not None and packet.dts < previous.dts


def _length_size(decoder: av.VideoCodecContext) -> int:
    """0 where the units of a packet do not start with their lengths."""
    header = decoder.extradata or b""
    place = LENGTH_SIZE_AT.get(decoder.name, len(header))
    return (header[place] & 3) + 1 if place < len(header) and header[0] == 1 else 0


def _is_whole(packet: av.Packet, length_size: int) -> bool:
    """Whether its units' lengths add up. This finds most damage to frames that are never decoded."""
    content = memoryview(packet)
    place = 0
    while length := int.from_bytes(content[place : place + length_size]):
        place += length_size + length
    return 0 < place <= len(content)
