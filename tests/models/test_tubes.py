"""Tubes: their files, their metrics, linking them and choosing among them."""

import json

import numpy as np
import pytest
from driving import column, rows, search, update
from hypothesis import given
from hypothesis import strategies as st

from momentlab import MomentlabError, Workspace, score
from momentlab.formats.annotation_files import read_annotations
from momentlab.metrics.tracks import box_iou, tube_overlaps
from momentlab.models.backbones.detectors import Detection
from momentlab.models.labelling.tracking import Tube, best_tube, joined, link, subject_of
from momentlab.models.query import Query

HC_STVG = {
    "caption": "a dog runs",
    "width": 200,
    "height": 100,
    "img_num": 10,
    "st_frame": 3,
    "bbox": [[20, 10, 80, 40]] * 4,
}
BOX = [0.1, 0.1, 0.5, 0.5]
sides = st.tuples(st.floats(0, 0.5), st.floats(0.01, 0.5))
boxes = st.tuples(sides, sides).map(lambda xy: np.array([xy[0][0], xy[1][0], sum(xy[0]), sum(xy[1])]))


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content))
    return path


@given(boxes, boxes)
def test_box_iou_is_a_symmetric_share(a, b):
    assert 0 <= box_iou(a, b) == box_iou(b, a) <= 1 + 1e-9
    assert box_iou(a, a) == pytest.approx(1)


def test_overlaps_by_hand():
    truth = np.array([[frame + 0.5, *BOX] for frame in range(2, 6)])
    half = np.array([[0, 0.1, 0.1, 0.3, 0.5]])
    assert tube_overlaps(truth, 1, (2, 6), truth) == pytest.approx((1, 1))  # The last frame counts.
    assert tube_overlaps(truth, 1, (4, 8), half) == pytest.approx((2 / 6, 2 * 0.5 / 6))
    assert tube_overlaps(truth, 1, (6, 8), truth) == (0, 0)


def test_both_versions_of_hc_stvg_are_scored(tmp_path):
    second = {"English": "a dog runs", "img_size": [100, 200, 3]} | {
        k: HC_STVG[k] for k in ("img_num", "st_frame", "bbox")
    }
    truth = write(tmp_path / "truth.json", {"a.mp4": HC_STVG, "b.mkv": second, "unanswered.mp4": HC_STVG})
    found = [
        {"qid": qid, "duration": 5, "pred_relevant_windows": [window], "pred_boxes": [[1, *BOX]]}
        for qid, window in enumerate([[1, 3], [1, 2]])
    ]
    (tmp_path / "found.jsonl").write_text("\n".join(map(json.dumps, found)))
    report = score(tmp_path / "found.jsonl", truth)
    assert [report[key] for key in ("m_tiou", "m_viou", "viou@0.3", "viou@0.5")] == [50, 50, 66.67, 33.33]
    with pytest.raises(MomentlabError, match=r"entry a: 'bbox' must hold"):
        read_annotations(write(tmp_path / "bad.json", {"a": HC_STVG | {"bbox": [[1, 2, 3]]}}))


def test_vidstg_takes_its_boxes_from_vidor(tmp_path):
    entry = {"vid": "7", "fps": 2, "frame_count": 10, "width": 100, "height": 100}
    entry |= {"used_segment": {"begin_fid": 2, "end_fid": 6}, "temporal_gt": {"begin_fid": 4, "end_fid": 8}}
    entry |= {
        name: [{"description": name, "target_id": tid}] for tid, name in enumerate(["captions", "questions"])
    }
    path = write(tmp_path / "val.json", [entry])
    assert [one.tube for one in read_annotations(path)] == [None, None]

    def thing(tid, frame):
        return {"tid": tid, "bbox": {"xmin": frame, "ymin": 10 * tid, "xmax": 50, "ymax": 50}}

    frames = [[thing(1, frame), thing(0, frame)] if frame != 5 else [] for frame in range(10)]
    write(tmp_path / "vidor/0001/7.json", {"trajectories": frames})
    statement, question = read_annotations(path)
    assert (statement.spans, statement.within, question.tube.kind) == (((2, 3.5),), (1, 3.5), "questions")
    assert question.tube.track(5)[:, :3].tolist() == [[2.25, 0.04, 0.1], [2.75, 0.05, 0.1], [3.25, 0.06, 0.1]]
    answer = {"qid": 1, "pred_relevant_windows": [[2, 3.5]], "pred_boxes": question.tube.track(5).tolist()}
    report = score(write(tmp_path / "found.jsonl", answer), path)
    assert (report["m_viou_statements"], report["m_viou_questions"], report["m_viou"]) == (0, 100, 50)


def test_boxes_are_linked_by_thing_over_gaps_and_never_over_a_cut():
    def at(label, x, score=0.9):
        return Detection(label, score, (x, 0.2, x + 0.2, 0.6))

    frames = [
        [at("dog", 0.0), at("dog", 0.7)],
        [at("dog", 0.68), at("dog", 0.05), at("cat", 0.05)],
        [at("dog", 0.1, 0.4), at("cup", 0.5, 0.4)],
        [at("dog", 0.15), at("dog", 0.66)],
        [at("dog", 0.15)],
    ]
    tubes = link(frames, np.array([0, 0, 0, 0, 1, 0], bool), 0.7)
    assert sorted((tube.label, [*tube.boxes]) for tube in tubes) == [
        ("cat", [1]), ("dog", [0, 1, 2, 3]), ("dog", [0, 1, 3]), ("dog", [4])
    ]  # fmt: skip


