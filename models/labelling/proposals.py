"""Event proposals: spans of a short stretch of video in which something may happen."""

from itertools import combinations, pairwise
from typing import NamedTuple

import numpy as np

from momentlab.metrics.spans import iou
from momentlab.models.timeline import Timeline
from momentlab.models.vectors import running_total, softmax

PSVL_BINS = 128
PSVL_SMALLEST_CLUSTER = 11
SHORTLIST = 300  # How many of the likeliest spans compete to be composite events.
STRADDLE_COST = 4


class Event(NamedTuple):
    start_seconds: float
    end_seconds: float
    kind: str


def psvl_events(window: Timeline, clusters: int, seed: int) -> list[Event]:
    """PSVL's proposal: cluster the columns of the similarity matrix, then join the clusters in pairs."""
    from sklearn.cluster import KMeans

    edges = np.linspace(window.edges[0], window.edges[-1], PSVL_BINS + 1)
    middles = (edges[:-1] + edges[1:]) / 2
    frames = window.vectors[np.searchsorted(window.edges, middles) - 1]
    columns = np.c_[frames @ frames.T, np.sqrt(np.arange(PSVL_BINS))]
    kmeans = KMeans(clusters, n_init=3, random_state=seed).fit(columns)

    # Each small cluster is merged into the nearest large one.
    large = np.flatnonzero(np.bincount(kmeans.labels_) >= PSVL_SMALLEST_CLUSTER)
    centres = kmeans.cluster_centers_
    distances = np.linalg.norm(centres[:, None] - centres[large], axis=2)
    labels = large[distances.argmin(axis=1)][kmeans.labels_]

    members = [np.flatnonzero(labels == cluster) for cluster in large]
    atomic = sorted((edges[bins[0]], edges[bins[-1] + 1]) for bins in members)
    composite = {(first[0], max(first[1], second[1])) for first, second in combinations(atomic, 2)}
    return _events(atomic, "atomic") + _events(sorted(composite.difference(atomic)), "composite")


def random_events(window: Timeline, atomic: int, seed: int) -> list[Event]:
    """For ablations: as many spans as the other methods give, each between two uniform draws."""
    generator = np.random.default_rng(seed)
    spans = generator.uniform(window.edges[0], window.edges[-1], (_budget(atomic), 2))
    return _events(sorted(np.sort(spans).tolist()), "atomic")


def change_events(window: Timeline, atomic: int) -> list[Event]:
    """Atomic events are the stretches that look alike. Composite ones cover where the picture changes.

    An action is usually the change itself, so it straddles the boundaries that clustering finds.
    """
    steps = len(window)
    totals = running_total(window.vectors - window.vectors.mean(axis=0))
    products = totals @ totals.T
    # The squared length of the sum of the centred vectors between any two edges.
    strength = (np.diag(products)[:, None] + np.diag(products) - 2 * products).clip(min=0)
    shot_count = window.cuts.sum() + 1
    part_count = min(max(atomic, shot_count), _budget(atomic), steps)
    parts = list(pairwise(_change_points(strength, part_count)))

    first, stop = np.triu_indices(steps + 1, 1)
    logits = _event_logits(window, first, stop, strength, atomic)
    composite = _cover(np.c_[first, stop], logits, parts, _budget(atomic) - len(parts))
    return _events(window.edges[np.array(parts)], "atomic") + _events(window.edges[composite], "composite")


def _event_logits(
    window: Timeline, first: np.ndarray, stop: np.ndarray, strength: np.ndarray, atomic: int
) -> np.ndarray:
    """How likely each span of steps is to be an event. Nothing here was fitted to labels."""
    steps = len(window)
    length = stop - first
    change = running_total(window.change)
    activity = (change[stop] - change[first]) / np.sqrt(length)
    variance = max(float(window.vectors.var(axis=0).sum()), 1e-4)
    contrast = np.sqrt(strength[first, stop] * steps / (length * (steps - length + 1) * variance))
    # Lengths are log-normal about the mean atomic event's.
    length_prior = -(np.log(length * atomic / steps) ** 2) / 2 - np.log(length)
    # An edit is no action. Spans should end at cuts rather than straddle them.
    cuts = running_total(window.cuts)
    cuts_at_ends = window.cuts[first].astype(float) + window.cuts[stop]
    cuts_inside = cuts[stop] - cuts[first + 1]
    return activity + contrast + length_prior + (cuts_at_ends - STRADDLE_COST * cuts_inside)


def _change_points(strength: np.ndarray, parts: int) -> list[int]:
    """The edges of the `parts` stretches that leave the least squared error about their means."""
    length = np.arange(len(strength)) - np.arange(len(strength))[:, None]
    explained = np.where(length > 0, strength / length.clip(min=1), -np.inf)
    best = explained[0]
    choices = []
    for _ in range(parts - 1):
        options = best[:, None] + explained
        choices.append(options.argmax(axis=0))
        best = options.max(axis=0)
    points = [len(strength) - 1]
    for choice in reversed(choices):
        points.append(int(choice[points[-1]]))
    return [0, *reversed(points)]


def _cover(spans: np.ndarray, logits: np.ndarray, taken: list[tuple[int, int]], more: int) -> np.ndarray:
    """Add the spans that most raise the expected IoU of the best one with a span drawn by `logits`."""
    top = np.argsort(-logits, kind="stable")[:SHORTLIST]
    spans = spans[top]
    probabilities = softmax(logits[top])
    overlaps = iou(spans, spans)
    covered = iou(taken, spans).max(axis=0)
    chosen = []
    for _ in range(more):
        gains = (overlaps - covered).clip(min=0) @ probabilities
        if not gains.any():
            break
        best = gains.argmax()
        chosen.append(best)
        covered = np.maximum(covered, overlaps[best])
    return np.unique(spans[chosen], axis=0).reshape(-1, 2)


def _budget(atomic: int) -> int:
    """As many events as PSVL can give: the atomic ones and each pair of them."""
    return atomic * (atomic + 1) // 2


def _events(spans: list | np.ndarray, kind: str) -> list[Event]:
    return [Event(round(float(start), 6), round(float(end), 6), kind) for start, end in spans]
