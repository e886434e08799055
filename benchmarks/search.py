"""How often a search of a whole library puts a video with the query's own sentence first.

The sentences are an annotation file, or a table of `video` and `sentence` as MSR-VTT and JHMDB have.
"""

import csv
from collections import defaultdict
from pathlib import Path

import numpy as np
from common import path_arguments, show

from momentlab import Workspace
from momentlab.formats.annotation_files import read_annotations
from momentlab.library.stored import encoder_of, read_timeline
from momentlab.models.vectors import unit

TOP = 5
RESULTS = 15  # A video may have several.


def read_pairs(path: Path) -> list[tuple[str, str]]:
    if path.suffix != ".csv":
        return [(annotation.video, annotation.query) for annotation in read_annotations(path)]
    with path.open() as file:
        return [(row["video"], row["sentence"]) for row in csv.DictReader(file)]


def by_search(workspace: Workspace, sentences: list[str]) -> dict[str, list[str]]:
    ranked: dict[str, list[str]] = defaultdict(list)
    for match in workspace.search_many(sentences, top=RESULTS, closest=True):
        if match.video not in ranked[match.query]:
            ranked[match.query].append(match.video)
    return ranked


def by_mean_embedding(workspace: Workspace, sentences: list[str]) -> dict[str, list[str]]:
    results = workspace.results()
    parts = results.parts("embeddings")
    rows = [row for row in workspace.media().videos.values() if row["video_id"] in parts]
    pooled = unit(np.stack([read_timeline(parts[row["video_id"]]).vectors.mean(axis=0) for row in rows]))
    cosines = encoder_of(results, workspace.layout).embed_texts(sentences) @ pooled.T
    best = np.argsort(-cosines, axis=1)[:, :TOP]
    return {
        one: [rows[place]["video"] for place in places] for one, places in zip(sentences, best, strict=True)
    }


def main(folder: Path, sentences: Path) -> None:
    workspace = Workspace(folder)
    pairs = read_pairs(sentences)
    videos_of = defaultdict(set)
    for video, sentence in pairs:
        videos_of[sentence].add(workspace.media().names.require(video))
    rows = []
    for method in (by_search, by_mean_embedding):
        ranked = method(workspace, list(videos_of))
        hits = [[not videos_of[one].isdisjoint(ranked[one][:top]) for top in (1, TOP)] for _, one in pairs]
        rows.append([method.__name__, *100 * np.mean(hits, axis=0)])
    show(["method", "top 1 %", "top 5 %"], rows)


if __name__ == "__main__":
    main(*path_arguments(__doc__, "workspace", "sentences"))
