"""The user's own methods. docs/plugins.md has a working example of each, which test_docs.py runs."""

import os
import subprocess
from textwrap import dedent

import numpy as np
import pytest
from clips import write_scenes
from driving import column, momentlab, rows, stages_run, update, videos_computed

from momentlab import MomentlabError, Video, Workspace

HALVES = "def propose(video):\n    return [(0, 6), (6, video.duration_seconds + 0.2)]\n"
MODEL = """
class Model:
    @staticmethod
    def train(examples, folder):
        assert examples[0].sentence.embedding.shape == examples[0].video.embeddings.shape[1:]
        if not (folder / "progress").exists():
            (folder / "progress").write_text("3")
            raise KeyboardInterrupt
        return {"end": int((folder / "progress").read_text())}

    def __init__(self, weights):
        self.end = weights["end"]

    def locate(self, video, sentence):
        print("thinking about", video.name, len(video.pictures))
        return [(5, 6, 0.1), (1, self.end, 0.9)]
"""


def use(workspace, code, *stages, **params):
    (workspace / "mine.py").write_text(dedent(code))
    return update(
        workspace, *stages, params={key.replace("_", ".", 1): value for key, value in params.items()}
    )


def spans_of(workspace, video):
    found = rows(
        workspace, f"select start_seconds, end_seconds from events where video = '{video}' order by all"
    )
    return [tuple(row.values()) for row in found]


def test_events_are_cached_by_video_and_stale_when_the_code_or_what_it_imports_changes(workspace):
    (workspace / "settings.py").write_text("CUT = 6\n")
    code = "def propose(video):\n    from settings import CUT\n    yield from [(0, CUT), (CUT, 12.2)]\n"
    use(workspace, code, "events", events_method="mine:propose")
    assert spans_of(workspace, "a.mp4") == [(0, 6), (6, 12)]
    write_scenes(workspace / "videos/new.mp4", seed=10)
    assert videos_computed(update(workspace, "events"))["events"] == 1

    (workspace / "unrelated.py").write_text("")
    assert "events" not in Workspace(workspace).status().stale
    (workspace / "settings.py").write_text("CUT = 4\n")
    assert Workspace(workspace).status().stale["events"] == ["its plug-in changed"]
    assert stages_run(update(workspace, "events")) == ["events"]
    assert spans_of(workspace, "a.mp4") == [(0, 4), (4, 12)]
    assert not list(workspace.rglob("__pycache__"))


def test_a_plug_in_sees_the_name_and_the_frames_and_is_asked_again_after_a_rename(workspace):
    code = """
    from clips import number_of

    def propose(video):
        assert video.embeddings.shape == (12, 32) and video.times[0] == 0.5
        assert [number_of(picture) for picture in video.pictures][::-5] == [57, 32, 7]
        assert [number_of(video.pictures[-1]), *map(number_of, video.pictures[1:3])] == [57, 7, 12]
        return [(0, len(video.name))]
    """
    use(workspace, code, "events", events_method="mine:propose")
    (workspace / "videos/a.mp4").rename(workspace / "videos/abc.mp4")
    assert videos_computed(update(workspace, "events")) == {"frames": 0, "events": 1}
    assert spans_of(workspace, "abc.mp4") == [(0, 7)]


def test_an_installed_package_works_and_editing_it_counts(workspace, tmp_path, monkeypatch):
    (tmp_path / "site/lab").mkdir(parents=True)
    (tmp_path / "site/lab/__init__.py").touch()
    (tmp_path / "site/lab/cuts.py").write_text(HALVES)
    monkeypatch.syspath_prepend(tmp_path / "site")
    update(workspace, "events", params={"events.method": "lab.cuts:propose"})
    assert spans_of(workspace, "b.mp4") == [(0, 6), (6, 12)]
    (tmp_path / "site/lab/cuts.py").write_text(HALVES + "# Edited.\n")
    assert Workspace(workspace).status().stale["events"] == ["its plug-in changed"]


