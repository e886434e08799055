"""Reviewing in Chromium, with slow, failed and refused saves."""

import shutil

import pytest
from browsing import chromium, needs_chromium, serving, watched_page
from driving import wait_for
from playwright.sync_api import expect

from momentlab import Workspace

pytestmark = [needs_chromium, pytest.mark.xdist_group("review")]


class Review:
    """The review of a library that has no verdicts yet. `labels` is its queue."""

    def __init__(self, page, library):
        self.page = page
        self.library = library
        self.labels = library.labels()
        self.status = page.locator(".status")
        self.query = page.get_by_label("Query")
        self.alert = page.get_by_role("alert")
        self._held = []
        self._is_holding = False
        # Set before the page loads, so that no save can slip past it.
        page.route("**/api/corrections", self._on_save)

    def _on_save(self, route):
        if self._is_holding:
            self._held.append(route)
        else:
            route.continue_()

    def open(self, path="/review"):
        self.page.goto(path)
        expect(self.query).to_be_visible()

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def reword(self, text):
        self.press("e")
        self.page.keyboard.type(text)

    def click(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()

    def hold_saves(self):
        self._is_holding = True

    def next_save(self):
        wait_for(lambda: self.page.evaluate("0") or self._held, 60)  # Playwright hears events during calls.
        return self._held.pop(0)

    def lose_answer(self):
        save = self.next_save()
        save.fetch()
        save.abort()

    def expect_showing(self, place):
        expect(self.page.locator(".item").nth(place)).to_have_attribute("aria-pressed", "true")

    def edit_elsewhere(self, label):
        self.library.correct(label["label_id"], start_seconds=label["start_seconds"] + 0.25)

    def saved(self, column="verdict"):
        """A column of the labels that have a verdict, by their place in the queue."""
        places = {label["label_id"]: place for place, label in enumerate(self.labels)}
        reviewed = [label for label in self.library.labels() if label["verdict"] != "unreviewed"]
        return {places[label["label_id"]]: label[column] for label in reviewed}

    def warns_before_unload(self):
        return not self.page.evaluate("dispatchEvent(new Event('beforeunload', { cancelable: true }))")


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture(scope="module")
def site(finished, tmp_path_factory):
    folder = shutil.copytree(finished, tmp_path_factory.mktemp("review") / "library")
    with serving(folder) as address:
        yield Workspace(folder), address


@pytest.fixture
def review(browser, site):
    library, address = site
    for label in library.labels():
        if label["verdict"] != "unreviewed":
            library.correct(label["label_id"], "unreviewed")
    with watched_page(browser, address) as page:
        opened = Review(page, library)
        opened.open()
        yield opened


def test_correcting_by_keyboard_and_mouse(review):
    review.press("a", "x", "u")
    expect(review.status).to_have_text("Undone.")
    assert review.saved() == {0: "accepted"}

    timeline = review.page.locator(".timeline")
    review.page.locator("[data-end=start_seconds]").drag_to(timeline, target_position={"x": 0, "y": 10})
    review.press("ArrowRight")
    review.reword("a <b>fox</b> jumps\n")
    expect(review.status).to_have_text("Saved: “a <b>fox</b> jumps” is edited.")
    expect(review.status).to_be_in_viewport(ratio=1)
    timeline_start = max(0, review.labels[1]["start_seconds"] - 20)
    assert review.saved("start_seconds")[1] == pytest.approx(timeline_start + 0.5, abs=0.1)
    assert not review.warns_before_unload()


def test_keys_act_at_once_behind_a_slow_save(review):
    review.hold_saves()
    review.press("a")
    review.reword("a box, unjoked\n")
    review.expect_showing(2)
    assert review.warns_before_unload()
    review.reword("axe")
    review.next_save().continue_()
    review.next_save().continue_()
    expect(review.status).to_have_text("Saved: “a box, unjoked” is edited.")
    expect(review.query).to_have_value("axe")
    expect(review.query).to_be_focused()
    assert review.saved() == {0: "accepted", 1: "edited"}


def test_a_double_click_gives_one_verdict(review):
    review.page.get_by_role("button", name="Accept", exact=True).dblclick()
    review.expect_showing(1)
    expect(review.status).to_contain_text("Saved")
    assert review.saved() == {0: "accepted"}


def test_a_failed_save_keeps_its_words_in_every_view_until_it_is_retried(review):
    review.hold_saves()
    review.reword("a fox jumps\n")
    review.next_save().fulfill(status=500, json={"detail": "No space left on device."})
    expect(review.alert).to_contain_text(review.labels[0]["query"])
    review.expect_showing(1)
    review.press("x")
    review.next_save().continue_()
    expect(review.status).to_contain_text("is rejected")
    review.press("k", "k", "x")
    expect(review.status).to_have_text("No space left on device. Settle that first.")
    expect(review.query).to_have_value("a fox jumps")

    review.page.get_by_role("link", name="Videos").click()
    review.page.reload()
    expect(review.alert).to_contain_text("a fox jumps")
    expect(review.alert).to_be_in_viewport(ratio=1)
    review.click("Retry")
    review.next_save().continue_()
    wait_for(lambda: not review.warns_before_unload())
    assert review.saved() == {0: "edited", 1: "rejected"}


def test_a_retry_after_a_lost_answer_counts_as_saved(review):
    review.hold_saves()
    review.reword("a  fox jumps \n")
    review.lose_answer()
    review.click("Retry")
    review.next_save().continue_()
    expect(review.status).to_have_text("Saved: “a fox jumps” is edited.")
    assert review.saved("revision") == {0: review.labels[0]["revision"] + 1}


@pytest.mark.parametrize("has_arrived", [False, True])
def test_undoing_a_failed_verdict_drops_just_that(review, has_arrived):
    review.hold_saves()
    review.press("a", "x")
    review.next_save().continue_()
    if has_arrived:
        review.lose_answer()
    else:
        review.next_save().abort()
    expect(review.alert).to_be_visible()
    review.press("u")
    if has_arrived:
        review.next_save().continue_()
    expect(review.status).to_have_text("Undone.")
    expect(review.alert).to_have_count(0)
    assert review.saved() == {0: "accepted"}


@pytest.mark.parametrize("keys", ["xx", "xa", "xux"])
def test_a_stale_tab_cannot_overwrite_an_edit_of_the_last_label(review, keys):
    last = review.library.labels("a.mp4")[-1]
    review.open("/review?video=a.mp4")
    review.page.locator(".item").last.click()
    review.edit_elsewhere(last)
    review.hold_saves()
    review.press(*keys)
    for _ in range(1 + keys.count("u")):
        review.next_save().continue_()
    expect(review.alert).to_contain_text("Theirs")
    expect(review.status).to_contain_text("changed elsewhere")
    review.press("x")
    expect(review.status).to_contain_text("Settle that first.")
    review.click("Keep theirs")
    expect(review.page.locator(".caption .tag")).to_have_text("edited")
    assert not review.warns_before_unload()
    assert list(review.saved().values()) == ["edited"]


def test_a_refused_save_can_be_forced_and_undoing_that_brings_theirs_back(review):
    review.edit_elsewhere(review.labels[0])
    theirs = review.saved("start_seconds")
    review.reword("a fox jumps\n")
    expect(review.alert).to_contain_text("Yours: “a fox jumps”")
    expect(review.alert).to_be_in_viewport(ratio=1)
    review.expect_showing(1)
    review.click("Save mine")
    expect(review.status).to_have_text("Saved: “a fox jumps” is edited.")
    review.press("u")
    expect(review.status).to_have_text("Undone.")
    assert review.saved("start_seconds") == theirs
    assert review.saved("query") == {0: review.labels[0]["query"]}


def test_undo_outlasts_a_reload_and_a_failure(review):
    review.press("a", "k", "x", "a")
    wait_for(lambda: not review.warns_before_unload())
    review.page.get_by_role("link", name="Videos").click()
    review.open()
    review.hold_saves()
    review.press("u")
    review.next_save().abort()
    expect(review.alert).to_contain_text("Not undone")
    for left in ({0: "rejected"}, {0: "accepted"}, {}):
        review.press("u")
        review.next_save().continue_()
        expect(review.status).to_have_text("Undone.")
        assert review.saved() == left


def test_undo_does_not_overwrite_a_later_edit(review):
    review.press("a")
    expect(review.status).to_contain_text("Saved")
    review.edit_elsewhere(review.labels[0])
    review.open("/review?video=" + review.labels[0]["video"])
    review.press("u")
    expect(review.alert).to_contain_text("changed elsewhere")
    assert review.saved() == {0: "edited"}


def test_the_last_verdict_of_a_library_can_be_undone(review):
    review.press("x")
    expect(review.status).to_contain_text("Saved")
    review.page.route(
        "**/api/review?*", lambda route: route.fulfill(json={"labels": [], "counts": {"rejected": 1}})
    )
    review.page.reload()
    review.click("Undo")
    expect(review.status).to_have_text("Undone.")
    assert review.saved() == {}


def test_drafts_stay_with_their_labels(review):
    review.press("Shift+ArrowLeft")
    review.reword("a fox jumps")
    review.query.blur()
    review.press("j", "ArrowRight", "Escape")
    expect(review.query).to_have_value(review.labels[1]["query"])
    expect(review.page.locator(".item .tag")).to_have_text(["unsaved"])
    assert review.warns_before_unload()
    review.press("k")
    expect(review.query).to_have_value("a fox jumps")
    review.open()
    review.press("a")
    expect(review.status).to_have_text("Saved: “a fox jumps” is edited.")
    assert review.saved("end_seconds") == {0: pytest.approx(review.labels[0]["end_seconds"] - 0.5, abs=0.01)}


def test_a_label_is_added_from_the_keyboard_and_can_be_reworded(review):
    review.press("n")
    review.page.keyboard.type("a fox exits")  # Its letters are no shortcuts here.
    review.press("Enter")
    expect(review.query).to_have_value("a fox exits")
    expect(review.page.get_by_text("0 rejected · 1 added")).to_be_visible()
    review.reword("a fox leaves")
    review.press("Enter")
    expect(review.status).to_have_text("Saved: “a fox leaves” is added.")
    [saved] = review.library.sql("select query, verdict, start_seconds from corrections").to_pylist()
    assert tuple(saved.values()) == ("a fox leaves", "added", review.labels[0]["start_seconds"])


def test_verdicts_on_the_random_sample_give_the_precision(review):
    review.page.get_by_role("link", name="Draw a random sample").click()
    expect(review.page.get_by_role("heading", name="A random sample")).to_be_visible()
    expect(review.query).to_have_value(review.library.labels(sample=True)[0]["query"])
    review.press("a", "a", "x", "a")
    expect(review.page.get_by_role("row", name="all")).to_have_text("all475.0 (30.1\u201395.4)")
