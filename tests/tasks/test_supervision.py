"""People's labels, and their own features, through the commands."""

import errno
import json
import re

import h5py
import numpy as np
import pytest
from clips import write_scenes
from driving import column, momentlab, rows, run_here, update

from momentlab import MomentlabError, Workspace
from momentlab.library.stored import read_timeline
from momentlab.models.training.checkpoints import read_about
from momentlab.storage.results import WorkingCopy
from momentlab.storage.tables import read_rows

SMALL_CG_DETR = {"train.model": "cg_detr", "train.epochs": 2, "cg_detr.width": 32}


def features(steps, seed=0):
    return np.random.default_rng(seed).normal(size=(steps, 20))


def imported(folder, **options):
    Workspace(folder).init(**options)
    run_here(folder, "scan", "frames", "embed")
    results = WorkingCopy(Workspace(folder).layout)
    videos = {row["video"]: row for row in read_rows(results.file("videos"))}
    return {
        name: row["reason"] or read_timeline(results.parts("embeddings")[row["video_id"]])
        for name, row in videos.items()
    }


def test_features_in_every_container(tmp_path):
    folder = tmp_path / "features"
    folder.mkdir()
    np.save(folder / "a.npy", features(6)[:, None, None])
    np.savez(folder / "b_0.0_150.0.npz", features=features(6), times=np.zeros((6, 2)))
    np.savez(folder / "unclear.npz", rgb=features(6), flow=features(6))
    np.save(folder / "pickled.npy", np.array([{}]), allow_pickle=True)
    np.save(folder / "holes.npy", features(6) * np.nan)
    with h5py.File(tmp_path / "all.h5", "w") as file:
        file["a"] = file["b_0.0_150.0/c3d_features"] = features(6)

    for source in (tmp_path / "all.h5", folder):
        found = imported(tmp_path / "ws", features=source, params={"features.seconds_per_row": 0.5})
        for name in ("a", "b_0.0_150.0"):
            assert found[name].edges.tolist() == [0, 0.5, 1, 1.5, 2, 2.5, 3]
            assert found[name].vectors * np.linalg.norm(features(6), axis=1)[:, None] == pytest.approx(
                features(6), abs=0.01
            )
    for name, reason in {
        "unclear": "rgb, flow",
        "pickled": "not an array of numbers",
        "holes": "NaN",
    }.items():
        assert reason in found[name]
    np.save(folder / "wider.npy", np.ones((3, 21)))
    with pytest.raises(MomentlabError, match="wider has 21"):
        imported(tmp_path / "ws")


def test_features_that_the_system_failed_to_read_are_tried_again(tmp_path, monkeypatch):
    def load(path, load=np.load, **options):
        if path.stem == "b":
            raise OSError(errno.EIO, "Input/output error")
        return load(path, **options)

    for seed, name in enumerate("ab"):
        np.save(tmp_path / f"{name}.npy", features(6, seed))
    with monkeypatch.context() as patch:
        patch.setattr(np, "load", load)
        assert "the next run tries again" in imported(tmp_path / "ws", features=tmp_path)["b"]
    assert len(imported(tmp_path / "ws")["b"]) == 6


def test_features_beside_their_videos_must_fit_them(tmp_path):
    for seed, name in enumerate("ab"):
        write_scenes(tmp_path / f"videos/{name}.mp4", seed)
    np.save(tmp_path / "videos/a.npy", features(24))
    with pytest.raises(MomentlabError, match=r"seconds_per_row, perhaps to 0\.5"):
        imported(tmp_path / "ws", videos=tmp_path / "videos", features=tmp_path / "videos")
    found = imported(tmp_path / "ws", params={"features.seconds_per_row": 0.5})
    assert (len(found["a.mp4"]), found["b.mp4"]) == (24, "it has no features")


