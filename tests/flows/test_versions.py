"""Git and DVC, used as their own manuals describe."""

import json
import shutil

import pytest
import yaml
from clips import write_scenes
from driving import all_tables, call, column, commit, momentlab, update, videos_computed

from momentlab import Workspace


def test_a_clone_answers_after_a_pull_and_carries_on_without_recomputing(workspace, tmp_path):
    call(workspace, "dvc", "remote", "add", "--default", "storage", tmp_path / "remote")
    commit(workspace)
    call(workspace, "dvc", "push")
    clone = tmp_path / "clone"
    call(tmp_path, "git", "clone", workspace, clone)
    assert "dvc pull" in momentlab(clone, "sql", "from videos", fails=True).stderr
    call(clone, "dvc", "pull")
    assert all_tables(clone) == all_tables(workspace)
    assert (
        Workspace(clone).search("a door", closest=True)
        == Workspace(workspace).search("a door", closest=True)
        != []
    )
    assert "up to date" in momentlab(clone, "run").stderr

    write_scenes(workspace / "videos/new.mp4", seed=10)
    done = update(clone, "events", videos=workspace / "videos")
    assert videos_computed(done) == {"frames": 1, "embed": 1, "events": 1}


def test_old_labels_can_be_compared_and_brought_back(workspace):
    before = all_tables(workspace)
    update(workspace, params={"label.per_window": 1})
    commit(workspace)
    counts = (
        "select (select count(*) from old.pseudo_labels) as old, (select count(*) from pseudo_labels) as new"
    )
    compared = momentlab(workspace, "sql", counts, "--at", "old=HEAD~1", "--format", "json")
    assert json.loads(compared.stdout) == [{"old": len(before["pseudo_labels"]), "new": 6}]
    assert "labels.count" in call(workspace, "dvc", "metrics", "diff", "HEAD~1").stdout
    call(workspace, "git", "checkout", "HEAD~1")
    call(workspace, "dvc", "checkout")
    assert (all_tables(workspace), Workspace(workspace).status().stale) == (before, {})


def test_experiments_in_a_copy_and_in_place(finished, tmp_path):
    workspace = shutil.copytree(finished, tmp_path / "moved")
    before = all_tables(workspace)
    done = call(workspace, "dvc", "exp", "run", "--temp", "--name", "two", "-S", "label.per_window=2")
    assert not any(videos_computed(done).values())
    assert all_tables(workspace) == before
    difference = json.loads(call(workspace, "dvc", "metrics", "diff", "HEAD", "two", "--json").stdout)
    assert difference["metrics.json"]["labels.count"]["new"] == 12
    assert Workspace(workspace).sql("from other.pseudo_labels", {"other": "two"}).num_rows == 12
    call(workspace, "dvc", "exp", "run", "-S", "label.per_window=1", "label")
    assert column(workspace, "select count(*) from pseudo_labels") == [6]


def test_a_workspace_in_the_users_repository_leaves_it_alone(tmp_path, tiny_params):
    call(tmp_path, "git", "init")
    (tmp_path / ".gitignore").write_text("/ignored\n/videos\n")
    commit(tmp_path)
    (tmp_path / "staged.txt").write_text("mine")
    call(tmp_path, "git", "add", "staged.txt")
    write_scenes(tmp_path / "videos/a.mp4", seed=0)

    def theirs():
        texts = [(tmp_path / name).read_text() for name in (".gitignore", ".git/config")]
        return texts, call(tmp_path, "git", "ls-files", "--stage").stdout, call(tmp_path, "git", "log").stdout

    before = theirs()
    update(tmp_path / "inside", "frames", videos=tmp_path / "videos", params=tiny_params)
    momentlab(tmp_path, "-C", "ignored/ws", "init")
    assert theirs() == before
    assert not (tmp_path / "inside/.git").exists()
    assert "Create the workspace" in call(tmp_path / "ignored/ws", "git", "log").stdout
    untracked = call(tmp_path / "inside", "git", "ls-files", "--others", "--exclude-standard").stdout.split()
    assert untracked == [
        ".dvc/.gitignore",
        ".dvc/config",
        "data/.gitignore",
        "dvc.lock",
        "dvc.yaml",
        "params.yaml",
    ]


def test_files_of_the_user_are_never_taken_for_outputs(tmp_path):
    (tmp_path / "data/frames").mkdir(parents=True)
    assert "would be overwritten" in momentlab(tmp_path, "init", fails=True).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["data"]


@pytest.mark.parametrize(("workspace_at", "videos_at"), [(".", "."), (".", "my [videos]"), ("ws", "clips")])
def test_git_add_all_stages_no_video(tmp_path, workspace_at, videos_at):
    if workspace_at != ".":
        call(tmp_path, "git", "init")
    (tmp_path / videos_at).mkdir(exist_ok=True)
    Workspace(tmp_path / workspace_at).init(videos=tmp_path / videos_at)
    for name in ("a.mp4", "later/B.MOV", "notes.txt"):
        (tmp_path / videos_at / name).parent.mkdir(exist_ok=True)
        (tmp_path / videos_at / name).touch()
    call(tmp_path / workspace_at, "git", "add", "--all")
    staged = call(tmp_path, "git", "ls-files").stdout
    assert "notes.txt" in staged
    assert "a.mp4" not in staged
    assert "B.MOV" not in staged


def test_the_users_own_stages_and_parameters_stay_and_dvc_runs_them(workspace):
    (workspace / "count.sh").write_text("wc -c < data/pseudo_labels.parquet > size.txt\n")
    with (workspace / "params.yaml").open("a") as file:
        file.write("mine:\n  threshold: 3\n")
    needs = ["-d", "count.sh", "-d", "data/pseudo_labels.parquet", "-p", "mine.threshold"]
    call(workspace, "dvc", "stage", "add", "-n", "count", *needs, "-o", "size.txt", "sh count.sh")
    path = workspace / "dvc.yaml"
    theirs = path.read_text()
    path.write_text(theirs.replace("    - data/keys/events.json\n", ""))  # As another release had it.
    update(workspace)
    assert yaml.safe_load(path.read_text()) == yaml.safe_load(theirs)
    assert Workspace(workspace).results().complete
    Workspace(workspace).init(params={"label.per_window": 1})
    call(workspace, "dvc", "repro", "count")
    assert int((workspace / "size.txt").read_text()) > 0
    assert column(workspace, "select count(*) from pseudo_labels") == [6]  # That run is over.
