"""A result has a box where the detector found the thing that was asked for, and nowhere else."""

from types import SimpleNamespace

import numpy as np
import pytest

from momentlab.models.backbones.detectors import Detection
from momentlab.models.labelling.tracking import link
from momentlab.models.labelling.vocabulary import photo_of, starter_nouns
from momentlab.models.query import Query
from momentlab.models.timeline import Timeline
from momentlab.search.boxes import Recogniser, Tracker
from momentlab.search.moments import Match

LABELS = ["N/A", "person", "car", "cell phone", "bicycle", "dog", "hot dog", "dining table"]
PHRASES = [photo_of(noun) for noun in sorted({*starter_nouns(), "person", "hot dog", "bolt", "vehicle"})]
MOMENT = Match("road.mp4", 0, 6, 0.1, probability=0.9)


class Encoder:
    """Each noun is unlike all the others."""

    def embed_phrases(self, phrases):
        return np.array([[phrase == known for known in PHRASES] for phrase in phrases], float)


def look(*nouns):
    """Most like the first, then like the second, and a little like anything."""
    vectors = Encoder().embed_phrases([photo_of(noun) for noun in nouns])
    everyday = Encoder().embed_phrases([photo_of(noun) for noun in starter_nouns()[:5]])
    return 0.9 ** np.arange(len(nouns)) @ vectors + 0.01 * everyday.sum(axis=0)


def at(label, x, y=0.1):
    return Detection(label, 0.9, (x, y, x + 0.1, y + 0.1))


@pytest.fixture(scope="module")
def tracker():
    """A fast car passes a table that looks a little like a dog, and is once taken for a phone."""
    table = at("dining table", 0.4, 0.8)
    car = [[], [at("car", 0)], [at("cell phone", 0.3)], [], [at("car", 0.9)], []]
    tubes = link([[table, *seen] for seen in car], np.zeros(7, bool), 0.7)
    for tube in tubes:
        crop = look("table", "dog") if tube.label == "table" else look("car", "vehicle")
        tube.crop_embeddings[min(tube.boxes)] = crop
    timeline = Timeline(np.zeros((6, 1)), np.arange(7.0))
    finder = SimpleNamespace(
        results=None,
        spec=SimpleNamespace(gives_boxes=False),
        catalogue=SimpleNamespace(ids={"road.mp4": "id"}),
        timeline=lambda video: timeline,
        encoder=Encoder(),
        matches_text=True,
    )
    tracker = Tracker(finder)
    tracker._stored = {}
    tracker._linked_tubes = lambda *_: tubes
    tracker._recogniser = Recogniser(LABELS, Encoder())
    return tracker


def boxes_of(tracker, text, noun="car"):
    found = tracker.with_boxes(MOMENT, Query(text, look(noun)))
    assert found.probability == MOMENT.probability
    return {box["time_seconds"]: box["x0"] for box in found.boxes}


@pytest.mark.parametrize("text", ["a car", "a white car passes a table", "a vehicle", "자동차"])
def test_a_thing_has_a_box_in_each_frame_that_it_was_found_in_under_any_name(tracker, text):
    assert boxes_of(tracker, text) == {1.5: 0, 2.5: 0.3, 4.5: 0.9}


@pytest.mark.parametrize("text", ["a dog", "a man gets into a car", "a bolt on a table", "a forklift"])
def test_a_thing_that_was_not_found_gets_no_other_things_box(tracker, text):
    assert boxes_of(tracker, text) == {}


def test_a_picture_gets_the_thing_most_like_it(tracker):
    assert boxes_of(tracker, None, "table") == dict.fromkeys(np.arange(6) + 0.5, 0.4)


def test_a_benchmark_still_gets_a_box_for_every_frame(tracker):
    track = tracker.track("road.mp4", Query("a car", look("car")), (0, 6))
    assert track[:, 0].tolist() == [0.5, 1.5, 2.5, 3.5, 4.5, 5.5]


@pytest.mark.parametrize(
    ("text", "subject"),
    [("two men wash a car", "person"), ("a worker in a helmet", "person"), ("police cars", "car"),
     ("a red bike", "bicycle"), ("a hot dog on a table", "hot dog"), ("there is a dog", "dog"),
     ("a forklift passes a person", "forklift"), ("dancing", None), ("un chien court", "dog")],
)  # fmt: skip
def test_what_a_sentence_is_about(text, subject):
    assert Recogniser(LABELS, Encoder()).subject(Query(text, look("garden", "dog"))) == subject
