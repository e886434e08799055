"""Large libraries and long videos: the index, and searching by windows."""

import shutil
from unittest import mock

import numpy as np
import pytest
from driving import update
from hypothesis import given
from hypothesis import strategies as st
from word_library import ENCODER, add_videos, word_library

from momentlab import Workspace
from momentlab.search import indexing, weigher
from momentlab.search.index import open_segments
from momentlab.search.windows import Windows

EMPTY = "an empty road"
VIDEOS = {
    "long": [
        (EMPTY, 700),
        ("a dog", 6),
        (EMPTY, 900),
        ("a dog", 9, 0.9),
        (EMPTY, 20),
        ("a horse", 200),
        (EMPTY, 999),
    ],
    "gate/short": [(EMPTY, 5), ("a dog", 4, 0.95), (EMPTY, 8)],
    "gate/tiny": [("a car", 1)],
    **{f"other/{number}": [(EMPTY, 200 + number), ("a cup", 5)] for number in range(40)},
}
DOGS = [("long", 700, 706), ("gate/short", 5, 9), ("long", 1606, 1615)]


@pytest.fixture(autouse=True)
def every_library_is_large():
    with ENCODER, mock.patch.object(indexing, "UNINDEXED_SECONDS", 0):
        yield


@pytest.fixture
def library(shared, tiny, tmp_path):
    made = shared("indexed", lambda folder: word_library(folder, tiny / "siglip", VIDEOS))
    return Workspace(shutil.copytree(made, tmp_path / "library"))


def found(library, sentence, **options):
    moments = library.search(sentence, min_probability=0.3, **options)
    return [(one.video, one.start_seconds, one.end_seconds) for one in moments]


def files_of(library):
    return set(library.layout.local.glob("index/*/*"))


@pytest.mark.parametrize("sentence", ["a dog", "a dog runs", "a horse gallops", "a car"])
def test_the_index_gives_what_weighing_every_frame_gives(library, sentence):
    with mock.patch.object(indexing, "UNINDEXED_SECONDS", np.inf):
        exact = Workspace(library.layout.root).search(sentence, min_probability=0.3)
    assert exact
    assert library.search(sentence, min_probability=0.3) == exact


def test_a_long_video_gives_each_moment_once_and_whole(library):
    assert found(library, "a dog") == DOGS
    [(video, start, end)] = found(library, "a horse")
    assert (video, start, end) == ("long", pytest.approx(1635, abs=8), pytest.approx(1835, abs=8))


def test_a_search_builds_nothing_and_reads_only_the_scenes_that_it_weighs(library):
    before = files_of(library)
    with (
        mock.patch("momentlab.search.finder.read_timeline", side_effect=AssertionError),
        mock.patch.object(weigher, "widened", wraps=weigher.widened) as widened,
    ):
        assert found(library, "a dog", top=1) == DOGS[:1]
    assert files_of(library) == before != set()
    assert max(len(call.args[0]) for call in widened.call_args_list) < 1500


def test_filters_and_marks_work_inside_the_index(library):
    assert found(library, "a dog", folder="gate", top=1) == DOGS[1:2]
    assert found(library, "a dog", folder="other") == []
    library.mark("a dog", "long", 2500, 2510, "right")
    library.mark("a dog", "long", 700, 706, "wrong")
    marked = found(library, "a dog")
    assert ("long", 2500, 2510) in marked
    assert DOGS[0] not in marked


def test_a_new_video_adds_only_its_own_rows_and_one_that_left_is_never_found(library):
    root = library.layout.root
    before = files_of(library)
    add_videos(root, {"new": [(EMPTY, 3), ("a dog", 3, 1.1)]})
    (root / "features/long.npy").unlink()
    update(root, "embed")
    [added] = files_of(library) - before
    assert before < files_of(library)
    assert [len(one.names) for one in open_segments(added.parent) if one.path == added] == [1]
    assert found(library, "a dog") == [("new", 3, 6), DOGS[1]]


def test_small_and_mostly_unused_files_are_merged_away(library, monkeypatch):
    monkeypatch.setattr(indexing, "MOST_SMALL_SEGMENTS", 1)
    root = library.layout.root
    shutil.rmtree(root / "features/other")
    for seconds in (3, 4, 5):
        add_videos(root, {"new": [("a cup", seconds)]})
        update(root, "embed")
    [folder] = library.layout.local.glob("index/*")
    assert sorted(len(one.names) for one in open_segments(folder)) == [1, 4]
    assert found(library, "a dog") == DOGS


def test_an_index_that_is_lost_or_cannot_be_written_changes_no_answer(library):
    for path in files_of(library):
        path.write_bytes(b"")  # As after a power cut.
    with mock.patch.object(indexing, "write_segment", side_effect=PermissionError):
        assert found(Workspace(library.layout.root), "a dog") == DOGS
    assert found(library, "a dog") == DOGS


@given(st.integers(1, 900), st.integers(0, 99))
def test_windows_tile_a_video(rows, seed):
    curve = np.random.default_rng(seed).normal(size=rows).cumsum()
    windows = Windows(curve)
    taken = sorted((one.start, one.stop) for one in map(windows.around, np.argsort(-curve).tolist()) if one)
    assert [start for start, _ in taken] == [0, *(stop for _, stop in taken[:-1])]
    assert taken[-1][1] == 2 * rows
