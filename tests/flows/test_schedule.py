"""Against a real Prefect server on loopback."""

import base64
import json
import os
import re
import signal
import socket
import sqlite3
from contextlib import suppress
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import psutil
import pytest
from clips import write_scenes
from driving import column, momentlab, start, stop, wait_for

from momentlab import Workspace


def a_run_is_starting(server):
    with suppress(psutil.Error):
        return any(
            "prefect.engine" in child.cmdline() and 0.3 < sum(child.cpu_times()[:2]) < 0.8
            for child in psutil.Process(server.pid).children(recursive=True)
        )


def test_scheduled_runs_fire_pick_up_videos_and_fail_when_the_folder_goes(workspace, tmp_path):
    log = tmp_path / "log"
    Workspace(workspace).init(params={"matches.sentences": ["a door"], "matches.min_probability": 1e-9})
    server = start(workspace, "momentlab", "schedule", "--every", "9s", "--commit", log=log)
    try:
        address, password = wait_for(
            lambda: re.search(r"at (http\S+)\nIts password is (\S+)", log.read_text())
        ).groups()
        write_scenes(workspace / "videos/new.mp4", seed=10)
        wait_for(lambda: "new.mp4" in column(workspace, "select video from pseudo_labels"))
        revision = wait_for(
            lambda: re.search(r"1 new video; .*'a door'.*\nCommitted as (\w+)", log.read_text())
        )
        then = Workspace(workspace).sql("select video from old.matches", {"old": revision[1]})
        assert "new.mp4" in then["video"].to_pylist()
        assert "already serving" in momentlab(workspace, "schedule", "--every", "1h", fails=True).stderr

        (workspace / "videos").rename(workspace / "unmounted")

        def ask(what, headers, **body):
            headers = {"Content-Type": "application/json"} | headers
            request = Request(f"{address}/api/{what}/filter", json.dumps(body).encode(), headers)
            return json.load(urlopen(request))

        signed = {"Authorization": f"Basic {base64.b64encode(password.encode()).decode()}"}
        failed = wait_for(lambda: [run for run in ask("flow_runs", signed) if run["state_name"] == "Failed"])
        assert "is missing" in failed[0]["state"]["message"]
        assert len(column(workspace, "select video from videos")) == 4
        assert {"Completed", "Skipped"} <= {run["state_name"] for run in ask("flow_runs", signed)}
        assert any("evaluate" in artifact["data"] for artifact in ask("artifacts", signed))
        assert any("1 new video" in artifact["data"] for artifact in ask("artifacts", signed))
        named = {"event": {"name": ["momentlab.matches.found"]}}
        events = wait_for(lambda: ask("events", signed, filter=named)["events"])
        told = [match["video"] for event in events for match in event["payload"]["matches"]]
        assert sorted(told) == column(workspace, "select video from matches order by video")
        assert log.read_text().count("frames: 1 video computed") == 1
        with pytest.raises(HTTPError, match="401"):
            ask("flow_runs", {})

        # The same server now stands in for one that a user has set.
        (workspace / "unmounted").rename(tmp_path / "videos")
        theirs = os.environ | {"PREFECT_API_URL": f"{address}/api", "PREFECT_API_AUTH_STRING": password}
        momentlab(tmp_path, "-C", "other", "run", "scan", "--videos", "videos", env=theirs)
        assert any(run["parameters"]["workspace"].endswith("other") for run in ask("flow_runs", signed))
        assert not (tmp_path / "other/.momentlab/prefect/prefect.db").exists()
        wait_for(lambda: a_run_is_starting(server))  # The worst moment for a Ctrl-C.
        stop(server, signal.SIGINT)
    finally:
        stop(server)
    assert "Traceback" not in log.read_text()
    with sqlite3.connect(workspace / ".momentlab/prefect/prefect.db") as database:
        assert database.execute("select paused from deployment").fetchall() == [(1,)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "either --cron or --every"),
        (["--every", "soon"], "as in 15m"),
        (["--cron", "61 * * * *"], "cron"),
    ],
)
def test_mistakes_are_named(workspace, arguments, message):
    assert message in momentlab(workspace, "schedule", *arguments, fails=True).stderr


def test_a_server_that_is_set_but_down_is_named(workspace):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        down = os.environ | {"PREFECT_API_URL": f"http://127.0.0.1:{unused.getsockname()[1]}/api"}
        assert (
            "does not answer" in momentlab(workspace, "run", "scan", "--force", env=down, fails=True).stderr
        )
