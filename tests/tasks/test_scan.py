"""What makes a stage stale."""

import errno

import pytest
from clips import write_numbered, write_scenes
from driving import column, stages_run, update, videos_computed

from momentlab import Workspace
from momentlab.models.backbones import device
from momentlab.storage.tables import read_notes
from momentlab.tasks import frames
from momentlab.tasks.scan import keys


def test_a_video_that_the_system_failed_to_read_is_tried_again_by_the_next_run(workspace, monkeypatch):
    def fail(_pool, _work, request):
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
