"""Comparing videos frame by frame, with CARL's features if there are any and else with the embeddings."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import islice
from pathlib import PurePosixPath
from typing import Any

import numpy as np

from momentlab.errors import MomentlabError
from momentlab.formats.annotation import Annotation
from momentlab.models.timeline import Timeline
from momentlab.storage.layout import Layout
from momentlab.storage.results import Results
from momentlab.tasks.catalogue import Catalogue
from momentlab.tasks.inputs import read_timeline
from momentlab.tasks.moments import Moment

PRECISION_AT = (5, 10, 15)


class Takes:
    def __init__(self, results: Results, layout: Layout, plain: bool = False) -> None:
        self.catalogue = Catalogue(results, layout)
        learnt = results.parts("carl_features") if results.has("carl_features") and not plain else {}
        # After `run embed`, new videos have no CARL features yet, and two kinds cannot be compared.
        covered = learnt.keys() >= self.catalogue.embeddings.keys()
        self.kind, self._parts = ("carl", learnt) if covered else ("embeddings", self.catalogue.embeddings)

    def timeline(self, name: str) -> Timeline:
        return read_timeline(self._parts[self.catalogue.ids[self.catalogue.require(name)]])

    def similar(self, name: str, seconds: float, top: int) -> list[Moment]:
        """The frame most like this one from each other video, best first."""
        video = self.timeline(name)
        if not 0 <= seconds <= video.duration_seconds:
            raise MomentlabError(
                f"{name} runs from 0 to {video.duration_seconds:.1f} s, and has no {seconds}."
            )
        frame, own = video.vectors[video.steps_of(seconds, seconds)][0], self.catalogue.names.require(name)

        def nearest(other: str) -> Moment:
            timeline = read_timeline(self._parts[self.catalogue.ids[other]])
            step = int((likeness := timeline.vectors @ frame).argmax())
            start, end = timeline.edges[step : step + 2].tolist()
            return Moment(other, start, end, round(float(likeness[step]), 4))

        others = (other for other, id_ in self.catalogue.ids.items() if id_ != self.catalogue.ids[own])
        ranked = sorted(map(nearest, others), key=lambda moment: -moment.score)
        return list(islice((moment for moment in ranked if not self.catalogue.replaced([moment.video])), top))

    def score_phases(
        self, tested: Sequence[Annotation], fitted: Sequence[Annotation] | None, share: float
    ) -> dict[str, Any]:
        """CARL's four measures, for each folder of videos apart and then averaged."""
        from momentlab.metrics import phases

        figures, actions = defaultdict(list), self._by_action(tested)
        fitting = self._by_action(fitted) if fitted else {}
        for action, videos in actions.items():
            known, unseen = (fitting.get(action, {}), videos) if fitted else _halves(videos)
            if both := known.keys() & unseen.keys():
                raise MomentlabError(f"{min(both)} is in both files. Fit on other videos than those tested.")
            known = dict([*known.items()][: max(1, int(share * len(known)))])
            order = _phase_order([*known.values(), *unseen.values()])
            fit, test = (
                [phases.Take(*self._labelled(v, own, order)) for v, own in side.items()]
                for side in (known, unseen)
            )
            if len(test) < 2 or len({phase for take in fit for phase in take.phases}) < 2:
                raise MomentlabError(
                    f"The folder {action!r} needs two videos to test, and two phases to fit on."
                )
            figures["classification"].append(100 * phases.classification(fit, test))
            figures["progression"].append(phases.progression(fit, test))
            figures["kendalls_tau"].append(phases.kendalls_tau([take.features for take in test]))
            for top in PRECISION_AT:
                figures[f"precision@{top}"].append(100 * phases.precision_at(top, test))
        means = {name: round(float(np.nan_to_num(values).mean()), 3) for name, values in figures.items()}
        return means | {"features": self.kind, "actions": len(actions)}

    def _by_action(self, labels: Sequence[Annotation]) -> dict[str, dict[str, list[Annotation]]]:
        actions: dict[str, dict[str, list[Annotation]]] = defaultdict(lambda: defaultdict(list))
        for label, video in sorted(self.catalogue.known(labels), key=lambda pair: pair[1]):
            if not label.spans:
                raise MomentlabError(f"The phase {label.query!r} of {video} has no start and end.")
            actions[str(PurePosixPath(video).parent)][video].append(label)
        return actions

    def _labelled(
        self, name: str, labels: Sequence[Annotation], order: list[str]
    ) -> tuple[np.ndarray, np.ndarray]:
        video = self.timeline(name)
        numbers = np.full(len(video), -1)
        for label in labels:
            for span in label.spans:
                numbers[video.steps_of(*span)] = order.index(label.query.casefold())
        return video.vectors[numbers >= 0], numbers[numbers >= 0]


def _halves(videos: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    return dict([*videos.items()][1::2]), dict([*videos.items()][::2])


def _phase_order(videos: Sequence[Sequence[Annotation]]) -> list[str]:
    ranks = defaultdict(list)
    for labels in videos:
        for rank, label in enumerate(sorted(labels, key=lambda label: label.spans)):
            ranks[label.query.casefold()].append(rank)
    return sorted(ranks, key=lambda phase: (np.mean(ranks[phase]), phase))
