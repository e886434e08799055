"""Search across a library, rejection and direction, in workspaces of Charades and JHMDB."""

import csv
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
from common import path_arguments, show

from momentlab import Workspace
from momentlab.formats.annotation import Annotation
from momentlab.formats.annotation_files import read_annotations
from momentlab.metrics.grounding import estimate
from momentlab.metrics.spans import iou
from momentlab.models.query import Query
from momentlab.params_file import load_params
from momentlab.search.finder import Finder
from momentlab.search.ranking import Ranker
from momentlab.storage.results import Snapshot

TOP = 5
OPPOSITES = {
    "Opening": "Closing",
    "Taking": "Putting",
    "Someone is standing up": "Someone is going from standing to sitting",
}
OPPOSITES |= {opposite: wording for wording, opposite in OPPOSITES.items()}
WITHOUT_OPPOSITE = ("Putting on", "Taking/", "Taking off")


class CharadesCase(NamedTuple):
    annotation: Annotation
    video: str
    query: Query


class Outcome(NamedTuple):
    hits: list[bool]  # For each result, whether its video has the query's own sentence.
    present_score: float  # The best in the whole library.
    absent_score: float  # The best with the query's action taken out of the library.


def finder_of(workspace: Path) -> Finder:
    layout = Workspace(workspace).layout
    return Finder(Snapshot.current(layout), layout)


def top_percentages(hits: list[list[bool]]) -> tuple[float, float]:
    """How many of the queries have a hit in first place, and how many in any."""
    table = np.array(hits)
    return 100 * table[:, 0].mean(), 100 * table.any(axis=1).mean()


def read_charades(finder: Finder) -> list[CharadesCase]:
    annotations = []
    for name in load_params(finder.layout.params).evaluate.annotations:
        annotations += read_annotations(finder.layout.resolve(name))
    known = finder.catalogue.known(annotations)
    queries = finder.read_sentences([annotation.query for annotation, _ in known])
    return [CharadesCase(*pair, query) for pair, query in zip(known, queries, strict=True)]


def charades_retrieval(finder: Finder, cases: list[CharadesCase]) -> None:
    videos_of = defaultdict(set)
    for case in cases:
        videos_of[case.annotation.query].add(case.video)
    ranker = Ranker(finder)
    library = list(finder.catalogue.ids)
    hits = []
    is_rejected = []
    for case in cases:
        moments = ranker.search(case.query, library, TOP, closest=True)
        hits.append([moment.video in videos_of[case.annotation.query] for moment in moments])
        is_rejected.append(moments[0].score < finder.relevance.least_score(case.query))
    row = ["search", *top_percentages(hits), 100 * np.mean(is_rejected)]
    show(["Charades", "top 1 %", "top 5 %", "no result %"], [row])


def opposite_of(sentence: str) -> str | None:
    if sentence.startswith(WITHOUT_OPPOSITE):
        return None
    for wording, opposite in OPPOSITES.items():
        if sentence.startswith(wording):
            is_whole_sentence = wording.startswith("Someone")
            return opposite if is_whole_sentence else sentence.replace(wording, opposite)
    return None


def charades_direction(finder: Finder, cases: list[CharadesCase]) -> None:
    """Right if an action's own wording fits its true span better than the opposite wording does."""

    def iou_of(query: Query, case: CharadesCase) -> float:
        best = next(finder.locate(case.video, query))
        return iou(best.span, case.annotation.spans).max()

    marks = []
    videos = []
    for case in cases:
        if opposite := opposite_of(case.annotation.query):
            lead = iou_of(case.query, case) - iou_of(finder.read(opposite), case)
            marks.append(0.5 if lead == 0 else float(lead > 0))
            videos.append(case.video)
    share_right = estimate({"right": np.array(marks)}, videos)
    print(f"Opposite actions, ties as half, {len(marks)} queries:", share_right)


def read_jhmdb(sentences: Path) -> dict[str, str]:
    with sentences.open() as file:
        return {row["video"]: row["sentence"] for row in csv.DictReader(file)}


def action_of(video: str) -> str:
    return Path(video).parent.name


