"""Whatever stops a run, readers keep their answers and the next run ends as an unbroken one would."""

import random
import re
import shutil
import signal
import time
from functools import partial
from itertools import cycle, islice

import numpy as np
import psutil
import pyarrow.parquet as pq
import pytest
from clips import write_clip, write_scenes
from driving import (
    all_tables,
    call,
    column,
    momentlab,
    momentlab_without_room,
    stage_process,
    stages_run,
    start,
    stop,
    update,
    videos_computed,
    wait_for,
)  # fmt: skip

from momentlab import Workspace

# For each stage: how many times to kill it, and about how many seconds its process lives.
KILLS = {
    "scan": (2, 0.5), "frames": (4, 1.6), "embed": (3, 1.2), "events": (2, 0.7), "nouns": (2, 1.2),
    "verbs": (2, 1.2), "label": (2, 0.7), "train": (2, 5), "evaluate": (2, 3),
}  # fmt: skip


def kill_points(generator):
    """Stages to wait for, and a delay. If a stage got through last time, the kill falls on a later one."""
    for place, (times, seconds) in cycle(enumerate(KILLS.values())):
        for delay in sorted(generator.uniform(0, seconds) for _ in range(times)):
            yield list(KILLS)[place:], delay


def has_reached(run, stages):
    return run.poll() is not None or any(stage_process(run, stage) for stage in stages)


