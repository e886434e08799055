"""`score-phases`: how well the frame features tell the phases of an action, by CARL's four measures."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath
from typing import Any

import numpy as np

from momentlab.errors import MomentlabError
from momentlab.formats.annotation import Annotation
from momentlab.metrics import phases
from momentlab.models.timeline import Timeline
from momentlab.search.comparison import Comparison

PRECISION_AT = (5, 10, 15)

Labels = dict[str, list[Annotation]]  # By video.


def score_phases(
    comparison: Comparison, tested: Sequence[Annotation], fitted: Sequence[Annotation] | None, share: float
) -> dict[str, Any]:
    """Each folder of videos is one action. It is scored apart, and the figures are averaged."""
    actions = _by_action(comparison, tested)
    fitting = _by_action(comparison, fitted) if fitted else {}
    figures = defaultdict(list)
    for action, videos in actions.items():
        known, unseen = (fitting.get(action, {}), videos) if fitted else _halves(videos)
        if both := known.keys() & unseen.keys():
            raise MomentlabError(f"{min(both)} is in both files. Fit on other videos than those tested.")
        known = dict(list(known.items())[: max(1, int(share * len(known)))])
        order = _phase_order([*known.values(), *unseen.values()])
        fit = [_labelled(comparison.timeline(video), labels, order) for video, labels in known.items()]
        test = [_labelled(comparison.timeline(video), labels, order) for video, labels in unseen.items()]
        if len(test) < 2 or len({phase for video in fit for phase in video.phases}) < 2:
            raise MomentlabError(f"The folder {action!r} needs two videos to test, and two phases to fit on.")
        figures["classification"].append(100 * phases.classification(fit, test))
        figures["progression"].append(phases.progression(fit, test))
        figures["kendalls_tau"].append(phases.kendalls_tau([video.features for video in test]))
        for top in PRECISION_AT:
            figures[f"precision@{top}"].append(100 * phases.precision_at(top, test))
    means = {name: round(float(np.nan_to_num(values).mean()), 3) for name, values in figures.items()}
    return means | {"features": comparison.kind, "actions": len(actions)}


def _by_action(comparison: Comparison, labels: Sequence[Annotation]) -> dict[str, Labels]:
    actions: dict[str, Labels] = defaultdict(lambda: defaultdict(list))
    for label, video in sorted(comparison.catalogue.known(labels), key=lambda pair: pair[1]):
        if not label.spans:
            raise MomentlabError(f"The phase {label.query!r} of {video} has no start and end.")
        actions[str(PurePosixPath(video).parent)][video].append(label)
    return actions


def _halves(videos: Labels) -> tuple[Labels, Labels]:
    items = list(videos.items())
    return dict(items[1::2]), dict(items[::2])


def _phase_order(videos: Iterable[Sequence[Annotation]]) -> list[str]:
    ranks = defaultdict(list)
    for labels in videos:
        for rank, label in enumerate(sorted(labels, key=lambda label: label.spans)):
            ranks[label.query.casefold()].append(rank)
    return sorted(ranks, key=lambda phase: (np.mean(ranks[phase]), phase))


def _labelled(video: Timeline, labels: Sequence[Annotation], order: list[str]) -> phases.LabelledVideo:
    numbers = np.full(len(video), -1)
    for label in labels:
        for span in label.spans:
            numbers[video.steps_of(*span)] = order.index(label.query.casefold())
    return phases.LabelledVideo(video.vectors[numbers >= 0], numbers[numbers >= 0])
