"""No command can write over what matters, and each writes where a shell user expects."""

import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from driving import column, momentlab, update

from momentlab import MomentlabError, Workspace

PRECIOUS = [
    "videos/a.mp4",
    "videos/more/../b.mp4",
    "link-to-a",
    "elsewhere/linked.mp4",
    "params.yaml",
    "dvc.lock",
    "dvc.yaml",
    "metrics.json",
    "corrections.jsonl",
    "data/pseudo_labels.parquet",
    "data/frames/new.parquet",
    ".dvc/config",
    ".git/HEAD",
    ".momentlab/settings.json",
    "truth.txt",
    "other/params.yaml",
    "videos",
]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_every_command_refuses_to_write_over_what_matters(workspace):
    library = Workspace(workspace)
    (workspace / "elsewhere").mkdir()
    (workspace / "elsewhere/linked.mp4").write_text("a video")
    (workspace / "videos/linked.mp4").symlink_to(workspace / "elsewhere/linked.mp4")
    (workspace / "link-to-a").symlink_to("videos/a.mp4")
    for name in ("truth.txt", "queries.txt"):
        (workspace / name).write_text("a 0 1##a door\n")
    library.init(params={"evaluate.annotations": workspace / "truth.txt"})
    Workspace(workspace / "other").init()
    library.search("a door")  # It notes the videos' hashes.
    library.export("csv", workspace / "fine.csv")
    before = contents(workspace)

    for name in PRECIOUS:
        out = workspace / name
        with pytest.raises(MomentlabError, match="Cannot write to"):
            library.export("csv", out)
        with pytest.raises(MomentlabError, match="Cannot write to"):
            library.predict(workspace / "queries.txt", out)
        with pytest.raises(MomentlabError, match="Cannot write to"):
            library.align("a", "b", out)
    with pytest.raises(MomentlabError, match="momentlab reads it"):
        library.predict(workspace / "queries.txt", workspace / "queries.txt")
    (workspace / "sheet.png").symlink_to("params.yaml")
    with pytest.raises(MomentlabError, match="belongs to the workspace"):
        library.search("a door", closest=True).save_sheet(workspace / "sheet.png")
    (workspace / "sheet.png").unlink()
    assert contents(workspace) == before


def test_a_link_a_pipe_and_a_files_permissions_stay_what_they_are(workspace, tmp_path):
    library = Workspace(workspace)
    (tmp_path / "real.csv").touch(0o600)
    (tmp_path / "link.csv").symlink_to("real.csv")
    library.export("csv", tmp_path / "link.csv")
    assert (tmp_path / "link.csv").is_symlink()
    assert (tmp_path / "real.csv").stat().st_mode & 0o777 == 0o600

    os.mkfifo(tmp_path / "pipe")
    with ThreadPoolExecutor() as pool:
        received = pool.submit((tmp_path / "pipe").read_bytes)
        library.export("csv", tmp_path / "pipe")
    assert received.result() == (tmp_path / "real.csv").read_bytes() != b""
    assert (tmp_path / "pipe").is_fifo()


@pytest.mark.parametrize("out", ["-", "/dev/stdout"])
def test_a_dash_is_standard_output(workspace, out):
    lines = momentlab(workspace, "export", "--format=qvhighlights", "--out", out).stdout.splitlines()
    spans = sum(len(json.loads(line)["relevant_windows"]) for line in lines)
    assert [spans] == column(workspace, "select count(*) from labels")
    assert not (workspace / "-").exists()


def test_clips_written_into_the_library_are_not_indexed_and_can_be_written_again(workspace):
    library = Workspace(workspace)
    for _ in range(2):
        [clip] = library.search("a door", closest=True, top=1).save_clips(workspace / "videos/cuts")
        library.align("a", "b", workspace / "videos/both [1].mp4")
    assert clip.exists()
    assert library.status().stale == {}


def test_a_second_webvtt_export_leaves_no_outdated_file(workspace, tmp_path):
    def exported():
        return sorted(path.name for path in (tmp_path / "out").rglob("*.vtt"))

    library = Workspace(workspace)
    library.export("webvtt", tmp_path / "out")
    for name in ("a.vtt", "theirs.labels.vtt"):
        (tmp_path / "out" / name).write_text("WEBVTT\n")
    (workspace / "videos/b.mp4").unlink()
    update(workspace, "frames")
    library.export("webvtt", tmp_path / "out")
    assert exported() == ["a.labels.vtt", "a.vtt", "c.labels.vtt", "theirs.labels.vtt"]
    library.export("webvtt", tmp_path / "out", least_confidence=1)
    assert exported() == ["a.vtt", "theirs.labels.vtt"]
