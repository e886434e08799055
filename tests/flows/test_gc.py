"""`gc` frees what nothing needs, and keeps whatever something might."""

import shutil
from contextlib import suppress

import pytest
from clips import write_scenes
from driving import all_tables, call, commit, momentlab, momentlab_without_room, update, videos_computed

from momentlab import Workspace
from momentlab.tasks.shared import runner


def files_in(folder):
    return {path for path in folder.rglob("*") if path.is_file()}


def relabel(workspace, per_window):
    update(workspace, "label", params={"label.per_window": per_window})


def labels_at(workspace, revision):
    return Workspace(workspace).sql("from old.pseudo_labels", {"old": revision}).num_rows


@pytest.fixture
def littered(shared, finished, tmp_path):
    """A video has come and gone, and no commit ever held it."""

    def make(folder):
        shutil.copytree(finished, folder, dirs_exist_ok=True)
        write_scenes(folder / "videos/brief.mp4", seed=10)
        update(folder, "events")
        (folder / "videos/brief.mp4").unlink()
        update(folder, "events")

    call(tmp_path, "cp", "-a", shared("littered", make), "littered")  # It keeps the hard links.
    return tmp_path / "littered"


def test_a_dry_run_says_what_a_real_one_frees_and_that_needs_no_room(littered):
    library = Workspace(littered)
    tables = all_tables(littered)
    before = files_in(littered)
    assert "Would delete 3 files from the store" in momentlab(littered, "gc", "--dry-run").stderr
    promised = library.gc(dry_run=True)
    sizes = {path: (path.stat().st_ino, path.stat().st_size) for path in before}
    assert files_in(littered) >= before

    assert "Freed" in momentlab_without_room(littered, 0, "gc").stderr
    left = files_in(littered)
    gone = {sizes[path] for path in before - left} - {sizes[path] for path in before & left}
    assert sum(size for _, size in gone) == promised > 0
    assert all_tables(littered) == tables
    assert library.status().stale == {}
    assert library.gc() == 0


@pytest.mark.parametrize("linked", [".dvc/cache", ".dvc/cache/files"])
def test_a_cache_behind_a_link_is_left_alone(littered, tmp_path, linked):
    (littered / linked).rename(tmp_path / "shared")
    (littered / linked).symlink_to(tmp_path / "shared")
    before = files_in(tmp_path / "shared")
    Workspace(littered).gc()
    assert files_in(tmp_path / "shared") == before


def test_a_cache_that_another_workspace_borrows_is_left_alone(workspace, finished, tmp_path):
    borrower = shutil.copytree(finished, tmp_path / "borrower")
    shutil.rmtree(borrower / ".dvc/cache")
    (borrower / ".dvc/cache").symlink_to(workspace / ".dvc/cache")
    relabel(borrower, 1)
    Workspace(workspace).gc()
    assert Workspace(borrower).sql("from pseudo_labels").num_rows == 6


def test_what_is_not_ours_stays_in_our_cache(littered):
    theirs = littered / ".dvc/cache/files/md5/ab" / ("c" * 30)
    theirs.parent.mkdir(exist_ok=True)
    theirs.write_text("another project's data")
    assert Workspace(littered).gc() > 0
    assert theirs.exists()


def test_results_that_only_an_older_stash_names_stay(workspace):
    for per_window in (1, 2):
        relabel(workspace, per_window)
        call(workspace, "git", "stash")
    Workspace(workspace).gc()
    assert [labels_at(workspace, f"stash@{{{number}}}") for number in (0, 1)] == [12, 6]


def test_older_commits_results_stay_after_the_workspace_is_moved(finished, tmp_path):
    shutil.copytree(finished, tmp_path / "old", ignore=shutil.ignore_patterns(".git"))
    call(tmp_path, "git", "init")
    relabel(tmp_path / "old", 1)
    commit(tmp_path)
    call(tmp_path, "git", "mv", "old", "new")
    relabel(tmp_path / "new", 2)
    commit(tmp_path)
    Workspace(tmp_path / "new").gc()
    (tmp_path / "new/dvc.lock").write_text(call(tmp_path, "git", "show", "HEAD~1:old/dvc.lock").stdout)
    assert Workspace(tmp_path / "new").sql("from pseudo_labels").num_rows == 6


def test_a_run_that_died_in_its_first_stale_stage_keeps_its_progress(workspace, monkeypatch):
    def die_after_two(job, slots, fill=runner.fill):
        fill(job, slots[:2])
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, suppress(KeyboardInterrupt):
        patch.setattr(runner, "fill", die_after_two)
        update(workspace, "embed", params={"embed.magnify": False})
    Workspace(workspace).gc()
    assert videos_computed(update(workspace, "embed")) == {"embed": 1}