def test_cg_detr_on_features_alone(tmp_path, tiny_params):
    (tmp_path / "features").mkdir()
    for seed, name in enumerate("abc"):
        np.save(tmp_path / f"features/{name}.npy", features(200 if name == "c" else 10, seed))
    (tmp_path / "train.csv").write_text(
        "video;start;end;sentence\na;1;4,5;a dog runs\nb;2;99;a cat sits\nb;7;3;never\n"
    )
    rated = {
        "relevant_windows": [[170, 180]],
        "relevant_clip_ids": [86],
        "saliency_scores": [[4, 4, 4]],
        "duration": 200,
    }
    tests = [
        {"vid": "c", "query": "a cat sits"} | rated,
        {"vid": "a", "query": "another sentence", "relevant_windows": [[1, 4]]},
    ]
    (tmp_path / "test.jsonl").write_text("\n".join(map(json.dumps, tests)))
    workspace = tmp_path / "ws"
    params = tiny_params | {"train.annotations": tmp_path / "train.csv"}
    log = update(workspace, "nouns", features=tmp_path / "features", params=params).stderr
    assert "the detector needs frames" in log
    with pytest.raises(MomentlabError, match="guided needs a text encoder that matches"):
        update(workspace)

    log = update(workspace, params=SMALL_CG_DETR | {"evaluate.annotations": tmp_path / "test.jsonl"}).stderr
    assert "1 spans clipped, 1 spans dropped" in log
    summary = json.loads((workspace / "metrics.json").read_text())
    assert (summary["queries"], summary["queries_left_out_as_trained_on"], "hit@1" in summary) == (1, 1, True)

    [rated_prediction, _] = Workspace(workspace).predict(tmp_path / "test.jsonl")
    assert len(rated_prediction.windows) > 1
    assert len(rated_prediction.saliency) == 100
    steps = Workspace(workspace).relevance("a cat sits", "a", words=True)
    assert [word for word, _ in steps[0]["words"]] == ["a", "cat", "sits"]
    assert all(0 < sum(share for _, share in step["words"]) < 1 for step in steps)
    assert {moment.video for moment in Workspace(workspace).search("a cat sits", top=99)} == set("abc")


def test_tvp_on_pseudo_labels_and_then_on_sentences_without_times(workspace, tiny):
    (workspace / "train.txt").write_text("a##a red wall\nb##a dog runs\nc 2 5##a cat sits\n")
    settings = {"train.model": "tvp", "tvp.image_model": tiny / "resnet", "tvp.text_model": tiny / "bert"}
    settings |= {"train.epochs": 1, "train.annotations": "train.txt", "train.pretrain": True}
    log = update(workspace, params=settings).stderr
    assert "finds the spans of 2 sentences without times" in log
    assert re.search(r"tvp on \d+ pseudo-labels, then 3 annotations", log)
    assert len(read_about(workspace / "data/model.safetensors")["curves"]) == 3 + 2
    assert rows(workspace, "from predictions") == []  # Every video was trained on.
    assert sorted(moment.video for moment in Workspace(workspace).search("a dog", closest=True)) == column(
        workspace, "select video from videos order by 1"
    )


def test_training_can_be_held_to_a_subfolder(workspace):
    assert "pseudo-labels of 1 video" in update(workspace, "train", params={"train.folder": "more/"}).stderr


def test_queries_about_videos_that_were_trained_on_are_never_scored(workspace):
    (workspace / "train.txt").write_text("a 0 3##a red wall\nb 3 9##a dog runs\n")
    (workspace / "test.txt").write_text("a 4 8##something else\n")
    update(workspace, params={"train.annotations": "train.txt", "evaluate.annotations": "test.txt"})
    summary = json.loads((workspace / "metrics.json").read_text())
    assert (summary["queries"], summary["queries_left_out_as_trained_on"]) == (0, 1)
    assert "nothing was scored" in summary["note"]


FIRST_SECOND = """
class Model:
    def __init__(self, weights):
        pass

    @staticmethod
    def train(examples, folder):
        return {"seen": len(examples)}

    def locate(self, video, sentence):
        return [(0, 0.5, 1)]
"""


def test_a_model_that_ignores_the_query_is_named_and_kept_out_of_search_alone(workspace):
    (workspace / "mine.py").write_text(FIRST_SECOND)
    lines = [f"{video} {n % 5} {n % 5 + 2}##a dog runs {n}" for video in "abc" for n in range(24)]
    (workspace / "train.txt").write_text("\n".join(lines))
    log = update(workspace, params={"train.model": "mine:Model", "train.annotations": "train.txt"}).stderr
    library = Workspace(workspace)
    warning = library.status().model_warning
    assert "no better than with shuffled queries on 24 held-out labels" in warning
    assert warning in log
    assert warning in momentlab(workspace, "status").stdout
    assert "on 48 annotations" in log
    assert json.loads((workspace / "metrics.json").read_text())["ignores_query"]
    assert library.predict(workspace / "train.txt")[0].windows[0][:2] == (0, 0.5)
    assert all(one.end_seconds >= 1 for one in library.search("a dog", closest=True))

    update(workspace, params={"train.holdout": 0})
    assert library.status().model_warning is None
    assert {one.end_seconds for one in library.search("a dog", closest=True)} == {0.5}
