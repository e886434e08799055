"""Cuts as a timeline of OpenTimelineIO's, which refers to the original files.

Its own format holds all of it. `edl` and `fcp_xml` adapt it to what theirs can hold.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction

import opentimelineio as otio
from opentimelineio.opentime import RationalTime, TimeRange

from momentlab.video.cuts import Cut, Note, prevailing
from momentlab.video.footage import Footage
from momentlab.video.timecode import standard_rate

TITLE = "momentlab results"
EMPTY_RATE = Fraction(25)
# These would start a new line of an EDL, or cannot be written in XML.
UNWRITABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True)
class Ruler:
    """Measures a video in whole frames of some rate, from its first frame."""

    footage: Footage
    rate: Fraction
    origin: RationalTime  # What the first frame is called.

    def range_of(self, part: Cut | Note) -> TimeRange:
        """To the nearest frames that the video has, and at least one."""
        first = min(self._frame(part.start_seconds), self._length - 1)
        stop = min(self._frame(part.end_seconds), self._length)
        start = self.origin.rescaled_to(float(self.rate)) + self._time(first)
        return TimeRange(start, self._time(max(stop - first, 1)))

    @property
    def whole(self) -> TimeRange:
        return TimeRange(self.origin, self._time(self._length))

    @property
    def _length(self) -> int:
        return max(self._frame(self.footage.duration_seconds), 1)

    def _frame(self, seconds: float) -> int:
        return max(round((seconds - self.footage.first_frame_seconds) * self.rate), 0)

    def _time(self, frames: int) -> RationalTime:
        return RationalTime(frames, float(self.rate))


def as_otio(cuts: Sequence[Cut]) -> str:
    def clip_at_own_rate(cut: Cut) -> otio.schema.Clip:
        return clip_of(cut, own_ruler(cut.footage))

    tracks = [otio.schema.Track("Picture", list(map(clip_at_own_rate, cuts)))]
    if any(cut.footage.sound_channels for cut in cuts):
        tracks.append(sound_track(cuts, clip_at_own_rate))
    return otio.adapters.write_to_string(timeline_of(tracks, timeline_rate(cuts)), "otio_json")


def timeline_rate(cuts: Sequence[Cut]) -> Fraction:
    return prevailing(cuts, lambda footage: standard_rate(footage.rate)) if cuts else EMPTY_RATE


def ruler_at(footage: Footage, rate: Fraction, drops_frames: bool) -> Ruler:
    """One that starts at the video's timecode."""
    origin = RationalTime(footage.timecode.frame(rate, drops_frames), float(rate))
    return Ruler(footage, rate, origin)


def own_ruler(footage: Footage) -> Ruler:
    return ruler_at(footage, footage.rate, footage.timecode.drops_frames)


def clip_of(cut: Cut, ruler: Ruler) -> otio.schema.Clip:
    path = cut.footage.path
    url = (path.parent.resolve() / path.name).as_uri()  # A link keeps its name, by which editors relink.
    clip = otio.schema.Clip(
        name=_on_one_line(path.name),
        media_reference=otio.schema.ExternalReference(url, available_range=ruler.whole),
        source_range=ruler.range_of(cut),
        metadata={"momentlab": {"rank": cut.rank}},
    )
    clip.media_reference.name = clip.name
    for note in cut.notes:
        colour = otio.schema.MarkerColor.YELLOW if note.is_weak else otio.schema.MarkerColor.GREEN
        clip.markers.append(otio.schema.Marker(_on_one_line(note.text), ruler.range_of(note), colour))
    return clip


def sound_track(
    cuts: Sequence[Cut], make_clip: Callable[[Cut], otio.schema.Clip], channel: int = 1
) -> otio.schema.Track:
    """It has a gap where a video lacks that channel."""
    track = otio.schema.Track(f"Sound {channel}", kind=otio.schema.TrackKind.Audio)
    for cut in cuts:
        clip = make_clip(cut)
        clip.markers.clear()  # The picture has them.
        has_channel = channel <= cut.footage.sound_channels
        track.append(clip if has_channel else otio.schema.Gap(duration=clip.duration()))
    return track


def timeline_of(tracks: list[otio.schema.Track], rate: Fraction) -> otio.schema.Timeline:
    return otio.schema.Timeline(TITLE, tracks, global_start_time=RationalTime(0, float(rate)))


def _on_one_line(text: str) -> str:
    return UNWRITABLE.sub(" ", text)
