import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from driving import call, column, commit, momentlab, rows, update

from momentlab import MomentlabError, Workspace
from momentlab.models.guided import learning
from momentlab.storage.corrections import CORRECTIONS
from momentlab.storage.journal import ConflictError


def test_verdicts_show_in_sql_and_exports_at_once_and_can_be_undone(workspace):
    library = Workspace(workspace)
    every = rows(workspace, "from labels order by label_id")
    kept, wrong, reworded = library.labels(most=3)
    assert kept["confidence"] == min(column(workspace, "select confidence from pseudo_labels"))
    assert library.correct(kept["label_id"])["verdict"] == "accepted"
    library.correct(wrong["label_id"], "rejected")
    edit = library.correct(reworded["label_id"], start_seconds=0.25, query="=the dog's\nbowl falls")
    assert (edit["verdict"], edit["verbs"]) == ("edited", ["fall"])

    assert column(workspace, "select verdict from corrections order by 1") == [
        "accepted",
        "edited",
        "rejected",
    ]
    assert len(library.labels(only_new=True)) == len(every) - 3
    assert library.export("csv", workspace / "out.csv") == len(every) - 1
    assert "'=the dog's bowl falls" in (workspace / "out.csv").read_text()
    with pytest.raises(MomentlabError, match="corrections are kept"):
        library.export("qvhighlights", workspace / "corrections.jsonl")
    for label in (kept, wrong, reworded):
        library.correct(label["label_id"], "unreviewed")
    assert rows(workspace, "from labels order by label_id") == every
    assert len((workspace / "corrections.jsonl").read_text().splitlines()) == 6


def test_two_writers_lose_nothing_and_a_stale_one_is_refused(workspace):
    labels = Workspace(workspace).labels(most=8)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda label: Workspace(workspace).correct(label["label_id"], revision=0), labels))
    assert column(workspace, "select count(*) from corrections") == [8]
    with pytest.raises(ConflictError):
        Workspace(workspace).correct(labels[0]["label_id"], "rejected", revision=0)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"query": " "}, "empty"),
        ({"end_seconds": 99}, "within 0 to 12"),
        ({"start_seconds": float("nan")}, "forwards"),
    ],
)
def test_impossible_corrections_are_refused(workspace, changes, message):
    library = Workspace(workspace)
    with pytest.raises(MomentlabError, match=message):
        library.correct(library.labels()[0]["label_id"], **changes)
    assert not library.layout.corrections.exists()


def test_a_damaged_file_is_named_and_left_alone(workspace):
    library = Workspace(workspace)
    path = library.layout.corrections
    first, second = library.labels(most=2)
    library.correct(first["label_id"])
    path.write_bytes(damaged := path.read_bytes() + b"<<<<<<< HEAD\n")
    with pytest.raises(MomentlabError, match=r"corrections\.jsonl, line 2"):
        library.correct(second["label_id"])
    assert path.read_bytes() == damaged


def test_they_outlast_renames_new_events_and_gc_and_are_trained_on(workspace, monkeypatch):
    library = Workspace(workspace)
    edited, *others = library.labels("a")
    library.correct(edited["label_id"], start_seconds=1.25, end_seconds=4.5, query="a dog runs")
    wrong = max(others, key=lambda label: label["end_seconds"] - label["start_seconds"])
    library.correct(wrong["label_id"], "rejected")
    saved = (workspace / "corrections.jsonl").read_bytes()
    assert library.status().stale["train"] == ["the corrections changed"]

    (workspace / "videos/a.mp4").rename(workspace / "videos/renamed.mp4")
    runs = []
    monkeypatch.setattr(learning, "train", lambda run, train=learning.train: runs.append(run) or train(run))
    done = update(workspace, params={"events.atomic": 4, "train.holdout": 0})
    assert "using your corrections: 1 edited, 1 rejected" in done.stderr
    trained_on = [(one.video.name, *one.spans[0], one.query) for one in runs[0].examples]
    assert ("renamed.mp4", 1.25, 4.5, "a dog runs") in trained_on
    assert [one.query for one in runs[0].examples if one.is_timed_by_person] == ["a dog runs"]
    assert len(trained_on) > column(workspace, "select count(*) from labels")[0]  # They are denser.
    library.gc()
    assert (workspace / "corrections.jsonl").read_bytes() == saved
    query = "select video, start_seconds, end_seconds from labels where query = 'a dog runs'"
    assert json.loads(momentlab(workspace, "sql", query, "--format=json").stdout) == [
        {"video": "renamed.mp4", "start_seconds": 1.25, "end_seconds": 4.5}
    ]
    counts = "select (select count(*) from pseudo_labels) - count(*) from labels where verdict = 'unreviewed'"
    assert column(workspace, counts)[0] >= 1
    for video, start, end, query in trained_on:  # The rejection has found the labels that took its place.
        is_alike = (video, query) == ("renamed.mp4", wrong["query"])
        assert not is_alike or start < wrong["start_seconds"] or end > wrong["end_seconds"]


def accept_and_commit_one_then_reject_five(workspace, between="true"):
    library = Workspace(workspace)
    first, *more = library.labels(most=5)
    library.correct(first["label_id"])
    commit(workspace)
    call(workspace, "sh", "-c", between)
    for label in (first, *more):
        library.correct(label["label_id"], "rejected")


@pytest.mark.parametrize(
    "loss",
    [
        "git checkout corrections.jsonl",
        "git stash --all",
        "git reset --hard HEAD~1",
        "git checkout . && git clean -fdx .momentlab",
        "git checkout . && rm -r .git/momentlab",
    ],
)
def test_verdicts_that_git_takes_away_are_put_back(workspace, loss, capsys):
    accept_and_commit_one_then_reject_five(workspace)
    layout = Workspace(workspace).layout
    before = CORRECTIONS.read(layout)
    call(workspace, "sh", "-c", loss)
    assert CORRECTIONS.read(layout) == before
    assert len(layout.corrections.read_text().splitlines()) == 6
    assert "now put back" in capsys.readouterr().err


def test_verdicts_outlast_applying_an_experiment(workspace):
    accept_and_commit_one_then_reject_five(workspace, between="dvc exp save --name e1")
    call(workspace, "dvc", "exp", "apply", "e1")
    done = momentlab(workspace, "sql", "select verdict from corrections", "--format=csv")
    assert done.stdout.split() == ["verdict", *["rejected"] * 5]
    assert "put back" in done.stderr


def test_a_visit_to_an_old_commit_shows_every_verdict_and_leaves_the_way_back_open(workspace):
    accept_and_commit_one_then_reject_five(workspace)
    commit(workspace)
    call(workspace, "git", "checkout", "HEAD~1")
    assert column(workspace, "select verdict from corrections") == ["rejected"] * 5
    call(workspace, "git", "checkout", "-")


def test_a_later_verdict_from_elsewhere_keeps_the_last_word(workspace):
    library = Workspace(workspace)
    [label] = library.labels(most=1)
    library.correct(label["label_id"], "rejected")
    ours = json.loads(library.layout.corrections.read_text())
    theirs = ours | {"verdict": "accepted", "saved_at": "2999-01-01T00:00:00+00:00"}
    library.layout.corrections.write_text(json.dumps(theirs) + "\r\n")
    assert rows(workspace, "select verdict, revision from corrections") == [
        {"verdict": "accepted", "revision": 2}
    ]
