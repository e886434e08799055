"""Search across a library, rejection and direction, in workspaces of Charades and JHMDB."""

import csv
from collections import defaultdict
from pathlib import Path

import numpy as np
from common import paths, show

from momentlab import Workspace
from momentlab.formats.annotation_files import read_annotations
from momentlab.metrics.grounding import estimate
from momentlab.metrics.spans import iou
from momentlab.params_file import load_params
from momentlab.search.finder import Finder
from momentlab.search.ranking import search
from momentlab.storage.results import Snapshot

OPPOSITES = {
    "Opening": "Closing",
    "Taking": "Putting",
    "Someone is standing up": "Someone is going from standing to sitting",
}


def finder_of(workspace: Path) -> Finder:
    layout = Workspace(workspace).layout
    return Finder(Snapshot.current(layout), layout)


def jhmdb(finder: Finder, sentences: Path) -> None:
    with sentences.open() as file:
        said = {row["video"]: row["sentence"] for row in csv.DictReader(file)}
    queries = finder.read_sentences(list(said.values()))
    pooled = np.stack([finder.timeline(video).vectors.mean(axis=0) for video in said])
    pooled /= np.linalg.norm(pooled, axis=1, keepdims=True)
    ours, plain = [], []
    for video, query in zip(said, queries, strict=True):
        other_actions = [other for other in said if Path(other).parent != Path(video).parent]
        found, absent = (
            search(finder, query, list(said), 5, True),
            search(finder, query, other_actions, 1, True),
        )
        ours.append(
            ([said[moment.video] == said[video] for moment in found], found[0].score, absent[0].score)
        )
        cosines = dict(zip(said, pooled @ query.vector, strict=True))
        ranked = sorted(said, key=lambda other: -cosines[other])[:5]
        plain.append(
            (
                [said[other] == said[video] for other in ranked],
                cosines[ranked[0]],
                max(map(cosines.get, other_actions)),
            )
        )
    rows = []
    for name, outcomes in (("search", ours), ("mean-pooled cosine", plain)):
        hits, present, absent = map(np.array, zip(*outcomes, strict=True))
        alarms = absent >= np.percentile(present, 10)
        rows.append([name, *(100 * share.mean() for share in (hits[:, 0], hits.any(axis=1), alarms))])
    show(["JHMDB", "top 1 %", "top 5 %", "false alarms % at 10% misses"], rows)
    least = finder.relevance.least_score(queries[0])
    _, present, absent = zip(*ours, strict=True)
    misses, alarms = np.mean(np.less(present, least)), np.mean(np.greater(absent, least))
    print(f"At the default threshold: {misses:.1%} misses, {alarms:.1%} false alarms")

    sit, stand = finder.read_sentences(["a person sitting down", "a person standing up"])
    right = defaultdict(list)
    for video in said:
        if (action := Path(video).parent.name) in ("sit", "stand"):
            scores = [next(finder.moments(video, query)).score for query in (sit, stand)]
            right[action].append((scores[0] > scores[1]) == (action == "sit"))
    print("sit or stand:", {action: f"{sum(marks)} of {len(marks)}" for action, marks in right.items()})


def charades(finder: Finder, files: list[Path]) -> None:
    known = finder.catalogue.known([annotation for path in files for annotation in read_annotations(path)])
    queries = finder.read_sentences([annotation.query for annotation, _ in known])
    videos_of = defaultdict(set)
    for annotation, video in known:
        videos_of[annotation.query].add(video)
    hits, refused = [], []
    for (annotation, _), query in zip(known, queries, strict=True):
        found = search(finder, query, list(finder.catalogue.ids), 5, True)
        hits.append([moment.video in videos_of[annotation.query] for moment in found])
        refused.append(found[0].score < finder.relevance.least_score(query))
    shares = (np.array(hits)[:, 0], np.any(hits, axis=1), np.array(refused))
    show(
        ["Charades", "top 1 %", "top 5 %", "no result %"],
        [["search", *(100 * share.mean() for share in shares)]],
    )

    # Right if an action's own wording fits its true span better than the opposite wording does.
    marks, videos = [], []
    swaps = OPPOSITES | {back: there for there, back in OPPOSITES.items()}
    for (annotation, video), query in zip(known, queries, strict=True):
        start = next((start for start in swaps if annotation.query.startswith(start)), None)
        if start and not annotation.query.startswith(("Putting on", "Taking/", "Taking off")):
            text = (
                swaps[start] if start.startswith("Someone") else annotation.query.replace(start, swaps[start])
            )
            own, opposite = (
                next(finder.locate(video, asked)).span for asked in (query, *finder.read_sentences([text]))
            )
            marks.append(
                (np.sign(iou(own, annotation.spans).max() - iou(opposite, annotation.spans).max()) + 1) / 2
            )
            videos.append(video)
    print(
        f"Opposite actions, ties as half, {len(marks)} queries:", estimate({"right": np.array(marks)}, videos)
    )


def main(charades_workspace: Path, jhmdb_workspace: Path, jhmdb_sentences: Path) -> None:
    layout = Workspace(charades_workspace).layout
    charades(
        finder_of(charades_workspace), [*map(layout.resolve, load_params(layout.params).evaluate.annotations)]
    )
    jhmdb(finder_of(jhmdb_workspace), jhmdb_sentences)


if __name__ == "__main__":
    main(*paths(__doc__, "charades_workspace", "jhmdb_workspace", "jhmdb_sentences"))
