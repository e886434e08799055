"""The page, in Chromium, against `momentlab ui`."""

import csv
import re
import shutil

import pytest
from browsing import chromium, needs_chromium, serving, watched_page
from clips import numbered, write_clip
from driving import momentlab, update
from playwright.sync_api import expect
from voices import write_subtitles

MARKUP = "<img src=x onerror=alert(1)> & #1?.avi"

pytestmark = [needs_chromium, pytest.mark.xdist_group("page")]


@pytest.fixture(scope="module")
def site(finished, tmp_path_factory):
    folder = shutil.copytree(finished, tmp_path_factory.mktemp("site") / "library")
    write_clip(folder / "videos" / MARKUP, map(numbered, range(5 * 25)), "mpeg4", rate=5)
    (folder / "videos/empty.mp4").touch()
    params = {"events.window_seconds": 48, "train.model": "similarity", "matches.sentences": ["a <b>dog</b>"]}
    write_subtitles(
        folder / "videos/b.en.srt", [(1, 3, "Welcome &lt;b&gt;back."), (8, 10, "Now the budget.")]
    )
    write_subtitles(folder / "videos/b.de.srt", [(1, 3, "Willkommen.")])
    update(folder, params=params | {"speech.subtitles": True, "passages.model": None})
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


def test_a_search_keeps_its_state_in_the_address_and_plays_with_curve_and_boxes(page):
    page.goto("/search?video=a.mp4")
    expect(page.locator(".notice .chip").first).to_have_attribute("href", re.compile(r"video=a\.mp4"))
    page.goto("/")
    page.get_by_label("Sentence").fill("a dog & <b>cat</b>")
    page.keyboard.press("Enter")
    expect(page).to_have_url(re.compile(r"/search\?q=a\+dog"))
    page.goto(page.url + "&closest=true&top=2")
    expect(page.get_by_label("Sentence")).to_have_value("a dog & <b>cat</b>")
    second = page.locator(".result").nth(1)
    second.click()
    expect(page.get_by_role("button", name="Pause")).to_be_visible()
    expect(page.locator(".timeline .curve")).to_be_attached()
    playing = page.locator("video").element_handle()
    page.get_by_role("button", name="More results").click()
    expect(page.locator(".result").nth(2)).to_be_visible()
    assert playing.evaluate("video => video.isConnected")
    page.get_by_label("Boxes").check()

    span = second.locator(".time").inner_text()
    page.get_by_role("link", name="Inspect").click()
    expect(page.get_by_role("button", name="Searched for “a dog & <b>cat</b>”")).to_contain_text(span)
    expect(page.locator(".timeline .sought")).to_be_visible()
    for come_back in (page.go_back, page.reload):
        come_back()
        expect(second).to_have_attribute("aria-pressed", "true")
        expect(page.locator(".result").nth(2)).to_be_visible()
        expect(page.get_by_label("Boxes")).to_be_checked()
    page.goto("/search?q=a+person&closest=true&boxes=true")  # The tiny detector finds no dog.
    page.get_by_role("button", name="Play").click()
    expect(page.locator(".picture .box")).to_be_visible()


def test_options_reach_the_search_and_weak_results_say_so(page):
    page.goto("/")
    expect(page.locator(".standing a")).to_have_text(re.compile(r"a <b>dog</b> · (\d+ match|none so far)"))
    expect(page.locator(".standing a")).to_have_attribute("href", re.compile("all=true"))
    page.get_by_label("Sentence").fill("a dog\n\n a cat ")
    page.get_by_text("Options").click()
    page.get_by_label("Every occurrence").check()
    page.get_by_label("Least probability").fill("0")
    page.get_by_label("Only in videos").fill(f"b.mp4\n{MARKUP}")
    page.get_by_label("Where").fill("duration_seconds > 20")
    page.keyboard.press("Enter")
    expect(page.locator(".group h2")).to_have_text(["a dog", "a cat"])
    assert set(page.locator(".result .name[title]").all_inner_texts()) == {MARKUP}
    expect(page.get_by_label("Only in videos")).to_have_value(f"b.mp4\n{MARKUP}")
    page.get_by_label("Since").fill("the twelfth of never")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("the twelfth of never")

    # The tiny models' probabilities mean nothing.
    weak = {"query": "a dog", "video": "a.mp4", "start_seconds": 1, "end_seconds": 2, "score": 0.1}
    weak |= {"probability": 0.499, "weak": True}
    page.route("**/api/search?*", lambda route: route.fulfill(json=[weak]))
    page.goto("/search?q=a+dog")
    expect(page.locator(".card.weak")).to_contain_text("49% weak")
    expect(page.get_by_text("more likely wrong than right")).to_be_visible()
    expect(page.get_by_label("Since")).to_be_hidden()

    # A result whose ends have moved since it was marked.
    page.request.post("/api/marks", data=weak | {"end_seconds": 3, "verdict": "right"})
    weak["mark"] = "right"
    page.reload()
    page.get_by_role("button", name="Mark as right", pressed=True).click()
    expect(page.get_by_text("0 marks")).to_be_visible()