def test_a_failure_has_its_own_traceback_and_the_videos_name_and_the_rest_is_kept(workspace):
    last = column(workspace, "select video from videos order by video_id desc")[0]
    code = f"""
    import os

    def propose(video):
        return [(0, 1 / (video.name != {last!r} or "MENDED" in os.environ))]
    """
    (workspace / "mine.py").write_text(dedent(code))
    Workspace(workspace).init(params={"events.method": "mine:propose"})
    done = subprocess.run(["dvc", "repro", "events"], cwd=workspace, capture_output=True, text=True)
    said = done.stderr[done.stderr.index("error: ") :].splitlines()
    assert said[0] == f"error: The events stage failed. mine:propose failed on {last}:"
    assert [line for line in said if line.startswith("  File")] == [
        f'  File "{workspace}/mine.py", line 5, in propose'
    ]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MENDED", "1")
        assert videos_computed(update(workspace, "events")) == {"events": 1}


def test_what_cannot_be_used_is_named(workspace):
    mistakes = {
        "def propose(video): return [(0, 60)]": "gave .0, 60. on .*the video runs from 0 to 12 s",
        "def propose(video): return [(3, 1)]": "must run forwards",
        "def propose(video): return [(0, float('nan'))]": "must run forwards",
        "def propose(video): return [1, 2]": r"list of \(start, end\)",
        "def propose(video): pass": "gave None",
        "def propose(video): video.embeddings[0] = 0": "read-only",
        "def other(video): pass": "has no attribute 'propose'",
        "def propose(video:": "(?s)as it was imported.*SyntaxError",
    }
    for code, message in mistakes.items():
        with pytest.raises(MomentlabError, match=message):
            use(workspace, code, "events", events_method="mine:propose")
    with pytest.raises(MomentlabError, match=r"needs nowhere\.py in"):
        update(workspace, params={"events.method": "nowhere:propose"})
    with pytest.raises(MomentlabError, match="named as MODULE:NAME"):
        update(workspace, params={"events.method": "mine.propose"})


def test_nouns_and_verbs_become_labels(workspace):
    code = """
    def nouns(video, start, end):
        return [("cup", 0.25), "person"] if end <= 6 else []

    def verbs(video, start, end, nouns):
        return ["pick up"] if video.name == "a.mp4" else [("wash", 0.16, f"the {nouns[1]} is washed")]
    """
    methods = {"nouns_method": "mine:nouns", "verbs_method": "mine:verbs"}
    use(workspace, code, "label", **methods, label_least_confidence=1)  # Neither that nor a veto drops them.
    labels = rows(workspace, "select distinct query, nouns, said_by from pseudo_labels order by all")
    assert [tuple(label.values()) for label in labels] == [
        ("a person is picking up the cup", ["person", "cup"], "plugin"),
        ("the cup is washed", ["person", "cup"], "plugin"),
    ]
    assert column(workspace, "select max(end_seconds) from pseudo_labels") == [6]
    assert column(workspace, "select distinct source from (from nouns union all by name from verbs)") == [
        "plugin"
    ]


def test_a_model_resumes_is_scored_and_answers_and_readers_never_import_it(workspace, tmp_path):
    mark = tmp_path / "imported"
    code = f"open({str(mark)!r}, 'w').close()\n{MODEL}"
    with pytest.raises(KeyboardInterrupt):
        use(workspace, code, train_model="mine:Model")
    update(workspace)
    answers = "select distinct start_seconds, end_seconds from predictions where system = 'model'"
    assert rows(workspace, answers) == [{"start_seconds": 1, "end_seconds": 3}]
    done = momentlab(workspace, "search", "a dog", "--video=a", "--closest", "--top=1", "--json")
    assert done.stdout.startswith("[")
    assert '"end_seconds": 3.0' in done.stdout
    assert "thinking about a.mp4 12" in done.stderr

    mark.unlink()
    for command in (["sql", "from labels"], ["status"], ["export", "--format=csv", "--out", os.devnull]):
        momentlab(workspace, *command)
    assert not mark.exists()


def test_a_video_can_be_made_by_hand():
    video = Video("a.mp4", np.array([0, 1, 2, 2.5]), np.eye(3))
    assert (video.times.tolist(), video.duration_seconds) == ([0.5, 1.5, 2.25], 2.5)
    assert video.frames_between(1, 2.5) == slice(1, 3)
