"""Choosing frames by presentation time."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from momentlab.video.opening import UnreadableError
from momentlab.video.reader import CodedFrame, Frame, Video

LEAST_SAMPLES = 4  # One frame of a short clip could not show which way anything moves.
SHORTEST_SECONDS = 0.1
HEADER_TOLERANCE = 1.25  # A header's duration that is out by a larger factor is wrong.
# Where key frames are further apart, taking one saves little, and most are the first frames of shots.
MOST_STEPS_BETWEEN_KEYS = 2.2
ROUNDING = 1e-6

# How good a frame is for a step. Less is better.
KEY_FRAME = 0
IN_STEP_WITH_KEYS = 1
MIDDLE = 2


class WrongHeaderError(UnreadableError):
    """The header's duration gave the wrong rate of sampling."""

    def __init__(self, per_second: float) -> None:
        super().__init__("the header's duration is wrong")
        self.per_second = per_second  # The right one.


@dataclass(frozen=True)
class Sample[AnyFrame: Frame]:
    """A frame, and the stretch of video that it stands for. The stretches tile the video."""

    frame: AnyFrame
    start_seconds: float
    end_seconds: float


class Offer(NamedTuple):
    kind: int
    offset: float  # From the middle of the step, in steps.

    @property
    def rank(self) -> tuple[int, float]:
        return self.kind, abs(self.offset) if self.kind == KEY_FRAME else 0


END = Offer(MIDDLE, 0)


@dataclass(frozen=True)
class Choice[AnyFrame: Frame]:
    frame: AnyFrame
    offer: Offer


def sampling_rate(per_second: float, duration_seconds: float) -> float:
    """The rate asked for, or more for a very short video. A duration of 0 is unknown."""
    if not duration_seconds:
        return per_second
    return max(per_second, LEAST_SAMPLES / max(duration_seconds, SHORTEST_SECONDS))


def sample[AnyFrame: Frame](frames: Iterable[AnyFrame], per_second: float) -> Iterator[Sample[AnyFrame]]:
    """Cut the video into equal steps, and take a frame of each.

    That is the one on screen in its middle, unless key frames make another far cheaper to decode. The
    stretches then shift with the frames, or every moment would be placed early or late. The last one
    ends with the video. A video shorter than half a step gives its last frame.
    """
    edge = 0.0
    for step, (choice, following) in enumerate(pairwise(_choices(frames, per_second))):
        start = edge
        if following.offer is END:
            edge = round(following.frame.end_seconds, 6)
        else:
            shift = (round(choice.offer.offset, 1) + round(following.offer.offset, 1)) / 2
            edge = round(step + 1 + shift, 2) / per_second
        yield Sample(choice.frame, start, edge)


def checked_against_header[AnyFrame: Frame](
    frames: Iterable[AnyFrame], video: Video, header_seconds: float, per_second: float
) -> Iterator[AnyFrame]:
    """Raise WrongHeaderError as soon as it is known that the true duration calls for another rate."""
    header_rate = sampling_rate(per_second, header_seconds)
    seconds = 0.0
    for frame in frames:
        seconds = frame.end_seconds
        is_past_header = header_rate > per_second and not _agree(min(seconds, header_seconds), seconds)
        if is_past_header and sampling_rate(per_second, seconds) == per_second:
            raise WrongHeaderError(per_second)
        if not is_past_header:
            yield frame
    if header_seconds and _agree(header_seconds, seconds):
        return
    sound_is_longer = header_seconds > seconds and _agree(header_seconds, video.all_tracks_seconds)
    if not sound_is_longer and sampling_rate(per_second, seconds) != header_rate:
        raise WrongHeaderError(sampling_rate(per_second, seconds))


def _agree(*durations: float) -> bool:
    return max(durations) <= HEADER_TOLERANCE * max(min(durations), SHORTEST_SECONDS)


def _choices[AnyFrame: Frame](frames: Iterable[AnyFrame], per_second: float) -> Iterator[Choice[AnyFrame]]:
    """The best frame of each step that the video reaches the middle of. Then its last, as the END."""
    step = 0
    best = frame = None
    for frame, until_seconds in _on_screen(frames):
        stop = (until_seconds - ROUNDING) * per_second
        while True:
            offer = _offer(frame, step, stop - step, per_second)
            if offer and (best is None or offer.rank < best.offer.rank):
                best = Choice(frame, offer)
            if best is None or stop <= step + 1:
                break
            yield best
            best = None
            step += 1
    if frame is None:
        return
    if best and stop > step + 0.5:
        yield best
    elif not step:
        yield Choice(frame, Offer(MIDDLE, 0))
    yield Choice(frame, END)


def _offer(frame: Frame, step: int, stop: float, per_second: float) -> Offer | None:
    """`stop` is how far into the step the frame leaves the screen."""
    if isinstance(frame, CodedFrame) and frame.key_interval_seconds * per_second <= MOST_STEPS_BETWEEN_KEYS:
        start = (frame.start_seconds + ROUNDING) * per_second - step
        offset = min(max(0.5, frame.start_seconds * per_second - step), stop) - 0.5
        if frame.coded.is_key and 0 <= start < 1:
            return Offer(KEY_FRAME, offset)
        key_phase = (start - frame.since_key_seconds * per_second) % 1
        if key_phase < stop <= 0.5:
            return Offer(IN_STEP_WITH_KEYS, offset)
    return Offer(MIDDLE, 0) if stop > 0.5 else None


def _on_screen[AnyFrame: Frame](frames: Iterable[AnyFrame]) -> Iterator[tuple[AnyFrame, float]]:
    """Each frame, with the time when it leaves the screen."""
    previous = None
    for frame in frames:
        if previous:
            yield previous, frame.start_seconds
        previous = frame
    if previous:
        yield previous, previous.end_seconds