def test_marks_keep_cards_in_place_outlive_a_failed_save_and_can_be_undone(page):
    def saved():
        return [mark["verdict"] for mark in page.request.get("/api/marks?q=a+fox").json()]

    page.goto("/search?q=a+fox&closest=true&top=3")
    cards = page.locator(".card")
    expect(cards).to_have_count(3)
    for key in "xaxu":
        page.keyboard.press(key)
    expect(page.locator(".result .tags")).to_have_text(["wrong", "right", ""])
    with page.expect_download() as download:
        page.get_by_text("Download").click()
        page.get_by_role("button", name="Save").click()
    rows = csv.DictReader(download.value.path().read_text(encoding="utf-8-sig").splitlines())
    assert [row["mark"] for row in rows] == ["right", ""]
    page.get_by_role("button", name="Rank again").click()
    expect(page.get_by_role("button", name="Rank again")).to_be_hidden()
    expect(page.get_by_text("2 marks")).to_be_visible()
    expect(page.locator(".card.wrong")).to_have_count(0)
    assert saved() == ["wrong", "right"]

    page.route("**/api/marks", lambda route: route.abort())
    page.get_by_text("2 marks").click()
    page.get_by_role("button", name="Unmark").first.click()
    expect(page.get_by_role("alert")).to_contain_text("Not saved")
    page.unroute("**/api/marks")
    page.reload()
    page.get_by_role("button", name="Retry").click()
    expect(page.get_by_text("1 mark", exact=True)).to_be_visible()
    assert saved() == ["right"]


def test_a_box_moves_and_is_drawn_only_near_the_frames_that_have_one(page):
    page.goto("/videos")
    boxes = [
        {"start_seconds": step, "time_seconds": step + 0.5, "end_seconds": step + 1, "x0": step / 8}
        for step in (2, 3, 6)
    ]
    lefts = page.evaluate(
        """async ([boxes, times]) => {
            const { boxAt } = await import("/page/track.js");
            return times.map((time) => boxAt(boxes, time)?.x0 ?? null);
        }""",
        [boxes, [1.9, 2, 3, 4, 4.1, 5.9, 6.5, 7.1]],
    )
    assert lefts == [None, 1.5 / 8, 2.5 / 8, 3.5 / 8, None, None, 6 / 8, None]


def test_an_avi_plays_across_its_stretches_and_its_name_stays_text(page):
    page.goto("/videos")
    page.get_by_label("Filter by name").fill("  #1?.avi ")
    page.keyboard.press("Enter")
    expect(page.locator(".card")).to_have_count(1)
    expect(page.locator(".card")).to_contain_text("by its file's date")
    page.get_by_role("link", name=MARKUP).click()
    expect(page.locator("h1")).to_have_text(MARKUP)
    expect(page.locator(".title")).to_contain_text("by its file's date")
    expect(page.get_by_role("heading", name="Nouns", exact=True)).to_be_visible()
    expect(page.locator(".matrix img")).to_have_js_property("naturalWidth", 25)
    expect(page.locator("video")).to_have_js_property("videoWidth", 192)
    timeline = page.locator(".timeline")
    timeline.click(position={"x": timeline.bounding_box()["width"] * 19 / 25, "y": 10})
    page.get_by_role("button", name="Play").click()
    expect(page.locator(".controls .clock")).to_have_text(re.compile(r"0:2[1-5]"))
    assert page.locator("img[src=x]").count() == 0


