"""The page, in Chromium, against `momentlab ui`."""

import re
import shutil
from contextlib import contextmanager

import pytest
from clips import numbered, write_clip
from driving import call, column, momentlab, rows, start, stop, wait_for
from playwright.sync_api import expect, sync_playwright

MARKUP = "<img src=x onerror=alert(1)> & #1?.avi"
QUIET = "gpu quic background-networking component-update sync".split()

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not on the PATH")
expect.set_options(timeout=60_000)


@contextmanager
def serving(folder):
    server = start(folder, "momentlab", "ui", "--port", "0", log=(log := folder / "ui.log"))
    try:
        yield wait_for(lambda: re.search(r"Open (\S+)/\n", log.read_text()))[1]
    finally:
        stop(server)
    assert "Traceback" not in log.read_text()


@pytest.fixture(scope="module")
def site(finished, tmp_path_factory):
    folder = shutil.copytree(finished, tmp_path_factory.mktemp("site") / "library")
    write_clip(folder / "videos" / MARKUP, map(numbered, range(5 * 25)), "mpeg4", rate=5)
    (folder / "videos/empty.mp4").touch()
    call(folder, "dvc", "repro")
    with serving(folder) as address:
        yield folder, address


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=[f"--disable-{what}" for what in QUIET]
        )


@pytest.fixture
def page(browser, site):
    context, faults = browser.new_context(base_url=site[1]), []
    context.set_default_timeout(60_000)
    context.on("weberror", lambda error: faults.append(error.error))
    context.on("dialog", lambda dialog: faults.append(dialog.message))
    context.on(
        "request", lambda request: request.url.startswith("http://127.0.0.1:") or faults.append(request.url)
    )
    yield context.new_page()
    context.close()
    assert not faults


def test_a_search_has_an_address_and_its_results_play_with_curve_and_boxes(page):
    page.goto("/")
    page.get_by_label("Sentence").fill("a dog & <b>cat</b>")
    page.keyboard.press("Enter")
    expect(page).to_have_url(re.compile(r"/search\?q=a\+dog"))
    page.goto(page.url + "&closest=true&video=a.mp4")
    expect(page.get_by_label("Sentence")).to_have_value("a dog & <b>cat</b>")
    page.locator(".result").first.click()
    expect(page.get_by_role("button", name="Pause")).to_be_visible()
    expect(page.locator(".timeline .curve")).to_be_attached()
    page.get_by_label("Boxes").check()
    expect(page.locator(".picture .box")).to_be_visible()


def test_an_avi_plays_across_its_stretches_and_its_name_stays_text(page):
    page.goto("/videos")
    page.get_by_role("link", name=MARKUP).click()
    expect(page.locator("h1")).to_have_text(MARKUP)
    expect(page.get_by_role("heading", name="Nouns", exact=True)).to_be_visible()
    expect(page.locator(".matrix img")).to_have_js_property("naturalWidth", 25)
    expect(page.locator("video")).to_have_js_property("videoWidth", 192)
    timeline = page.locator(".timeline")
    timeline.click(position={"x": timeline.bounding_box()["width"] * 19 / 25, "y": 10})
    page.get_by_role("button", name="Play").click()
    expect(page.locator(".clock")).to_have_text(re.compile(r"0:2[1-5]"))
    assert page.locator("img[src=x]").count() == 0


def test_correcting_by_keyboard_and_mouse_with_undo_and_two_tabs(page, site):
    other = page.context.new_page()
    for tab in (other, page):
        tab.goto("/review")
        expect(tab.get_by_label("Query")).not_to_be_empty()
    for key in "axu":
        page.keyboard.press(key)
    expect(page.locator(".status")).to_have_text("Undone.")
    assert column(site[0], "select verdict from corrections") == ["accepted"]

    page.locator("[data-end=start_seconds]").drag_to(
        page.locator(".timeline"), target_position={"x": 1, "y": 10}
    )
    page.keyboard.press("ArrowRight")
    page.keyboard.press("e")
    expect(page.get_by_label("Query")).to_be_focused()
    page.keyboard.type("a <b>fox</b> jumps\n")
    expect(page.locator(".status")).to_have_text("Saved: “a <b>fox</b> jumps” is edited.")
    [edited] = rows(site[0], "select start_seconds, query from labels where verdict = 'edited'")
    assert edited == {"start_seconds": pytest.approx(0.5, abs=0.1), "query": "a <b>fox</b> jumps"}

    other.get_by_role("button", name="Reject", exact=True).click()
    expect(other.locator(".status")).to_contain_text("changed elsewhere")
    expect(other.locator(".caption .tag")).to_have_text("accepted")


def test_sql_rows_play_and_mistakes_are_shown(page):
    page.goto("/sql")
    page.locator("td").get_by_role("button", name="Play").first.click()
    expect(page.locator(".screen video")).to_have_js_property("videoWidth", 192)
    page.get_by_label("SQL").fill("from lables")
    page.keyboard.press("Control+Enter")
    expect(page.get_by_role("alert")).to_contain_text("labels")


def test_runs_and_no_view_is_wider_than_a_phone(page):
    page.set_viewport_size({"width": 375, "height": 700})
    for path in ("/search?q=dog&closest=true", "/videos", "/video?video=a.mp4", "/review", "/sql", "/runs"):
        page.goto(path)
        expect(page.locator(".panel, .card").first).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") == 375, path
    expect(page.get_by_role("row", name="empty.mp4")).to_contain_text("the file is empty")
    expect(page.get_by_text("This is not accuracy.")).to_be_visible()


def test_an_empty_workspace_says_what_to_do(page, tmp_path):
    momentlab(tmp_path, "init")
    with serving(tmp_path) as address:
        for view in ("search", "videos", "review", "sql", "runs"):
            page.goto(f"{address}/{view}")
            expect(page.locator("main")).to_contain_text("momentlab run")
    page.get_by_role("link", name="Videos").click()
    expect(page.get_by_role("alert")).to_contain_text("does not answer")
