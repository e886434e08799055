"""The stretches of footage that a reel or a timeline is made of."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace

from momentlab.video.footage import Footage


@dataclass(frozen=True)
class Note:
    """One result within a cut."""

    rank: int
    start_seconds: float
    end_seconds: float
    text: str
    is_weak: bool


@dataclass(frozen=True)
class Cut:
    footage: Footage
    start_seconds: float
    end_seconds: float
    notes: tuple[Note, ...]

    @property
    def seconds(self) -> float:
        return self.end_seconds - self.start_seconds

    @property
    def rank(self) -> int:
        return min(note.rank for note in self.notes)


def without_repeats(cuts: Sequence[Cut]) -> list[Cut]:
    """Cuts that overlap become one, in the place of the one that ranks first."""
    joined: list[Cut] = []
    for cut in sorted(cuts, key=lambda cut: (cut.footage.path, cut.start_seconds)):
        last = joined[-1] if joined else None
        if last and last.footage == cut.footage and cut.start_seconds < last.end_seconds:
            end = max(last.end_seconds, cut.end_seconds)
            joined[-1] = replace(last, end_seconds=end, notes=last.notes + cut.notes)
        else:
            joined.append(cut)
    return sorted(joined, key=lambda cut: cut.rank)


def prevailing[Trait: Hashable](cuts: Sequence[Cut], trait: Callable[[Footage], Trait]) -> Trait:
    """The size, say, that is on screen for the longest."""
    seconds: dict[Trait, float] = defaultdict(float)
    for cut in cuts:
        seconds[trait(cut.footage)] += cut.seconds
    return max(seconds, key=seconds.__getitem__)
