"""Only new work is done, and no stale row is left."""

import shutil

import pytest
from clips import write_scenes
from driving import TABLES_THAT_ARE_OFF, column, rows, search, stages_run, update, videos_computed

from momentlab import MomentlabError, Workspace
from momentlab.stages import PER_VIDEO_TABLES


def videos_in(workspace, table):
    return column(workspace, f"select distinct video from {table} order by 1")


def test_added_replaced_and_deleted_videos(workspace):
    write_scenes(workspace / "videos/new.mp4", seed=10)
    assert Workspace(workspace).status().stale["scan"][0] == "1 video new"
    assert videos_computed(update(workspace, "embed")) == {"frames": 1, "embed": 1}
    assert search(workspace, "a door", "--video", "new", "--closest")

    write_scenes(workspace / "videos/a.mp4", seed=11, seconds=6)
    (workspace / "videos/b.mp4").unlink()
    done = update(workspace)
    assert "scan: 3 files; 1 video changed; 1 video removed" in done.stderr
    assert videos_computed(done) == {
        "frames": 1,
        "embed": 1,
        "events": 2,
        "detections": 2,
        "nouns": 2,
        "verbs": 2,
        "candidates": 2,
    }
    for table in {*PER_VIDEO_TABLES, "videos", "pseudo_labels"} - TABLES_THAT_ARE_OFF:
        assert videos_in(workspace, table) == ["a.mp4", "more/c.mkv", "new.mp4"]
    assert column(workspace, "select max(end_seconds) from pseudo_labels where video = 'a.mp4'")[0] <= 6


def test_a_renamed_or_copied_video_costs_nothing(workspace):
    (workspace / "videos/a.mp4").rename(workspace / "videos/z.mp4")
    shutil.copy(workspace / "videos/b.mp4", workspace / "videos/more/copy.mp4")
    done = update(workspace)
    assert (stages_run(done), videos_computed(done)) == (
        ["frames", "speech", "label", "train", "evaluate"],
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
    done = update(workspace, "label", params={"label.per_window": 1})
    assert "The last list of videos is kept" in done.stderr
    assert stages_run(done) == ["label"]
    for table in ("videos", "frames", "pseudo_labels"):
        assert videos_in(workspace, table) == ["a.mp4", "b.mp4", "more/c.mkv"]


def test_videos_that_were_away_during_a_run_and_a_gc_are_not_computed_again(workspace, tmp_path):
    shutil.rmtree(workspace / ".momentlab/store")  # As in a clone.
    (workspace / "videos/more").rename(tmp_path / "unmounted")
    assert "1 video removed" in update(workspace, "verbs").stderr
    Workspace(workspace).gc()
    (tmp_path / "unmounted").rename(workspace / "videos/more")
    write_scenes(workspace / "videos/new.mp4", seed=10)
    assert set(videos_computed(update(workspace, "verbs")).values()) == {1}


def test_nothing_is_said_of_a_replaced_video_that_was_true_only_of_the_old_one(workspace, tmp_path, capsys):
    library = Workspace(workspace)
    assert "a.mp4" in {moment.video for moment in library.search("a door", closest=True)}
    content = bytearray((workspace / "videos/a.mp4").read_bytes())
    content[content.index(b"x264")] = 0  # The same size, as a dashcam's files have.
    (workspace / "videos/a.mp4").write_bytes(content)
    (tmp_path / "queries.txt").write_text("a##a door\nb##a door\n")

    assert {moment.video for moment in library.search("a door", closest=True)} == {"b.mp4", "more/c.mkv"}
    assert "left out, as changed since the last run: a.mp4" in capsys.readouterr().err
    assert [found.video for found in library.predict(tmp_path / "queries.txt")] == ["b"]
    assert [moment.video for moment in library.similar("b", 1)] == ["more/c.mkv"]
    for ask in (lambda: library.relevance("a door", "a"), lambda: library.align("a", "b")):
        with pytest.raises(MomentlabError, match=r"a\.mp4 has changed"):
            ask()
    library.export("csv", tmp_path / "before.csv")
    assert "a.mp4" not in (tmp_path / "before.csv").read_text()

    labels_of_b = rows(
        workspace, "select * exclude video from pseudo_labels where video = 'b.mp4' order by all"
    )
    (workspace / "videos/b.mp4").rename(workspace / "videos/z.mp4")
    update(workspace, "frames")
    assert videos_in(workspace, "labels") == ["more/c.mkv", "z.mp4"]
    assert labels_of_b == rows(
        workspace, "select * exclude video from pseudo_labels where video = 'z.mp4' order by all"
    )
