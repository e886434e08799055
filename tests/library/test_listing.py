"""Which files count as videos."""

from driving import momentlab

from momentlab import Workspace
from momentlab.library.listing import list_videos
from momentlab.params import Scan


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
    for name in ("y.srt", "z.srt", "notes"):
        (workspace / "videos" / name).touch()
    said = momentlab(workspace, "status").stdout
    assert said == "Everything is up to date.\nOther files, not read as videos: 2 .srt, 1 with no extension\n"
