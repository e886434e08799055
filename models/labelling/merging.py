"""From what is said of each event to labels that people can read: one for each stretch of one meaning."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from momentlab.metrics.sense import same_sense, sense_of
from momentlab.models.labelling.judging import VIEW
from momentlab.storage.tables import Row

GAP_SECONDS = 0.01


def merge(candidates: Iterable[Row]) -> list[Row]:
    """Those of one sense that touch become one, with the words and the confidence of the surest."""
    labels: list[Row] = []
    reaching: list[Row] = []  # The labels that a later candidate can still touch.
    for candidate in sorted(candidates, key=lambda one: (one["start_seconds"], -one["confidence"])):
        reaching = [label for label in reaching if _touch(label, candidate)]
        alike = [label for label in reaching if same_sense(label["query"], candidate["query"])]
        if alike:
            _absorb(alike[0], candidate)
        else:
            labels.append(dict(candidate))
            reaching.append(labels[-1])
    return _without_mere_names(labels)


def _touch(first: Row, second: Row) -> bool:
    start = max(first["start_seconds"], second["start_seconds"])
    return start <= min(first["end_seconds"], second["end_seconds"]) + GAP_SECONDS


def _absorb(label: Row, candidate: Row) -> None:
    span = {
        "start_seconds": label["start_seconds"],
        "end_seconds": max(label["end_seconds"], candidate["end_seconds"]),
    }
    label |= (candidate if candidate["confidence"] > label["confidence"] else {}) | span


def _without_mere_names(labels: Sequence[Row]) -> list[Row]:
    """Beside "a car is driving", "a view of the car" says nothing."""
    telling = defaultdict(list)
    for label in labels:
        for stem in sense_of(label["query"]) if not _is_name(label) else ():
            telling[stem].append(label)

    def is_told_of(label: Row) -> bool:
        middle = (label["start_seconds"] + label["end_seconds"]) / 2
        others = (other for stem in sense_of(label["query"]) for other in telling[stem])
        return any(other["start_seconds"] <= middle <= other["end_seconds"] for other in others)

    return [label for label in labels if not (_is_name(label) and is_told_of(label))]


def _is_name(label: Row) -> bool:
    return label["query"].startswith(VIEW)
