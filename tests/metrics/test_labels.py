import numpy as np
import pytest
from driving import momentlab as command
from hypothesis import given
from hypothesis import strategies as st

import momentlab
from momentlab.metrics.grounding import Estimate, estimate
from momentlab.metrics.labels import describe
from momentlab.metrics.sense import same_sense, shared_sense


@pytest.mark.parametrize(
    ("first", "second", "is_same"),
    [
        ("a person sitting on the couch", "A man is sitting on a sofa.", True),
        ("a person holding the cup", "a woman held a red cup", True),
        ("a view of the car", "a view of the car", True),
        ("a view of the car", "a car is driving", False),
        ("a person holding the cup", "a person holding the phone", False),
        ("a person opening the door", "a person closing the door", False),
        ("turning the light on", "turning the light off", False),
        ("a man", "a woman", False),
    ],
)
def test_sense(first, second, is_same):
    assert same_sense(first, second) == same_sense(second, first) == is_same


@given(st.text(), st.text())
def test_any_text_has_its_own_sense(first, second):
    assert same_sense(first, first)
    assert shared_sense(first, first) == 1
    assert 0 <= shared_sense(first, second) == shared_sense(second, first) <= 1


def test_labels_are_described():
    said = [
        ("a", "a dog runs", 0, 4, "both"),
        ("a", "the dog is running", 2, 6, "words"),
        ("a", "a cat sleeps", 8, 10, "captions"),
        ("b", "a dog runs", 0, 2, "words"),
    ]
    labels = [
        dict(zip(["video", "query", "start_seconds", "end_seconds", "said_by"], row, strict=True))
        for row in said
    ]
    assert describe(labels, {"a": 10, "b": 10, "c": 20}) == {
        "count": 4,
        "wordings": 3,
        "variety": 50,
        "repeats": 25,
        "coverage": 25,
        "agreement": 25,
    }
    assert describe([], {"a": 10}) == {"count": 0}


def test_one_video_gives_no_interval():
    assert estimate({"miou": np.array([0.0, 1.0])}, ["a", "a"]) == {"miou": Estimate(50, None, None)}


def test_score_takes_an_export_of_labels(tmp_path):
    (tmp_path / "truth.txt").write_text(
        "a.mp4 0 5##someone opens a door\na.mp4 6 9##person drinks tea\nb 0 3##a dog barks"
    )
    (tmp_path / "labels.csv").write_text(
        "video,start,end,sentence,confidence\n"
        "cam/a.mp4,1,5,a man is opening the closet door,0.9\n"
        "cam/a.mp4,1,5,a man is closing the door,0.9\n"
        "cam/a.mp4,10,15,a man is drinking tea,0.9\n"
        "cam/a.mp4,6,9,a man is sitting,0.9\n"
        "cam/c.mp4,0,3,a dog barks,0.9\n"
    )
    report = momentlab.score(tmp_path / "labels.csv", tmp_path / "truth.txt")
    assert (report["precision"], report["recall"]) == (25, 33.33)
    assert (report["labels"], report["labels_of_other_videos"]) == (4, 1)
    assert "precision" in command(tmp_path, "score", "labels.csv", "truth.txt").stdout
    (tmp_path / "other.txt").write_text("z 0 1##a dog")
    with pytest.raises(momentlab.MomentlabError, match="No label of"):
        momentlab.score(tmp_path / "labels.csv", tmp_path / "other.txt")


@pytest.mark.parametrize("form", ["charades", "activitynet", "qvhighlights", "tacos", "psvl", "csv"])
def test_every_export_is_right_by_its_own_lights(finished, tmp_path, form):
    library = momentlab.Workspace(finished)
    library.export(form, tmp_path / "labels")
    library.export("csv", tmp_path / "truth.csv")
    report = momentlab.score(tmp_path / "labels", tmp_path / "truth.csv")
    assert (report["precision"], report["recall"]) == (100, 100)
