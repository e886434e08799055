"""Cuts as Final Cut Pro 7 XML, which Premiere Pro and DaVinci Resolve import.

Both read a clip's in and out points at the sequence's rate, whatever rate the clip states. So each clip is
measured at that rate, and only its file at its own.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial
from typing import Any

import opentimelineio as otio
from opentimelineio.opentime import RationalTime

from momentlab.formats.timelines import clip_of, own_ruler, ruler_at, sound_track, timeline_of, timeline_rate
from momentlab.video.cuts import Cut, prevailing
from momentlab.video.footage import Footage
from momentlab.video.timecode import STANDARD_RATES

MOST_CHANNELS = 2  # Each has a track of its own.
EMPTY_SIZE = (1920, 1080)


def as_fcp_xml(cuts: Sequence[Cut]) -> str:
    rate = timeline_rate(cuts)
    tracks = [otio.schema.Track("Picture", [_clip(cut, rate) for cut in cuts])]
    channels = max((cut.footage.sound_channels for cut in cuts), default=0)
    for channel in range(1, min(channels, MOST_CHANNELS) + 1):
        tracks.append(sound_track(cuts, partial(_sound_clip, rate=rate, channel=channel), channel))
    size = prevailing(cuts, lambda footage: footage.size) if cuts else EMPTY_SIZE
    timeline = timeline_of(tracks, rate)
    timeline.metadata["fcp_xml"] = {"media": {"video": {"format": _picture_format(size, rate)}}}
    return otio.adapters.write_to_string(timeline, "fcp_xml")


def _clip(cut: Cut, rate: Fraction) -> otio.schema.Clip:
    footage = cut.footage
    has_standard_rate = footage.rate in STANDARD_RATES  # The adapter can describe no other.
    file_ruler = own_ruler(footage) if has_standard_rate else ruler_at(footage, rate, drops_frames=False)
    ruler = replace(file_ruler, rate=rate)
    clip = clip_of(cut, ruler)
    clip.media_reference.available_range = file_ruler.whole
    clip.media_reference.metadata["fcp_xml"] = _file_description(footage, file_ruler.rate)
    # Markers count from the file's first frame, and the adapter does not take the timecode off them.
    from_first_frame = replace(ruler, origin=RationalTime())
    for marker, note in zip(clip.markers, cut.notes, strict=True):
        marker.marked_range = from_first_frame.range_of(note)
    return clip


def _sound_clip(cut: Cut, rate: Fraction, channel: int) -> otio.schema.Clip:
    clip = _clip(cut, rate)
    clip.metadata["fcp_xml"] = {"sourcetrack": {"mediatype": "audio", "trackindex": channel}}
    return clip


def _file_description(footage: Footage, rate: Fraction) -> dict[str, Any]:
    """Left to itself, the adapter says that every file has sound."""
    media: dict[str, Any] = {"video": _picture_format(footage.size, rate)}
    if footage.sound_channels:
        media["audio"] = {"channelcount": footage.sound_channels}
    return {"media": media, "timecode": {"displayformat": "DF" if footage.timecode.drops_frames else "NDF"}}


def _picture_format(size: tuple[int, int], rate: Fraction) -> dict[str, Any]:
    width, height = size
    timebase = {"timebase": math.ceil(rate), "ntsc": "FALSE" if rate.denominator == 1 else "TRUE"}
    return {"samplecharacteristics": {"width": width, "height": height, "rate": timebase}}
