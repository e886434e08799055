"""Which files count, and what makes a stage stale."""

import errno

import pytest
from clips import write_numbered, write_scenes
from driving import column, momentlab, stages_run, update, videos_computed

from momentlab import Workspace
from momentlab.library.listing import list_videos
from momentlab.models.backbones import device
from momentlab.params import Scan
from momentlab.storage.tables import read_notes
from momentlab.tasks import frames
from momentlab.tasks.scan import keys


def listed(folder, names, **params):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    workspace = Workspace(folder)
    workspace.init(videos=folder)
    listing = list_videos(workspace.layout, Scan(**params))
    return [str(path.relative_to(folder)) for path in listing.files], listing.others


def test_cameras_files_count_and_what_systems_leave_does_not(tmp_path):
    videos = ["a.264", "b.MOD", "c.insv", "d.gif"]
    litter = [
        "@eaDir/a.mp4/film.mp4",
        "#recycle/a.mp4",
        "$RECYCLE.BIN/a.mp4",
        "x/__MACOSX/a.mp4",
        "Thumbs.db",
    ]
    others = ["a.JPG", "b.jpg", "list.m3u8", "README"]
    assert listed(tmp_path, [*videos, *litter, *others]) == (videos, {".jpg": 2, ".m3u8": 1, "": 1})


def test_ignore_patterns_in_the_parameters_and_beside_the_videos(tmp_path):
    (tmp_path / "day").mkdir()
    (tmp_path / "day/.momentlabignore").write_text("\ufeff*.mov\r\n!keep_proxy.mp4\r\n")
    kept = ["a.mov", "day/a.mp4", "day/keep_proxy.mp4", "vcd.DAT"]
    dropped = ["day/a.mov", "day/drafts/a.mp4", "a_proxy.mp4"]
    assert listed(tmp_path, kept + dropped, ignore="drafts/, *_proxy.mp4", extensions="dat")[0] == kept


def test_status_counts_the_other_files(workspace):
    for name in ("a.srt", "b.srt", "notes"):
        (workspace / "videos" / name).touch()
    said = momentlab(workspace, "status").stdout
    assert said == "Everything is up to date.\nOther files, not read as videos: 2 .srt, 1 with no extension\n"


def test_a_video_that_the_system_failed_to_read_is_tried_again_by_the_next_run(workspace, monkeypatch):
    def fail(_, request):
        return frames.postpone(request, OSError(errno.EIO, "Input/output error"))

    write_numbered(workspace / "videos/new.mp4")
    status = "select status from videos where video = 'new.mp4'"
    with monkeypatch.context() as patch:
        patch.setattr(frames.DecoderPool, "run", fail)
        for _ in range(2):
            assert "new.mp4: skipped, the file could not be read" in update(workspace, "frames").stderr
    assert Workspace(workspace).status().stale["scan"] == ["1 video to be tried again"]
    assert videos_computed(update(workspace, "frames")) == {"frames": 1}
    assert column(workspace, status) == ["ok"]
    assert stages_run(update(workspace, "frames")) == []


def test_the_built_in_words_are_in_the_keys(workspace, monkeypatch):
    monkeypatch.setattr(keys, "_resource_hash", lambda name: "edited")
    stale = Workspace(workspace).status().stale
    assert stale["corpus"] == stale["nouns"] == ["its built-in words changed"]


@pytest.mark.parametrize(
    ("module", "name", "answer"), [(device, "choose_device", "cuda"), (device.platform, "machine", "aarch64")]
)
def test_where_eight_bits_are_not_used_the_embeddings_have_their_own_key_and_say_so(
    workspace, monkeypatch, module, name, answer
):
    monkeypatch.setattr(module, name, lambda: answer)
    write_scenes(workspace / "videos/new.mp4", seed=10)
    assert videos_computed(update(workspace, "embed"))["embed"] == 4
    assert read_notes(workspace / "data/embeddings/header.parquet")["precision"] == "half"
