"""How well moments are placed, with and without direction, by the model and by `search --video`.

It also tells how often the wording of an action gets a better span than that of its opposite.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
from common import show

from momentlab import Workspace
from momentlab.formats.annotation import Annotation
from momentlab.formats.annotation_files import read_annotations
from momentlab.metrics.grounding import estimate
from momentlab.metrics.spans import iou
from momentlab.models.query import Query
from momentlab.search.finder import Finder

OPPOSITES = {"Opening": "Closing", "Taking a": "Putting a", "person opens": "person closes"}
OPPOSITES |= {opposite: wording for wording, opposite in OPPOSITES.items()}


def opposite_of(sentence: str) -> str | None:
    found = (sentence.replace(one, other) for one, other in OPPOSITES.items() if one in sentence)
    return next(found, None)


def main(folder: Path, files: list[Path]) -> None:
    workspace = Workspace(folder)
    finder = Finder(workspace.results(), workspace.layout)
    cases = finder.catalogue.known([annotation for file in files for annotation in read_annotations(file)])
    queries = finder.read_sentences([annotation.query for annotation, _ in cases])

    def by_model(annotation: Annotation, video: str, query: Query) -> float:
        return iou(next(finder.locate(video, query)).span, annotation.spans).max()

    def by_search(annotation: Annotation, video: str) -> float:
        [best] = workspace.search(annotation.query, video, top=1, closest=True)
        return iou((best.start_seconds, best.end_seconds), annotation.spans).max()

    asked = [(*case, query) for case, query in zip(cases, queries, strict=True)]
    overlaps = {
        "model": np.array([by_model(*one) for one in asked]),
        "no direction": np.array([by_model(*case, replace(query, direction=None)) for *case, query in asked]),
        "search": np.array([by_search(*case) for case in cases]),
    }
    videos = [video for _, video in cases]
    differences = estimate({name: values - overlaps["model"] for name, values in overlaps.items()}, videos)
    rows = [[name, 100 * values.mean(), differences[name]] for name, values in overlaps.items()]
    show(["spans of", "mIoU", "less the model's, paired"], rows)

    leads = [
        (overlap - by_model(annotation, video, finder.read(opposite)), video)
        for (annotation, video), overlap in zip(cases, overlaps["model"], strict=True)
        if (opposite := opposite_of(annotation.query))
    ]
    is_right = (np.sign([lead for lead, _ in leads]) + 1) / 2
    share = estimate({"right": is_right}, [video for _, video in leads])["right"]
    print(f"Own wording better than the opposite, ties as half, of {len(leads)}: {share}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workspace", type=Path)
    parser.add_argument("annotations", type=Path, nargs="+")
    arguments = parser.parse_args()
    main(arguments.workspace, arguments.annotations)
