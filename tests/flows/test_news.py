import pytest
from clips import write_scenes
from driving import call, column, update

from momentlab import MomentlabError, Workspace
from momentlab.flows.dvc.commits import commit_results
from momentlab.flows.news import note_as_told, take_as_told, untold


def test_only_what_came_since_is_news_and_it_is_told_once(workspace):
    layout = Workspace(workspace).layout
    update(
        workspace, "matches", params={"matches.sentences": ["no giraffes"], "matches.min_probability": 1e-6}
    )
    take_as_told(layout)
    assert untold(layout).summary() == ["0 new videos"]
    write_scenes(workspace / "videos/new.mp4", seed=10)
    (workspace / "videos/a.mp4").rename(workspace / "videos/renamed.mp4")
    update(workspace, "matches")
    take_as_told(layout)
    news = untold(layout)
    [payload] = news.payloads()
    assert payload["count"] == len(column(workspace, "from matches where video = 'new.mp4'"))
    assert {match["video"] for match in payload["matches"]} == {"new.mp4"}
    assert news.summary()[0] == "1 new video"
    note_as_told(layout, news)
    assert untold(layout).payloads() == []


def test_a_commit_holds_the_workspaces_own_files_and_no_others(workspace):
    library = Workspace(workspace)
    for name in ("staged.txt", "loose.txt"):
        (workspace / name).write_text("mine")
    call(workspace, "git", "add", "staged.txt")
    hook = workspace / ".git/hooks/pre-commit"
    hook.write_text("#!/bin/sh\ngit add --all\n")
    hook.chmod(0o755)
    assert commit_results(library.layout, "Nothing") is None

    library.mark("a door", "a", 1, 2, "right")
    library.init(params={"label.seed": 1})
    revision = commit_results(library.layout, "--amend `x`")
    shown = call(workspace, "git", "show", "--name-only", "--format=%s", revision).stdout
    assert shown.split("\n") == ["--amend `x`", "", "marks.jsonl", "params.yaml", ""]
    assert call(workspace, "git", "status", "--short").stdout == "A  staged.txt\n?? loose.txt\n"
    call(workspace, "git", "checkout", "--quiet", "--detach")
    with pytest.raises(MomentlabError, match="no branch"):
        commit_results(library.layout, "Lost")