@pytest.mark.parametrize(("kills", "stride"), [(3, 6), pytest.param(21, 1, marks=pytest.mark.slow)])
def test_kills_at_seeded_points(workspace, tmp_path, kills, stride):
    for seed in range(3, 7):
        write_scenes(workspace / f"videos/{seed}.mp4", seed, seconds=30 // stride)
    Workspace(workspace).init(params={"train.model": "psvl", "train.epochs": 4} if stride == 1 else {})
    pristine = shutil.copytree(workspace, tmp_path / "pristine")
    unbroken = shutil.copytree(workspace, tmp_path / "unbroken")
    update(unbroken)
    before = all_tables(workspace)
    expected = all_tables(unbroken)
    killed = status = 0

    for stages, delay in islice(kill_points(random.Random(0)), stride - 1, None, stride):
        # DVC gives up on a lock file that it was killed while writing. Only `run` restores it.
        through_flow = killed % 7 == 1 or status > 0
        run = start(
            workspace, *(("momentlab", "run") if through_flow else ("dvc", "repro")), log=tmp_path / "log"
        )
        wait_for(partial(has_reached, run, stages))
        time.sleep(delay)
        status = stop(run)
        assert status <= 0 or not through_flow, (tmp_path / "log").read_text()
        assert all_tables(workspace) in (before, expected)
        for path in (workspace / "data").rglob("*.parquet"):
            pq.read_table(path, partitioning=None)
        killed += status == -signal.SIGKILL
        if killed == kills:
            break
        if not status:  # A fast machine got to the end first.
            shutil.rmtree(workspace)
            shutil.copytree(pristine, workspace)

    update(workspace)
    assert all_tables(workspace) == expected
    assert (workspace / "data/model.safetensors").read_bytes() == (
        unbroken / "data/model.safetensors"
    ).read_bytes()


def test_during_a_run_readers_are_served_and_writers_refused_and_ctrl_c_is_clean(workspace, tmp_path):
    before = all_tables(workspace)
    found = Workspace(workspace).search("a door", closest=True)
    write_scenes(workspace / "videos/new.mp4", seed=10)
    run = start(workspace, "momentlab", "run", log=tmp_path / "log")
    try:
        wait_for(lambda: stage_process(run, "nouns")).suspend()
        assert not (workspace / "data/nouns").exists()
        assert (all_tables(workspace), Workspace(workspace).search("a door", closest=True)) == (before, found)
        assert f"Running: `momentlab run` (process {run.pid}" in momentlab(workspace, "status").stdout
        for command in ("run", "gc"):
            refusal = momentlab(workspace, command, fails=True).stderr
            assert f"held by `momentlab run` (process {run.pid}" in refusal
        assert re.search(
            r"blocked by:\s+\(PID \d+\).*momentlab", call(workspace, "dvc", "repro", fails=True).stderr
        )
        write_scenes(workspace / "videos/late.mp4", seed=11)
        stage_process(run, "nouns").resume()
        wait_for(lambda: stage_process(run, "verbs"))
        time.sleep(0.5)
        assert stop(run, signal.SIGINT) == 130
    finally:
        stop(run)
    assert "Traceback" not in (tmp_path / "log").read_text()
    assert all_tables(workspace) == before
    assert videos_computed(update(workspace, "nouns")) == {
        "frames": 1,
        "detections": 1,
        "embed": 1,
        "events": 1,
        "nouns": 1,
    }
    assert "late.mp4" in column(workspace, "select video from videos")


def test_killing_only_the_command_leaves_no_orphan(workspace, tmp_path):
    run = start(workspace, "momentlab", "run", "verbs", "--force", log=tmp_path / "log")
    wait_for(lambda: stage_process(run, "verbs"))
    time.sleep(1)
    children = psutil.Process(run.pid).children(recursive=True)
    run.kill()
    run.wait()
    wait_for(lambda: not any(child.is_running() and child.status() != "zombie" for child in children), 10)
    assert "verbs: 3 videos computed" not in (tmp_path / "log").read_text()


def test_a_stage_that_dies_once_is_retried(workspace, tmp_path):
    run = start(workspace, "momentlab", "run", "events", "--force", log=tmp_path / "log")
    wait_for(lambda: stage_process(run, "events")).kill()
    assert run.wait(240) == 0
    assert "Trying again" in (tmp_path / "log").read_text()


def test_a_failed_run_names_the_stage_and_the_cause(workspace):
    before = all_tables(workspace)
    (workspace / "truth.txt").write_text("a 0 1##fine\nnonsense\n")
    settings = ["--set=label.per_window=1", "--set=evaluate.annotations=truth.txt"]
    done = momentlab(workspace, "run", *settings, fails=True)
    assert done.stderr.splitlines()[-1].startswith("error: The evaluate stage failed.")
    assert "truth.txt, line 2" in done.stderr
    assert "Trying again" not in done.stderr
    assert all_tables(workspace) == before


def test_a_write_that_finds_no_room_loses_nothing(workspace, tmp_path):
    before = all_tables(workspace)
    noise = np.random.default_rng(0).integers(256, size=(30, 360, 480, 3), dtype=np.uint8)
    write_clip(workspace / "videos/large.mp4", noise, rate=1)
    write_scenes(workspace / "videos/short.mp4", seed=11)
    done = momentlab_without_room(workspace, 2048, "run", fails=True)
    assert re.search("The frames stage failed.*File too large", done.stderr)
    assert all_tables(workspace) == before
    update(workspace, "frames")
    assert not list(workspace.rglob("*.unfinished"))
    assert column(workspace, "select count(*) from frames") == [78]


def test_a_half_written_lock_file_is_restored(workspace):
    before = all_tables(workspace)
    lock = (workspace / "dvc.lock").read_text()
    (workspace / "dvc.lock").write_text(lock[: lock.index("md5: ", len(lock) // 2) + 2])
    assert all_tables(workspace) == before
    assert stages_run(momentlab(workspace, "run")) == []
    assert (workspace / "dvc.lock").read_text() == lock


@pytest.mark.parametrize("content", ["", "\0\0\0"])
def test_local_files_that_a_power_cut_spoilt_are_done_without(workspace, content):
    before = all_tables(workspace)
    for name in ("hashes", "results", "settings", "holder"):
        (workspace / f".momentlab/{name}.json").write_text(content)
    assert all_tables(workspace) == before
    assert Workspace(workspace).status().stale == {}
    assert stages_run(update(workspace, videos=workspace / "videos")) == []


@pytest.mark.parametrize(
    "command", [("momentlab", "run", "events", "--force"), ("momentlab", "stage", "verbs")]
)
def test_ctrl_c_as_a_stage_starts_prints_no_traceback(workspace, tmp_path, command):
    run = start(workspace, *command, log=tmp_path / "log")
    starting = wait_for(lambda: stage_process(run, "events")) if "run" in command else psutil.Process(run.pid)
    wait_for(lambda: sum(starting.cpu_times()[:2]) > 0.07)
    assert stop(run, signal.SIGINT) in (130, -signal.SIGINT)
    assert "Traceback" not in (tmp_path / "log").read_text()
    assert not starting.is_running() or starting.status() == "zombie"