def test_on_a_phone_a_videos_page_shows_what_plays_and_back_returns_to_the_place(page):
    page.set_viewport_size({"width": 390, "height": 400})
    page.goto("/videos")
    last = page.locator("a.card").last
    last.scroll_into_view_if_needed()
    place = page.evaluate("scrollY")
    last.click()
    expect(page.locator("h1")).to_be_in_viewport()
    page.go_back()
    expect(last).to_be_in_viewport()
    assert page.evaluate("scrollY") == place > 0

    page.goto("/video?video=a.mp4")
    clock = page.locator(".controls .clock")
    page.locator(".strip button", has_text="0:10.2").click()
    expect(clock).to_have_text("0:10.2")
    page.get_by_role("button", name="Play").click()
    expect(clock).to_have_text("0:12.0")
    for key, time in (("Home", "0:00.0"), ("PageUp", "0:10.0"), ("ArrowLeft", "0:09.0")):
        page.get_by_role("slider", name="Timeline").press(key)
        expect(clock).to_have_text(time)

    event = page.locator(".event").last
    event.click()
    expect(page.locator(".stage")).to_be_in_viewport(ratio=1)
    page.reload()
    expect(event).to_have_attribute("aria-pressed", "true")
    expect(page.locator(".meanings").first).to_contain_text("The word matches the frames")
    expect(page.locator(".detections figcaption").first).to_be_visible()
    cut_off = "parts => parts.filter(part => part.scrollWidth > part.clientWidth).map(part => part.innerText)"
    assert page.locator(".word > *, .event > *, .label > *, figcaption").evaluate_all(cut_off) == []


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


def test_sql_rows_play_mistakes_are_pointed_at_and_the_text_is_kept(page):
    page.goto("/sql")
    page.locator("td").get_by_role("button", name="Play").first.click()
    expect(page.locator(".screen video")).to_have_js_property("videoWidth", 192)
    editor = page.get_by_label("SQL")
    editor.fill("select video,\n\twidth, hieght from videos")
    page.keyboard.press("Control+Enter")
    word, caret = page.locator("[role=alert] pre").evaluate(
        """({ firstChild: text }) => ["hieght", "^^^^^^"].map((sought) => {
            const place = text.data.lastIndexOf(sought);
            const letter = new Range();
            letter.setStart(text, place);
            letter.setEnd(text, place + 1);
            return letter.getBoundingClientRect().left;
        })"""
    )
    assert caret == pytest.approx(word, abs=1)
    editor.fill("explain select height from videos")
    page.get_by_role("button", name="Try again").click()
    expect(page.locator("pre")).to_contain_text("Parquet", ignore_case=True)
    editor.fill("select 'half typed")
    for view in ("Videos", "SQL"):
        page.get_by_role("link", name=view).click()
    expect(editor).to_have_value("select 'half typed")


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


def test_speech_is_quoted_and_a_click_on_a_line_of_the_transcript_plays_it(page):
    page.goto("/search?q=welcome&found_in=speech")
    expect(page.locator(".result q")).to_have_text(["Welcome <b>back."])
    expect(page.locator(".spoken [aria-current]")).to_contain_text("Welcome <b>back.")
    page.get_by_role("button", name="Now the budget.").click()
    expect(page.locator(".spoken [aria-current]")).to_contain_text("Now the budget.")
    expect(page.get_by_label("Sound")).to_be_checked()
    assert page.locator("video").evaluate("video => video.currentTime") >= 8
    page.get_by_label("Track").select_option(label="German, subtitle file")
    expect(page.locator(".spoken .words")).to_have_text(["Willkommen."])
    page.get_by_role("link", name="Inspect").click()
    expect(page.get_by_role("heading", name="Labels")).to_be_visible()
    expect(page.get_by_role("heading", name="Transcript")).to_be_visible()
