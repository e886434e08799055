"""The page, in Chromium, against `momentlab ui`."""

import re
import shutil

import pytest
from browsing import chromium, needs_chromium, serving, watched_page
from clips import numbered, write_clip
from driving import momentlab, update
from playwright.sync_api import expect

MARKUP = "<img src=x onerror=alert(1)> & #1?.avi"

pytestmark = [needs_chromium, pytest.mark.xdist_group("page")]


@pytest.fixture(scope="module")
def site(finished, tmp_path_factory):
    folder = shutil.copytree(finished, tmp_path_factory.mktemp("site") / "library")
    write_clip(folder / "videos" / MARKUP, map(numbered, range(5 * 25)), "mpeg4", rate=5)
    (folder / "videos/empty.mp4").touch()
    update(folder, params={"events.window_seconds": 48, "train.model": "similarity"})
    with serving(folder) as address:
        yield address


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def page(browser, site):
    with watched_page(browser, site) as opened:
        yield opened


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
    expect(page.locator(".controls .clock")).to_have_text(re.compile(r"0:2[1-5]"))
    assert page.locator("img[src=x]").count() == 0


def test_a_videos_page_says_why_a_sentence_won_and_takes_a_new_label(page):
    page.goto("/video?video=b.mp4")
    expect(page.locator(".hearing").first).to_contain_text("From nouns and verbs")
    page.get_by_role("button", name="Add a label").click()
    page.get_by_label("New label").fill("a <b>fox</b> jumps")
    page.get_by_label("End in seconds").fill("99")
    page.get_by_role("button", name="Save label").click()
    expect(page.get_by_role("alert")).to_contain_text("within 0 to 12")
    page.get_by_label("End in seconds").fill("11.5")
    page.keyboard.press("Enter")
    added = page.locator("button.label", has_text="a <b>fox</b> jumps")
    expect(added).to_contain_text("added")
    page.reload()
    expect(added).to_contain_text("added")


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
    expect(page.get_by_text("Only people's labels can tell.")).to_be_visible()
    expect(page.get_by_role("row", name="time covered")).to_be_visible()


def test_an_empty_workspace_says_what_to_do(page, tmp_path):
    momentlab(tmp_path, "init")
    with serving(tmp_path) as address:
        for view in ("search", "videos", "review", "sql", "runs"):
            page.goto(f"{address}/{view}")
            expect(page.locator("main")).to_contain_text("momentlab run")
    page.get_by_role("link", name="Videos").click()
    expect(page.get_by_role("alert")).to_contain_text("does not answer")
