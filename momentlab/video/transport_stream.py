"""Finding where MPEG transport streams were joined, as `cat` and recorders join them.

FFmpeg fixes each track's codec on opening, and PyAV drops tracks that appear later. So a stream is
read as a series of recordings, split where its tables (ISO/IEC 13818-1, 2.4.4) name other tracks.
Packets are found by pattern, since they have three sizes and a join may fall inside one.
"""

import re
import zlib
from collections.abc import Callable, Iterator
from itertools import pairwise

from momentlab.video.opening import ByteRange

PACKET_BYTES = 188
CHUNK_BYTES = 4 << 20
NEARBY_BYTES = 64 << 10  # The previous or next packet of a track or table is within this.
ASSOCIATION_TABLE = 0
MAP_TABLE = 2
VIDEO_STREAM_TYPES = frozenset({0x01, 0x02, 0x10, 0x1B, 0x21, 0x24, 0x33, 0x42, 0xD1, 0xD2, 0xD4, 0xEA})

# The header of a packet in which a table or a frame begins.
_UNIT_START = re.compile(rb"\x47(?=[\x40-\x7f].[\x10-\x1f\x30-\x3f])", re.DOTALL)
_BITS_REVERSED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))

Track = tuple[int, int]  # Its stream type and PID.


def recording_ranges(content: ByteRange, on_progress: Callable[[], None]) -> list[tuple[int, int]]:
    """The start and end of each recording, in bytes. This reads the whole file."""
    starts = [0]
    programs = None
    programs_at = 0
    tracks: dict[bytes, list[Track]] = {}
    for position, section in _sections(content, on_progress):
        if section[0] == ASSOCIATION_TABLE:
            if section[6]:  # A later part of a long table.
                continue
            if programs not in (None, section[8:-4]):
                starts.append(position)
                tracks.clear()
            programs = section[8:-4]
            programs_at = position
            continue
        program = section[3:5]
        main_tracks = _main_tracks(section)
        if tracks.get(program, main_tracks) != main_tracks:
            follows_programs = programs_at > starts[-1] and position - programs_at < 4 * PACKET_BYTES
            starts.append(programs_at if follows_programs else position)
            tracks.clear()
        tracks[program] = main_tracks
    return list(pairwise([*starts, content.size]))


def counter_after_break(content: ByteRange, position: int, pid: int) -> int | None:
    """The continuity counter of the track's packet at `position`, if it does not follow from the last."""
    start = max(position - NEARBY_BYTES, 0)
    before = _counters(content.read_at(start, position - start), pid)
    after = _counters(content.read_at(position, PACKET_BYTES), pid)
    if not after or (before and (before[-1] + 1) % 16 == after[0]):
        return None
    return after[0]


def _counters(chunk: bytes, pid: int) -> list[int]:
    return [match[0][3] & 0x0F for match in _packet_header(pid).finditer(chunk)]


def _packet_header(pid: int) -> re.Pattern[bytes]:
    """Matches the track's packets that have a payload, whatever their start and priority flags."""
    high = re.escape(bytes(pid >> 8 | flags for flags in (0x00, 0x20, 0x40, 0x60)))
    low = re.escape(bytes([pid & 0xFF]))
    return re.compile(rb"\x47[%b]%b[\x10-\x1f\x30-\x3f]" % (high, low))


def _sections(content: ByteRange, on_progress: Callable[[], None]) -> Iterator[tuple[int, bytes]]:
    """Each sound association or map table that is in force, with the position of its packet."""
    for start in range(0, content.size, CHUNK_BYTES):
        on_progress()
        chunk = content.read_at(start, CHUNK_BYTES + NEARBY_BYTES)
        for match in _UNIT_START.finditer(chunk, 0, CHUNK_BYTES + 3):
            section = _section_at(chunk, match.start())
            if len(section) >= 12 and section[5] & 1 and _has_valid_crc(section):
                yield start + match.start(), section


def _section_at(chunk: bytes, position: int) -> bytes:
    payload = _payload(chunk, position)
    section = payload[1 + payload[0] :] if payload else b""
    if len(section) < 3 or section[0] not in (ASSOCIATION_TABLE, MAP_TABLE) or section[1] & 0xFC != 0xB0:
        return b""
    size = 3 + _field(section, 1, bits=12)
    while len(section) < size:
        header = _packet_header(_field(chunk, position + 1, bits=13))
        following = header.search(chunk, position + PACKET_BYTES, position + NEARBY_BYTES)
        if not following:
            return b""
        position = following.start()
        section += _payload(chunk, position)
    return section[:size]


def _payload(chunk: bytes, position: int) -> bytes:
    packet = chunk[position : position + PACKET_BYTES]
    if len(packet) < PACKET_BYTES:
        return b""
    has_adaptation_field = packet[3] & 0x20
    return packet[5 + packet[4] :] if has_adaptation_field else packet[4:]


def _main_tracks(section: bytes) -> list[Track]:
    """The pictures and the first other track. Broadcasts add and drop the rest in mid-programme."""
    pictures: list[Track] = []
    others: list[Track] = []
    position = 12 + _field(section, 10, bits=12)
    while position + 5 <= len(section) - 4:
        stream_type = section[position]
        group = pictures if stream_type in VIDEO_STREAM_TYPES else others
        group.append((stream_type, _field(section, position + 1, bits=13)))
        position += 5 + _field(section, position + 3, bits=12)
    return pictures + others[:1]


def _field(content: bytes, position: int, bits: int) -> int:
    return int.from_bytes(content[position : position + 2], "big") & ((1 << bits) - 1)


def _has_valid_crc(section: bytes) -> bool:
    # MPEG's CRC is zlib's with the bits in the other order.
    return zlib.crc32(section.translate(_BITS_REVERSED)) == 0xFFFFFFFF
