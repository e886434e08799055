"""Cuts as a CMX 3600 edit decision list, in which every timecode is of one kind."""

import math
import re
from collections.abc import Sequence
from fractions import Fraction

import opentimelineio as otio
from opentimelineio.opentime import RationalTime, TimeRange

from momentlab.console import count, say
from momentlab.errors import MomentlabError
from momentlab.formats.timelines import TITLE, clip_of, ruler_at, timeline_of, timeline_rate
from momentlab.video.cuts import Cut, prevailing
from momentlab.video.footage import Footage

MOST_EVENTS = 999
REEL_LETTERS = 5  # And three digits. A reel's name has up to eight characters.
CHANNELS = ("V", "B", "AA/V")  # Picture alone, with one channel of sound, and with two.
PICTURE_EVENT = re.compile(r"^(?P<number>\d{3})(?P<reel>  .{8} )V    ", re.MULTILINE)


def as_edl(cuts: Sequence[Cut]) -> str:
    if len(cuts) > MOST_EVENTS:
        raise MomentlabError(
            f"An EDL holds up to {MOST_EVENTS} clips, not {len(cuts):,}. Write .otio or .xml instead."
        )
    rate = timeline_rate(cuts)
    at_rate = [cut for cut in cuts if cut.footage.rate == rate]
    drops_frames = bool(at_rate) and prevailing(at_rate, lambda footage: footage.timecode.drops_frames)
    _warn_of_other_timecode(cuts, rate, drops_frames)
    header = f"TITLE: {TITLE}\nFCM: {'DROP FRAME' if drops_frames else 'NON-DROP FRAME'}\n\n"
    return header + (_events(cuts, rate, drops_frames) if cuts else "")


def _events(cuts: Sequence[Cut], rate: Fraction, drops_frames: bool) -> str:
    # At 29.97 the adapter always drops frames. Non-drop timecode counts as that of 30 does.
    counting_rate = float(rate) if drops_frames else math.ceil(rate)
    reels = _reel_names(cuts)
    track = otio.schema.Track()
    for cut in cuts:
        clip = clip_of(cut, ruler_at(cut.footage, rate, drops_frames))
        clip.metadata["cmx_3600"] = {"reel": reels[cut.footage]}
        clip.source_range = _counted_at(clip.source_range, counting_rate)
        for marker in clip.markers:
            marker.marked_range = _counted_at(marker.marked_range, counting_rate)
        track.append(clip)
    timeline = timeline_of([track], rate)
    timeline.name = ""  # The adapter's header does not say whether frames are dropped.
    return _with_sound(otio.adapters.write_to_string(timeline, "cmx_3600", rate=counting_rate), cuts)


def _counted_at(frames: TimeRange, rate: float) -> TimeRange:
    return TimeRange(RationalTime(frames.start_time.value, rate), RationalTime(frames.duration.value, rate))


def _reel_names(cuts: Sequence[Cut]) -> dict[Footage, str]:
    """Numbered, as a camera's files all start alike."""
    names = {}
    for number, footage in enumerate(dict.fromkeys(cut.footage for cut in cuts), start=1):
        letters = re.sub("[^A-Z0-9]", "", footage.path.stem.upper())
        names[footage] = f"{letters[:REEL_LETTERS]}{number:03}"
    return names


def _with_sound(events: str, cuts: Sequence[Cut]) -> str:
    """The adapter writes every event as picture alone."""

    def with_channels(event: re.Match[str]) -> str:
        footage = cuts[int(event["number"]) - 1].footage
        channels = CHANNELS[min(footage.sound_channels, 2)]
        return f"{event['number']}{event['reel']}{channels:5}"

    return PICTURE_EVENT.sub(with_channels, events)


def _warn_of_other_timecode(cuts: Sequence[Cut], rate: Fraction, drops_frames: bool) -> None:
    videos = {cut.footage for cut in cuts}
    others = [one for one in videos if (one.rate, one.timecode.drops_frames) != (rate, drops_frames)]
    if others:
        say(
            f"warning: an EDL has one kind of timecode, here {float(rate):.5g} frames a second. "
            f"That of {count(len(others), 'video')} was converted, so an editor may misplace the cuts. "
            "Prefer .otio or .xml."
        )
