"""Cutting a curve of log odds into the stretches in which the thing goes on."""

import numpy as np

from momentlab.search.relevance import RULED_OUT

# A stretch lasts until the curve falls most of the way to the video's floor, within these limits.
FALL_SHARE = 0.6
LEAST_FALL = 1.5
MOST_FALL = 5.0
FLOOR_PERCENTILE = 10
BRIDGED = 1.5  # In log odds times seconds. A dip that is no larger is a doubtful frame, not an end.

_FREE = -1
_SHOULDER = -2


def stretches(odds: np.ndarray, edges: np.ndarray, least_peak: float) -> list[slice]:
    """Those that reach `least_peak`, in order of time. Lowering it adds stretches, and changes none."""
    allowed = odds > RULED_OUT
    peaks = np.flatnonzero(allowed & (odds >= min(least_peak, 0)))
    if not len(peaks):
        return []
    floor = np.percentile(odds[allowed], FLOOR_PERCENTILE)
    # No dip is so short that it bridges a step that is ruled out.
    seconds = np.where(allowed, np.diff(edges), np.inf)
    owners = np.full(len(odds), _FREE)
    found: list[slice] = []
    for peak in peaks[np.argsort(-odds[peaks], kind="stable")].tolist():
        if owners[peak] != _FREE:
            continue
        level = _level(odds[peak], floor)
        first, before = _reach(peak, -1, level, odds, seconds, owners)
        last, after = _reach(peak, 1, level, odds, seconds, owners)
        neighbour = max(before, after, key=lambda owner: (owner != _FREE, owner))
        if neighbour == _FREE:
            owner = len(found)
            found.append(slice(first, last + 1))
        elif neighbour >= 0 and odds[peak] >= 0:
            owner = neighbour
            found[owner] = slice(min(first, found[owner].start), max(last + 1, found[owner].stop))
        else:
            owner = _SHOULDER
        owners[first : last + 1] = owner
    return sorted(
        (steps for steps in found if odds[steps].max() >= least_peak), key=lambda steps: steps.start
    )


def _level(peak: float, floor: float) -> float:
    """While a step is probably right, it ends nothing, unless it is far below the peak."""
    fall = max(FALL_SHARE * (peak - floor), LEAST_FALL, peak)
    return peak - min(fall, MOST_FALL)


def _reach(
    peak: int, way: int, level: float, odds: np.ndarray, seconds: np.ndarray, owners: np.ndarray
) -> tuple[int, int]:
    """The last step that belongs with the peak on one side, and whose stretch it runs into there."""
    last = peak
    dip = 0.0
    for step in range(peak + way, len(odds) if way > 0 else -1, way):
        if owners[step] != _FREE:
            return step - way, owners[step]
        if odds[step] >= level and np.isfinite(seconds[step]):
            last = step
            dip = 0
        elif (dip := dip + max(level - odds[step], 1e-3) * seconds[step]) > BRIDGED:
            break
    return last, _FREE
