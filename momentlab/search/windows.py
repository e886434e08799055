"""Cutting a long video into windows to weigh and to place moments in, each around a promising row.

The cuts follow a question's own curve, so they fall where the thing is not happening.
"""

from bisect import bisect, insort
from functools import cached_property

import numpy as np

from momentlab.models.vectors import quantile
from momentlab.search.index import STEPS_IN_ROW

WHOLE_STEPS = 128  # A video of no more is one window.
# These are in rows.
LEAST_MARGIN = 8
SHORT_STRETCH = 24
MOST_REACH = 256  # From a peak to either end of the stretch that it stands for.


def floor_of(curve: np.ndarray) -> float:
    return quantile(curve, 0.05)


class Windows:
    """Those of one video, which never overlap."""

    def __init__(self, curve: np.ndarray) -> None:
        """`curve` has an estimate for each row."""
        self._curve = curve
        self._taken: list[tuple[int, int]] = [(0, 0), (len(curve), len(curve))]

    def around(self, row: int, until: int | None = None) -> slice | None:
        """The steps of a new window that holds the rows from `row` to `until`. None if `row` has one."""
        place = bisect(self._taken, (row, np.inf))
        lowest = self._taken[place - 1][1]
        highest = self._taken[place][0]
        if row < lowest:
            return None
        first, stop = lowest, highest
        if len(self._curve) * STEPS_IN_ROW > WHOLE_STEPS:
            last = min(until or row, highest - 1)
            halfway = (self._curve[row] + self._floor) / 2
            first = row - _stretch(self._curve[lowest:row][::-1], halfway)
            stop = last + 1 + _stretch(self._curve[last + 1 : highest], halfway)
            # The model knows a moment by how it differs from the rest, and cuts a long one short with less.
            least = LEAST_MARGIN if stop - first <= SHORT_STRETCH else min(2 * (stop - first), MOST_REACH)
            first -= _margin(self._curve[lowest:first][::-1], least)
            stop += _margin(self._curve[stop:highest], least)
        insort(self._taken, (first, stop))
        return slice(first * STEPS_IN_ROW, stop * STEPS_IN_ROW)

    @cached_property
    def _floor(self) -> float:
        return floor_of(self._curve)


def _stretch(outwards: np.ndarray, halfway: float) -> int:
    """How many of these rows go by before the curve falls halfway to its floor."""
    return int(np.argmax(np.append(outwards[:MOST_REACH] < halfway, True)))


def _margin(outwards: np.ndarray, least: int) -> int:
    """How many of these rows to take, so as to end at a low point."""
    if len(outwards) <= least + 2 * LEAST_MARGIN:  # What is left would be a sliver.
        return len(outwards)
    return least + int(outwards[least : least + LEAST_MARGIN].argmin())