def dog_at(x):
    return Detection("dog", 0.9, (x, 0.2, x + 0.1, 0.6))


def linked_steps(frames):
    return [list(tube.boxes) for tube in link(frames, np.zeros(len(frames) + 1, bool), 0.7)]


@pytest.mark.parametrize(("gap", "expected"), [(3, [[0, 4]]), (4, [[0], [5]])])
def test_a_tube_waits_three_steps_for_its_object(gap, expected):
    assert linked_steps([[dog_at(0)], *[[]] * gap, [dog_at(0)]]) == expected


def test_a_hidden_object_is_expected_where_its_speed_takes_it():
    frames = [[dog_at(0.08 * step)] for step in range(6)]
    frames += [[], [], [dog_at(0.4), dog_at(0.64)]]
    moving, newcomer = link(frames, np.zeros(10, bool), 0.7)
    assert moving.boxes[8] == dog_at(0.64)
    assert newcomer.boxes == {8: dog_at(0.4)}


def lane(y, xs):
    return [Detection("car", 0.9, (x, y, x + 0.1, y + 0.1)) for x in xs]


def test_the_pieces_of_a_fast_thing_are_joined_and_its_neighbours_left_out():
    fast = lane(0.1, [0, 0.25, 0.5, 0.75])
    beside = lane(0.6, [0, 0.2, 0.4, 0.6, 0.8])
    [parked] = lane(0.25, [0.85])
    frames = [[*fast[step : step + 1], beside[step], parked] for step in range(5)]
    tubes = link(frames, np.zeros(6, bool), 0.7)
    [piece] = [tube for tube in tubes if tube.boxes == {1: fast[1]}]
    assert joined(piece, tubes, slice(0, 5)) == dict(enumerate(fast))
    assert list(joined(piece, tubes, slice(1, 3))) == [1, 2]


def test_a_thing_that_leaves_is_not_joined_to_one_that_enters_far_away():
    leaving, entering = link([lane(0.9, [0]), lane(0, [0.8])], np.zeros(3, bool), 0.7)
    assert joined(leaving, [leaving, entering], slice(0, 2)) == leaving.boxes


def test_the_subject_counts_most_and_then_the_look():
    assert subject_of("Two dogs chase a man", ["person", "dog"]) == "dog"
    assert subject_of("who holds the hot dog?", ["dog", "hot dog"]) == "person"
    tubes = [
        Tube(number, label, {0: Detection(label, 0.9, (0, 0, side, side))}, {0: look})
        for number, (label, side, look) in enumerate(
            zip(["couch", "person", "person"], [0.9, 0.4, 0.3], np.eye(3), strict=True)
        )
    ]
    for text, likeness, number in [
        ("a man on a couch", [0.1, 0, 0], 1),
        ("a girl", [0, 0, 0.05], 2),
        ("소파", [0.1, 0, 0], 0),
    ]:
        assert best_tube(tubes, slice(0, 1), Query(text, np.array(likeness))).number == number


def test_boxes_without_a_model_then_cg_stvg_on_pseudo_tubes_and_on_annotations(workspace, tiny):
    assert column(workspace, "select count(*) from tubes union all select count(*) from pseudo_tubes") == [
        0,
        0,
    ]
    [found] = search(workspace, "a person", "--boxes", "--closest", "--top", "1")
    seconds = np.arange(found["start_seconds"], found["end_seconds"]) + 0.5
    assert set() < {box["time_seconds"] for box in found["boxes"]} <= set(seconds)

    entries = {
        name: HC_STVG | {"img_num": 60, "caption": f"a dog runs {name}"} for name in ("a.mp4", "b.mp4")
    }
    settings = {"train.model": "cg_stvg", "train.epochs": 1, "train.pretrain": True, "train.most_labels": 4}
    settings |= {"cg_stvg.image_model": tiny / "detr", "cg_stvg.text_model": tiny / "roberta"}
    settings |= {"train.annotations": write(workspace / "train.json", entries)}
    settings |= {"evaluate.annotations": write(workspace / "test.json", {"c": HC_STVG | {"img_num": 60}})}
    Workspace(workspace).init(params=settings)
    label = Workspace(workspace).labels()[0]
    Workspace(workspace).correct(label["label_id"], query="a cup stands")
    log = update(workspace).stderr
    assert "pseudo-labels, then " in log
    assert "m_vIoU" in log
    paired = rows(workspace, "from pseudo_tubes")
    assert paired
    for row in paired:
        assert subject_of(row["query"], [row["label"]]) == row["label"]
        assert all(row["start_seconds"] < box["time_seconds"] < row["end_seconds"] for box in row["boxes"])
    Workspace(workspace).predict(workspace / "test.json", workspace / "found.jsonl")
    summary = json.loads((workspace / "metrics.json").read_text())
    assert score(workspace / "found.jsonl", workspace / "test.json")["m_viou"] == pytest.approx(
        summary["m_viou"], abs=0.1
    )


@pytest.mark.parametrize(
    ("sentence", "subject"),
    [("a worker is pushing the car", "person"), ("a police car is stopping", "car"), ("police cars", "car"),
     ("two ladies wash a car", "person"), ("babies in a car", "person"), ("a player kicks a car", "person"),
     ("workers drill into a car", "person")],
)  # fmt: skip
def test_a_role_that_acts_is_a_person(sentence, subject):
    assert subject_of(sentence, ["person", "car"]) == subject
