"""Labels, features and a split by video, laid out as line/lighthouse reads them."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from momentlab.api.output_guard import OutputGuard
from momentlab.errors import MomentlabError
from momentlab.formats.label_writers import Label, by_video, json_lines
from momentlab.library.stored import encoder_of, read_timeline
from momentlab.models.timeline import Timeline
from momentlab.storage.layout import Layout
from momentlab.storage.results import Results
from momentlab.storage.tables import Row

NAME = "momentlab"  # Of the data set, so that none of lighthouse's own is written over.
LONGEST_SECONDS = 150  # lighthouse reads a video whole, and QVHighlights' are this long.
CLIP_SECONDS = 1
VALIDATION_SHARE = 0.1


def write_lighthouse(results: Results, layout: Layout, folder: Path, labels: Sequence[Row]) -> None:
    guard = OutputGuard(layout)
    guard.check_folder(folder, "lighthouse's files")
    videos = by_video(labels, "video_id")
    if len(videos) < 2:
        raise MomentlabError("A split by video needs labels of two videos or more.")
    # Ids are hashes, so the lowest are a random sample, and copies of a video stay on one side.
    validation = set(sorted(videos)[: math.ceil(VALIDATION_SHARE * len(videos))])

    def save(name: str, **arrays: np.ndarray) -> None:
        with guard.writing(folder / "features" / NAME / f"{name}.npz") as scratch, scratch.open("wb") as file:
            np.savez(file, allow_pickle=False, **arrays)

    embeddings = results.parts("embeddings")
    splits: dict[str, list[Row]] = {"train": [], "val": []}
    queries: list[str] = []
    for video_id, own in videos.items():
        video = read_timeline(embeddings[video_id])
        for piece, features in _pieces(video, video_id):
            windows = _windows(own, piece)
            if windows:
                save(f"clip/{piece['vid']}", features=features)
            for query, spans in windows.items():
                record = {"qid": len(queries), "query": query, "video": own[0]["video"], **piece}
                splits["val" if video_id in validation else "train"].append(
                    record | {"relevant_windows": spans}
                )
                queries.append(query)
    for qid, states in enumerate(encoder_of(results, layout).remembered_token_states(queries)):
        save(f"clip_text/qid{qid}", last_hidden_state=states)
    for split, records in splits.items():
        guard.write_text(folder / "data" / NAME / f"{split}.jsonl", json_lines(records))
    settings = _settings(video.vectors.shape[1], states.shape[1])
    guard.write_text(folder / "configs/dataset" / f"{NAME}.yml", settings)


def _pieces(video: Timeline, video_id: str) -> Iterator[tuple[Row, np.ndarray]]:
    """Equal stretches of the video, each with a row of features for each clip."""
    count = math.ceil(video.duration_seconds / LONGEST_SECONDS)
    length = video.duration_seconds / count
    for start in length * np.arange(count):
        middles = start + CLIP_SECONDS * (np.arange(math.ceil(round(length / CLIP_SECONDS, 3))) + 0.5)
        steps = np.searchsorted(video.edges[1:-1], middles, "right")
        piece = {"vid": f"{video_id}_{start:.0f}", "offset": round(start, 3), "duration": round(length, 3)}
        yield piece, video.vectors[steps]


def _windows(labels: Sequence[Label], piece: Row) -> dict[str, list[list[float]]]:
    """Each sentence's spans within a piece. A sliver of a label that a cut leaves behind is dropped."""
    windows: dict[str, list[list[float]]] = defaultdict(list)
    for label in labels:
        whole = np.array([label["start_seconds"], label["end_seconds"]]) - piece["offset"]
        inside = whole.clip(0, piece["duration"])
        span = inside.round(3).tolist()
        if np.ptp(inside) >= min(CLIP_SECONDS, np.ptp(whole) / 2) and span not in windows[label["query"]]:
            windows[label["query"]].append(span)
    return windows


def _settings(video_width: int, text_width: int) -> str:
    lines = [
        "dset_name: charades  # Spans with no ratings.",
        f"train_path: data/{NAME}/train.jsonl",
        f"eval_path: data/{NAME}/val.jsonl",
        f"clip_length: {CLIP_SECONDS}",
        f"max_v_l: {LONGEST_SECONDS // CLIP_SECONDS}",
        f"v_feat_dim: {video_width + 2}  # With the two times that lighthouse adds.",
        f"t_feat_dim: {text_width}",
    ]
    return "\n".join(lines) + "\n"
