"""Choosing frames by presentation time."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from momentlab.video.opening import UnreadableError
from momentlab.video.reader import DecodedFrame, Video

LEAST_SAMPLES = 4  # One frame of a short clip could not show which way anything moves.
SHORTEST_SECONDS = 0.1
HEADER_TOLERANCE = 1.25  # A header's duration that is out by a larger factor is wrong.


class WrongHeaderError(UnreadableError):
    """The header's duration gave the wrong rate of sampling."""

    def __init__(self, per_second: float) -> None:
        super().__init__("the header's duration is wrong")
        self.per_second = per_second  # The right one.


@dataclass(frozen=True)
class Sample:
    """A frame, and the stretch of video that it stands for. The stretches tile the video."""

    frame: DecodedFrame
    start_seconds: float
    end_seconds: float


def sampling_rate(per_second: float, duration_seconds: float) -> float:
    """The rate asked for, or more for a very short video. A duration of 0 is unknown."""
    if not duration_seconds:
        return per_second
    return max(per_second, LEAST_SAMPLES / max(duration_seconds, SHORTEST_SECONDS))


def sample(frames: Iterable[DecodedFrame], per_second: float) -> Iterator[Sample]:
    """Cut the video into equal steps, and take the frame on screen in the middle of each.

    The last step ends with the video. A video shorter than half a step gives its last frame.
    """
    step = 0
    pending = None
    frame = None
    for frame, until_seconds in _on_screen(frames):
        while (step + 0.5) / per_second < until_seconds - 1e-6:
            if pending:
                yield pending
            pending = Sample(frame, step / per_second, (step + 1) / per_second)
            step += 1
    if frame:
        yield replace(pending or Sample(frame, 0.0, 0.0), end_seconds=round(frame.end_seconds, 6))


def checked_against_header(
    frames: Iterable[DecodedFrame], video: Video, header_seconds: float, per_second: float
) -> Iterator[DecodedFrame]:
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


def _on_screen(frames: Iterable[DecodedFrame]) -> Iterator[tuple[DecodedFrame, float]]:
    """Each frame, with the time when it leaves the screen."""
    previous = None
    for frame in frames:
        if previous:
            yield previous, frame.start_seconds
        previous = frame
    if previous:
        yield previous, previous.end_seconds
