import secrets
import shutil
import signal
import sys
from contextlib import suppress

import psutil
import pytest
import ray_cluster
from driving import all_tables, start, stop, wait_for


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    monkeypatch.setenv("RAY_AUTH_MODE", "token")
    monkeypatch.setenv("RAY_AUTH_TOKEN", secrets.token_hex())
    process = start(
        tmp_path, sys.executable, ray_cluster.__file__, str(tmp_path), log=tmp_path / "cluster.log"
    )
    try:
        yield (
            process,
            wait_for(lambda: (tmp_path / "address").exists() and (tmp_path / "address").read_text()),
        )
    finally:
        children = psutil.Process(process.pid).children(recursive=True)
        stop(process, signal.SIGKILL)
        for child in children:
            with suppress(psutil.Error):
                child.kill()


def busy_worker(process):
    with suppress(psutil.Error):
        children = psutil.Process(process.pid).children(recursive=True)
        return next((child for child in children if "ray::fill_shard" in "".join(child.cmdline()[:1])), None)
    return None


def test_two_nodes_give_a_local_runs_tables_also_when_a_worker_is_killed(
    cluster, finished, tiny_settings, tmp_path
):
    process, address = cluster
    workspace = tmp_path / "ws"
    log = tmp_path / "log"
    shutil.copytree(finished / "videos", workspace / "videos")
    run = start(
        workspace, "momentlab", "run", "--videos", "videos", "--ray", address, *tiny_settings, log=log
    )
    try:
        wait_for(
            lambda: "embed: 3 videos in 3 shards on 2 nodes" in log.read_text() or run.poll() is not None
        )
        assert run.poll() is None, log.read_text()
        wait_for(lambda: busy_worker(process)).kill()
        assert run.wait(400) == 0, log.read_text()
    finally:
        stop(run)
    assert log.read_text().count("3 videos in 3 shards") == 7
    # The workers left DVC only the assembling.
    assert log.read_text().count("3 videos computed, 0 reused; 3 done ahead of this stage") == 7
    assert all_tables(workspace) == all_tables(finished)
