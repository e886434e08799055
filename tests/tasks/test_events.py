"""Events on blank and still footage."""

import io

import numpy as np
import pytest
from clips import numbered, write_clip
from driving import column, rows, update
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from momentlab.models.timeline import Timeline
from momentlab.models.vectors import unit
from momentlab.params import Events
from momentlab.tasks.events import propose

BLACK = np.zeros_like(numbered(0))


def spans_of(pictures, **params):
    """Sensor noise makes no two frames, and no two embeddings, quite the same."""
    generator = np.random.default_rng(0)

    def stored(picture):
        noisy = (picture + generator.normal(0, 3, picture.shape)).clip(0, 255).astype(np.uint8)
        Image.fromarray(noisy).save(content := io.BytesIO(), "JPEG", quality=90)
        return Image.open(content)

    vectors = unit(generator.normal(size=(len(pictures), 8)))
    video = Timeline(vectors, np.arange(len(pictures) + 1.0), lambda _: map(stored, pictures))
    return [(event["start_seconds"], event["end_seconds"]) for event in propose(video, Events(**params), "0")]


@pytest.mark.parametrize("method", ["changes", "psvl", "random"])
@pytest.mark.parametrize("seconds", [10, 200])
def test_a_still_is_one_event(method, seconds):
    assert spans_of([numbered(5)] * seconds, method=method) == [(0, seconds)]


@pytest.mark.parametrize("colour", [(0, 0, 0), (255, 255, 255), (0, 0, 200)])
def test_blank_frames_have_none(colour):
    assert spans_of([BLACK + colour] * 5) == []


@given(st.lists(st.tuples(st.booleans(), st.integers(1, 7)), min_size=1, max_size=6))
def test_events_cover_every_slide_cut_none_and_touch_no_blank(slides):
    pictures = []
    edges = [0]
    shown = set()
    for number, (is_blank, seconds) in enumerate(slides):
        pictures += [BLACK if is_blank else numbered(number)] * seconds
        shown |= set() if is_blank else set(range(edges[-1], len(pictures)))
        edges.append(len(pictures))
    spans = spans_of(pictures, window_seconds=10)
    assert len(set(spans)) == len(spans)
    assert {end for span in spans for end in span} <= set(edges)
    assert {second for start, end in spans for second in range(int(start), int(end))} == shown


def test_through_the_pipeline_and_with_nothing_but_a_blank(workspace):
    for name in ("a.mp4", "b.mp4", "more/c.mkv"):
        (workspace / "videos" / name).unlink()
    write_clip(workspace / "videos/black.mp4", [BLACK] * 50)
    update(workspace)
    assert rows(workspace, "from labels") == []
    write_clip(workspace / "videos/still.mp4", [numbered(5)] * 100)
    update(workspace)
    assert column(workspace, "select distinct (video, start_seconds, end_seconds)::varchar from labels") == [
        "(still.mp4, 0.0, 10.0)"
    ]
