"""How the default model grows with people's labels, over five random draws of each number of them.

The workspace must have been run with the default model and no train.annotations.
"""

import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
from common import path_arguments, show

from momentlab import Workspace
from momentlab.metrics.grounding import estimate, paired_difference, per_query
from momentlab.models.guided.growing import grow
from momentlab.models.guided.model import SpanModel
from momentlab.models.query import Example
from momentlab.models.training.checkpoints import Checkpoint
from momentlab.models.training.run import TrainingRun
from momentlab.params import Params, Train
from momentlab.search.finder import Finder

COUNTS = (25, 100, 300, 1000)
DRAWS = 5


def examples_in(path: Path, finder: Finder) -> list[Example]:
    annotations = finder.catalogue.read(finder.layout, [str(path.resolve())], Counter())
    return [Example(finder.timeline(one.video), tuple(one.spans), one.query) for one in annotations]


def main(folder: Path, train: Path, test: Path) -> None:
    workspace = Workspace(folder)
    finder = Finder(workspace.results(), workspace.layout)
    weights = Checkpoint.load(finder.results.file("model")).weights
    pool = examples_in(train, finder)
    cases = examples_in(test, finder)
    queries = finder.read_sentences([case.query for case in cases], will_recur=True)
    videos = [case.video.name for case in cases]

    def scores(model: SpanModel) -> dict[str, np.ndarray]:
        found = (model.locate(case.video, query, 0) for case, query in zip(cases, queries, strict=True))
        return per_query([[next(spans).span] for spans in found], [case.spans for case in cases])

    def grown(count: int, seed: int) -> SpanModel:
        drawn = [pool[number] for number in np.random.default_rng(seed).permutation(len(pool))[:count]]
        with tempfile.TemporaryDirectory() as progress:
            run = TrainingRun([drawn], Params(train=Train(seed=seed)), Path(progress), finder.encoder)
            committee = grow(run, SpanModel(weights), drawn)
        return SpanModel(weights | (committee.arrays() if committee else {}))

    alone = scores(SpanModel(weights))
    rows = [[0, *(estimate(alone, videos)[metric].value for metric in ("r1@0.5", "miou"))]]
    for count in (*COUNTS, len(pool)):
        draws = [scores(grown(count, seed)) for seed in range(DRAWS)]
        mean = {metric: np.mean([draw[metric] for draw in draws], axis=0) for metric in alone}
        figures = estimate(mean, videos)
        worst = min(draws, key=lambda draw: draw["miou"].mean())
        gains = [paired_difference(ours, alone, videos)["miou"] for ours in (mean, worst)]
        rows.append([count, figures["r1@0.5"].value, figures["miou"].value, *gains])
    show(["people's labels", "R1@0.5", "mIoU", "gain in mIoU, paired", "the worst draw's"], rows)


if __name__ == "__main__":
    main(*path_arguments(__doc__, "workspace", "train", "test"))
