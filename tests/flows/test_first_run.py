"""A long first run can be searched as it goes, and says how long it has left."""

import os
import re

import pytest
from browsing import chromium, needs_chromium, serving, watched_page
from clips import write_scenes
from driving import momentlab, start, stop, videos_computed, wait_for
from playwright.sync_api import expect

from momentlab import MomentlabError, Workspace, console
from momentlab.stages import STAGES
from momentlab.storage.forecast import Forecast
from momentlab.storage.layout import Layout

# The last video's decoder waits for a file, as if the video were long.
SLOW_DECODER = """
import os, time, av
def slow(file, *arguments, opener=av.open, **options):
    while file.path.name == {last!r} and not os.path.exists({gate!r}):
        time.sleep(0.05)
    return opener(file, *arguments, **options)
av.open = slow
"""


@needs_chromium
def test_search_and_the_page_answer_from_the_videos_done_so_far(tmp_path, tiny_params, monkeypatch):
    for seed in range(4):
        write_scenes(tmp_path / f"videos/{seed}.mp4", seed)
    workspace = Workspace(tmp_path)
    workspace.init(tmp_path / "videos", tiny_params)
    momentlab(tmp_path, "run", "scan")
    [last] = workspace.sql("select arg_max(video, video_id) from files").column(0).to_pylist()
    (tmp_path / "site").mkdir()
    (tmp_path / "site/sitecustomize.py").write_text(
        SLOW_DECODER.format(last=last, gate=str(tmp_path / "gate"))
    )

    with monkeypatch.context() as patch:
        patch.setenv("PYTHONPATH", str(tmp_path / "site"), prepend=os.pathsep)
        run = start(tmp_path, "momentlab", "run", "embed", log=tmp_path / "log")
    try:
        wait_for(lambda: workspace.searchable().has("embeddings") or run.poll() is not None)
        done = momentlab(tmp_path, "search", "a door", "--closest")
        assert re.search(r"[1-3] videos? cannot be searched yet", done.stderr)
        assert ".mp4" in done.stdout
        assert last not in done.stdout
        with pytest.raises(MomentlabError, match="has not been made yet"):
            workspace.sql("from embeddings")  # A table is whole, or it is not there.
        with serving(tmp_path) as address, chromium() as browser, watched_page(browser, address) as page:
            page.goto("/search?q=a+door&closest=true")
            expect(page.get_by_text("cannot be searched yet")).to_be_visible()
            expect(page.locator("main img").first).to_have_js_property("naturalWidth", 192)
    finally:
        stop(run)

    assert "The run stopped" in momentlab(tmp_path, "search", "a door", "--closest").stderr
    assert 1 <= videos_computed(momentlab(tmp_path, "run", "embed"))["embed"] <= 2
    assert len({one.video for one in workspace.search("a door", closest=True, top=50)}) == 4
    assert "cannot be searched" not in momentlab(tmp_path, "search", "a door").stderr
    assert not (tmp_path / ".momentlab/so-far").exists()


def test_the_forecast_is_of_every_stage_to_come_at_this_machines_pace(tmp_path):
    layout = Layout.at(tmp_path)
    Forecast(layout).begin(["embed", "captions", "events", "train"])
    forecast = Forecast(layout)
    forecast.reach("embed")
    forecast.video_seconds = 10_000
    forecast.observe("embed", 3 * STAGES["embed"].pace * 1000, video_seconds=1000)
    forecast.observe("events", 500, video_seconds=1000)
    usual = STAGES["captions"].pace * 10_000 + STAGES["train"].pace
    assert forecast.whole_run(60) == pytest.approx(60 + 3 * usual + 5000)
    assert Forecast(layout).seconds_left == pytest.approx(60 + 3 * usual + 5000, abs=30)


def test_a_stages_bar_shows_the_time_left_in_the_whole_run():
    with console.forecasting("embed", lambda own_seconds: own_seconds + 5 * 3600):
        own, other = (console.progress(None, label, 10, "frame") for label in ("embed", "sentences"))
        for _ in range(2):
            own.update(3)
            other.update(3)
            shown = [str(own), str(other)]
        assert "about 5 hours left in the run" in shown[0]
        assert "left in the run" not in shown[1]


def test_loading_a_model_is_not_taken_for_the_pace():
    with console.forecasting("embed", lambda own_seconds: own_seconds):
        bar = console.progress(None, "embed", 602, "frame")
        bar.start_t -= 100
        bar.update()
        assert "left in the run" not in str(bar)
        bar.start_t -= 300
        bar.update(301)
        assert "about 5 minutes left in the run" in str(bar)


def test_a_bar_shows_whole_numbers_up_to_its_total():
    bar = console.progress(None, "speech", 10, "s")
    bar.update(10.3)
    assert "10/10" in str(bar)