def of_other_actions(videos: list[str], video: str) -> list[str]:
    action = action_of(video)
    return [other for other in videos if action_of(other) != action]


def search_outcomes(finder: Finder, sentence_of: dict[str, str], queries: list[Query]) -> list[Outcome]:
    ranker = Ranker(finder)
    videos = list(sentence_of)
    outcomes = []
    for video, query in zip(videos, queries, strict=True):
        present = ranker.search(query, videos, TOP, closest=True)
        absent = ranker.search(query, of_other_actions(videos, video), 1, closest=True)
        hits = [sentence_of[moment.video] == sentence_of[video] for moment in present]
        outcomes.append(Outcome(hits, present[0].score, absent[0].score))
    return outcomes


def cosine_outcomes(finder: Finder, sentence_of: dict[str, str], queries: list[Query]) -> list[Outcome]:
    """The baseline: each video is the mean of its embeddings."""
    videos = list(sentence_of)
    pooled = np.stack([finder.timeline(video).vectors.mean(axis=0) for video in videos])
    pooled /= np.linalg.norm(pooled, axis=1, keepdims=True)
    outcomes = []
    for video, query in zip(videos, queries, strict=True):
        cosines = dict(zip(videos, pooled @ query.matched_vector, strict=True))
        ranked = sorted(videos, key=lambda other: -cosines[other])[:TOP]
        hits = [sentence_of[other] == sentence_of[video] for other in ranked]
        absent_score = max(cosines[other] for other in of_other_actions(videos, video))
        outcomes.append(Outcome(hits, cosines[ranked[0]], absent_score))
    return outcomes


def summarise(outcomes: list[Outcome]) -> list[float]:
    """Top 1, top 5, and the false alarms at the threshold that misses 10% of the queries."""
    threshold = np.percentile([outcome.present_score for outcome in outcomes], 10)
    false_alarms = np.mean([outcome.absent_score >= threshold for outcome in outcomes])
    hits = [outcome.hits for outcome in outcomes]
    return [*top_percentages(hits), 100 * float(false_alarms)]


def jhmdb_retrieval(finder: Finder, sentence_of: dict[str, str]) -> None:
    queries = finder.read_sentences(list(sentence_of.values()))
    ours = search_outcomes(finder, sentence_of, queries)
    baseline = cosine_outcomes(finder, sentence_of, queries)
    rows = [["search", *summarise(ours)], ["mean-pooled cosine", *summarise(baseline)]]
    show(["JHMDB", "top 1 %", "top 5 %", "false alarms % at 10% misses"], rows)

    threshold = finder.relevance.least_score(queries[0])
    misses = np.mean([outcome.present_score < threshold for outcome in ours])
    false_alarms = np.mean([outcome.absent_score > threshold for outcome in ours])
    print(f"At the default threshold: {misses:.1%} misses, {false_alarms:.1%} false alarms")


def jhmdb_direction(finder: Finder, videos: list[str]) -> None:
    sitting, standing = finder.read_sentences(["a person sitting down", "a person standing up"])
    is_right = defaultdict(list)
    for video in videos:
        action = action_of(video)
        if action in ("sit", "stand"):
            sitting_score = next(finder.moments(video, sitting)).score
            standing_score = next(finder.moments(video, standing)).score
            guess = "sit" if sitting_score > standing_score else "stand"
            is_right[action].append(guess == action)
    print("sit or stand:", {action: f"{sum(marks)} of {len(marks)}" for action, marks in is_right.items()})


def main(charades_workspace: Path, jhmdb_workspace: Path, jhmdb_sentences: Path) -> None:
    charades = finder_of(charades_workspace)
    cases = read_charades(charades)
    charades_retrieval(charades, cases)
    charades_direction(charades, cases)

    jhmdb = finder_of(jhmdb_workspace)
    sentence_of = read_jhmdb(jhmdb_sentences)
    jhmdb_retrieval(jhmdb, sentence_of)
    jhmdb_direction(jhmdb, list(sentence_of))


if __name__ == "__main__":
    main(*path_arguments(__doc__, "charades_workspace", "jhmdb_workspace", "jhmdb_sentences"))
