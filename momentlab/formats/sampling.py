"""Choosing frames by presentation time."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from momentlab.formats.video import Shown


@dataclass(frozen=True)
class Sample:
    """A frame, and the stretch of video that it stands for. The stretches tile the video."""

    shown: Shown
    start_seconds: float
    end_seconds: float


def sample(frames: Iterable[Shown], per_second: float) -> Iterator[Sample]:
    """Cut the video into equal steps, and take the frame on screen in the middle of each.

    The last step ends with the video. A video shorter than half a step gives its last frame.
    """
    step, held, last = 0, None, None
    for last, until_seconds in _on_screen(frames):
        while (step + 0.5) / per_second < until_seconds - 1e-6:
            if held:
                yield held
            held = Sample(last, step / per_second, (step + 1) / per_second)
            step += 1
    if last:
        yield replace(held or Sample(last, 0.0, 0.0), end_seconds=round(last.end_seconds, 6))


def _on_screen(frames: Iterable[Shown]) -> Iterator[tuple[Shown, float]]:
    """Each frame, with the time when it leaves the screen."""
    previous = None
    for frame in frames:
        if previous:
            yield previous, frame.start_seconds
        previous = frame
    if previous:
        yield previous, previous.end_seconds
