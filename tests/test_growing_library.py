"""Only new work is done, and no stale row is left."""

import shutil

import pytest
from clips import write_scenes
from driving import all_tables, column, momentlab, search, stages_run, videos_computed

from momentlab import Workspace
from momentlab.storage.layout import PER_VIDEO_TABLES


def videos_in(workspace, table):
    return column(workspace, f"select distinct video from {table} order by 1")


def test_added_replaced_and_deleted_videos(workspace):
    write_scenes(workspace / "videos/new.mp4", seed=10)
    assert Workspace(workspace).status().stale["scan"][0] == "1 video new"
    assert videos_computed(momentlab(workspace, "run", "embed")) == {"frames": 1, "embed": 1}
    assert search(workspace, "a door", "--video", "new", "--closest")

    write_scenes(workspace / "videos/a.mp4", seed=11, seconds=6)
    (workspace / "videos/b.mp4").unlink()
    assert videos_computed(momentlab(workspace, "run")) == {
        "frames": 1,
        "embed": 1,
        "events": 2,
        "nouns": 2,
        "verbs": 2,
    }
    for table in {*PER_VIDEO_TABLES, "videos", "pseudo_labels"} - {"carl_features", "tubes"}:  # Both are off.
        assert videos_in(workspace, table) == ["a.mp4", "more/c.mkv", "new.mp4"]
    assert column(workspace, "select max(end_seconds) from pseudo_labels where video = 'a.mp4'")[0] <= 6

    tables = all_tables(workspace)
    assert len(list((workspace / ".momentlab/store/frames").iterdir())) == 5
    assert Workspace(workspace).gc() > 0
    assert len(list((workspace / ".momentlab/store/frames").iterdir())) == 3
    assert (all_tables(workspace), Workspace(workspace).status().stale) == (tables, {})
    committed = Workspace(workspace).sql("select count(*) from old.frames", {"old": "HEAD"})
    assert committed.column(0).to_pylist() == [36]


def test_a_renamed_or_copied_video_costs_nothing(workspace):
    (workspace / "videos/a.mp4").rename(workspace / "videos/z.mp4")
    shutil.copy(workspace / "videos/b.mp4", workspace / "videos/more/copy.mp4")
    done = momentlab(workspace, "run")
    assert (stages_run(done), videos_computed(done)) == (
        ["frames", "label", "train", "evaluate"],
        {"frames": 0},
    )
    assert "that model is reused" in done.stderr
    for table in ("embeddings", "pseudo_labels"):
        assert videos_in(workspace, table) == ["b.mp4", "more/c.mkv", "more/copy.mp4", "z.mp4"]


@pytest.mark.parametrize("leaves_empty_folder", [False, True])
def test_an_unmounted_drive_loses_no_rows(workspace, leaves_empty_folder):
    shutil.rmtree(workspace / "videos")
    if leaves_empty_folder:
        (workspace / "videos").mkdir()
    done = momentlab(workspace, "run", "label", "--set", "label.per_window=1")
    assert "The last list of videos is kept" in done.stderr
    assert stages_run(done) == ["label"]
    for table in ("videos", "frames", "pseudo_labels"):
        assert videos_in(workspace, table) == ["a.mp4", "b.mp4", "more/c.mkv"]
