"""Event proposals, the lens, and the choice of nouns."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scenes import WIDTH, from_vectors, timeline

from momentlab.metrics.spans import iou
from momentlab.models.backbones.detectors import Detection
from momentlab.models.backbones.frame_skipping import embed_videos
from momentlab.params import Events
from momentlab.tasks.detections import frames_to_detect
from momentlab.tasks.events import propose
from momentlab.tasks.nouns import most_frequent, salient_nouns

METHODS = ["changes", "psvl", "random"]


def spans_of(video, method, kind=None):
    events = propose(video, Events(method=method), "abc")
    return [
        (event["start_seconds"], event["end_seconds"]) for event in events if kind in (None, event["kind"])
    ]


@pytest.mark.parametrize("method", ["changes", "psvl"])
def test_atomic_events_are_the_scenes(method):
    video = timeline([(0, 4), (1, 8), (2, 6), (3, 10), (4, 4)])
    assert spans_of(video, method, "atomic") == [(0, 4), (4, 12), (12, 18), (18, 28), (28, 32)]


def test_psvl_joins_every_pair_of_atomic_events():
    composite = spans_of(timeline([(number, 8) for number in range(4)] + [(4, 8)]), "psvl", "composite")
    assert np.round(composite).tolist() == [
        [start, end] for start in range(0, 40, 8) for end in range(start + 16, 41, 8)
    ]


def test_a_composite_event_covers_a_gradual_change():
    share = np.interp(np.arange(40), [17, 23], [0, 1])[:, None]
    video = from_vectors((1 - share) * np.eye(WIDTH)[0] + share * np.eye(WIDTH)[1])
    assert iou(spans_of(video, "changes", "composite"), (17, 24)).max() > 0.7


@given(st.integers(1, 130), st.sampled_from(METHODS), st.sampled_from([0, 1]))
def test_events_of_any_video_are_few_short_distinct_and_inside_it(seconds, method, noise):
    video = timeline([(0, seconds)], noise, seed=seconds)
    spans = spans_of(video, method)
    assert 1 <= len(spans) == len(set(spans)) <= 15 * np.ceil(seconds / 48)
    longest = 48.001 if noise else seconds  # A still is one event.
    assert all(0 <= start < end <= min(seconds, start + longest) for start, end in spans)
    assert spans == spans_of(video, method)


def test_the_lens_enlarges_what_moves_and_keeps_the_rest_in_view():
    pictures = []
    for step in range(4):
        pictures.append(picture := Image.new("RGB", (480, 270), "gray"))
        picture.paste("blue", (0, 0, 60, 60))
        picture.paste("red", (330 + 10 * step, 100, 370 + 10 * step, 180))

    def share(picture, channel):
        return (np.asarray(picture)[..., channel] > 200).mean()

    def shown(pictures):
        seen = []
        list(
            embed_videos(
                [pictures], lambda chosen: (seen.append(one) or 0 for one in chosen), (224, 224), False
            )
        )
        return seen

    seen = shown(pictures)
    assert share(seen[2], 0) > 3 * share(pictures[2], 0)
    assert share(seen[2], 2) > 0
    assert shown([pictures[0]] * 3) == [pictures[0]] * 3


@pytest.mark.parametrize("first", range(1, 36, 3))
@pytest.mark.parametrize("side", [12, 200])
def test_a_still_scene_is_seldom_embedded_and_two_seconds_of_change_survive(first, side):
    generator = np.random.default_rng(0)
    calls = []
    frames = generator.integers(100, 110, (40, 270, 480, 3), dtype=np.uint8)
    frames[first : first + 2, 50 : 50 + side, 50 : 50 + side] = 255

    def embed(pictures):
        for picture in pictures:
            calls.append(picture)
            yield np.eye(2)[int(picture.getpixel((55, 55))[0] == 255)]

    vectors = np.stack(list(embed_videos([map(Image.fromarray, frames)], embed, None, True)))
    assert np.flatnonzero(vectors[:, 1] > 0.1).tolist() == [first, first + 1]
    assert len(calls) <= 7


def test_labels_count_once_a_frame_and_ties_go_to_confidence():
    def frame(*found):
        return [Detection(label, score, (0, 0, 1, 1)) for label, score in found]

    frames = [
        frame(("cup", 0.9), ("cup", 0.9), ("cup", 0.9), ("dog", 0.7)),
        frame(("dog", 0.7), ("bed", 0.8)),
    ]
    assert list(most_frequent(frames).items()) == [("dog", 1), ("cup", 0.5), ("bed", 0.5)]


def test_composite_events_share_the_atomic_ones_frames():
    spans = [("atomic", 0, 8), ("atomic", 8, 9), ("composite", 0, 9), ("composite", 3, 5)]
    events = [{"kind": kind, "start_seconds": start, "end_seconds": end} for kind, start, end in spans]
    assert frames_to_detect(timeline([(0, 9)]), events, 2) == {2, 6, 8, 4}


def test_nouns_that_set_an_event_apart_come_first():
    here = np.array([0.5, 0.3, 0.2])
    usual = np.array([0.9, 0.03, 0.2])
    nouns = salient_nouns(["wall", "broom", "phone"], here, usual, {"person": 1, "cell phone": 0.5}, 3)
    assert [(word, source) for word, _, source in nouns] == [
        ("person", "detector"),
        ("broom", "frames"),
        ("phone", "both"),
        ("wall", "frames"),
    ]


def test_a_cut_is_not_movement_and_every_shot_is_an_event():
    video = timeline([(shot, 4) for shot in range(8)], noise=0)
    assert np.flatnonzero(video.cuts).tolist() == list(range(4, 32, 4))
    assert not video.change.any()
    assert spans_of(video, "changes", "atomic") == [(start, start + 4) for start in range(0, 32, 4)]
