"""Searching a library whose answers are known."""

import shutil

import pytest
from driving import call, commit, rows, update, videos_computed
from hypothesis import given
from hypothesis import strategies as st
from word_library import ENCODER, add_videos, word_library

from momentlab import MomentlabError, Workspace
from momentlab.search import indexing, shortlist
from momentlab.search.setting import Doubt

VIDEOS = {
    "gate/monday": [("grass", 5), ("car", 3), ("grass", 6), ("car dog", 4), ("grass", 9), ("car", 40)],
    "gate/tuesday": [("grass", 8), ("dog", 5), ("grass", 8)],
    "yard": [("grass", 20), ("horse gallops", 14, 0.9), ("horse gallops", 2, 1.5), ("grass", 20)],
}
CARS = [("gate/monday", 5, 8), ("gate/monday", 14, 18), ("gate/monday", 27, 67)]


@pytest.fixture(autouse=True)
def encoder():
    with ENCODER:
        yield


@pytest.fixture(scope="module")
def made(shared, tiny):
    return shared("words", lambda folder: word_library(folder, tiny / "siglip", VIDEOS))


@pytest.fixture
def library(made, tmp_path):
    return Workspace(shutil.copytree(made, tmp_path / "library"))


def places(moments):
    return [(moment.video, moment.start_seconds, moment.end_seconds) for moment in moments]


def test_all_gives_each_occurrence_once_in_order_and_the_bar_moves(library):
    found = library.search("a car", all=True)
    assert places(found) == CARS
    bar = (found[0].probability + found[1].probability) / 2
    assert places(library.search("cars", all=True, min_probability=bar)) == [CARS[0], CARS[2]]


def test_results_fall_in_score_and_probability(library):
    found = library.search("a car", closest=True, top=6)
    assert [one.score for one in found] == sorted((one.score for one in found), reverse=True)
    assert [one.probability > 0.5 for one in found][:4] == [True, True, True, False]
    assert sorted(place[:2] for place in places(found[:3])) == [place[:2] for place in CARS]


@given(st.floats(-20, 20), st.floats(0.3, 3))
def test_the_bar_on_odds_is_the_bar_on_probabilities(odds, weight):
    doubt = Doubt(weight)
    assert doubt.needed_for(doubt.weighed(odds)) == pytest.approx(odds, abs=1e-9)


def test_a_peak_behind_a_plateau_has_its_own_score(library, monkeypatch):
    spans = [((20, 34), 0.9), ((34, 36), 0.1)]
    monkeypatch.setattr("momentlab.search.finder.Finder.search_in", lambda *_, **__: iter(spans))
    peak, plateau = library.search("a horse gallops", "yard")
    assert places([peak, plateau]) == [("yard", 34, 36), ("yard", 20, 34)]
    assert peak.score > plateau.score + 0.05


@pytest.mark.parametrize("options", [{"all": True}, {}, {"closest": True}])
@pytest.mark.parametrize("unindexed", [200, 0])
def test_what_is_denied_is_never_in_a_result(library, monkeypatch, options, unindexed):
    monkeypatch.setattr(indexing, "UNINDEXED_VIDEOS", unindexed)
    monkeypatch.setattr(shortlist, "MOST_WEIGHED", -1)  # One window at a time.
    library = Workspace(library.layout.root)
    empty = [place[1:] for place in places(library.search("no cars", **options)) if "monday" in place[0]]
    assert sorted(empty) == [(0, 5), (8, 14), (18, 27)]
    for found in (
        library.search("a car with no dog", **options),
        library.search("a car", without="dogs", **options),
    ):
        assert sorted(places(one for one in found if one.probability > 0.5)) == [CARS[0], CARS[2]]


def test_many_sentences_are_answered_in_turn_also_in_sql(library):
    found = library.search_many(["a dog", "a giraffe", "a car", "a dog"], all=True, folder="gate")
    assert [one.query for one in found] == ["a dog"] * 2 + ["a car"] * 3
    joined = """
        select sentence, count(*) as passes, max(duration_seconds) as longest
        from (values ('a car'), ('a horse'), (null)) as asked(sentence), search_all(sentence)
        join videos using (video) group by all order by all
    """
    assert [list(row.values()) for row in library.sql(joined).to_pylist()] == [
        ["a car", 3, 67],
        ["a horse", 1, 56],
    ]
    assert library.connect().sql("select video from search('a dog', top := 1)").fetchall() == [
        ("gate/tuesday",)
    ]
    with pytest.raises(MomentlabError, match=r"^No readable video is in a folder 'gaet'"):
        library.sql("from search('a dog', folder := 'gaet')")


def test_marks_change_their_own_question_at_once_and_outlast_git(library):
    folder = library.layout.root
    commit(folder)
    before = library.search("a dog", closest=True)
    library.mark("A dog!", "tuesday", 8, 13, "wrong")
    library.mark("a dog", "yard", 20, 36, "right")
    call(folder, "git", "clean", "-fd", "--exclude=features")
    after = library.search("a dog", all=True)
    assert [(*place, one.mark) for place, one in zip(places(after), after, strict=True)] == [
        ("gate/monday", 14, 18, None),
        ("yard", 20, 36, "right"),
    ]
    first = library.search("a dog")[0]
    assert (*places([first]), first.mark) == (("yard", 20, 36), "right")
    assert "gate/tuesday" not in {one.video for one in library.search("a dog")}
    assert library.search("dogs")[0].video == "gate/tuesday"
    assert {mark["verdict"] for mark in library.marks("a dog")} == {"right", "wrong"}
    for mark in rows(folder, "select query, video, start_seconds, end_seconds from marks"):
        library.mark(*mark.values(), "unmarked")
    assert (library.marks(), library.search("a dog", closest=True)) == ([], before)


def test_marks_carry_over_to_moments_that_look_alike(library):
    kinds = {"fast": "car track", "slow": "car queue"}
    scenes = {
        f"{kind}{n}": [("grass", 4 + n), (seen, 4), ("grass", 4)]
        for kind, seen in kinds.items()
        for n in range(3)
    }
    add_videos(library.layout.root, scenes)
    update(library.layout.root, "embed")
    for liked, other in (("fast", "slow"), ("slow", "fast")):
        for number in range(2):
            library.mark("a car", f"{liked}{number}", 4 + number, 8 + number, "right")
            library.mark("a car", f"{other}{number}", 4 + number, 8 + number, "wrong")
        first, second = library.search("a car", ["fast2", "slow2"])
        assert (first.video, first.score > second.score) == (f"{liked}2", True)


def test_saved_sentences_are_answered_for_new_videos_only(library):
    folder = library.layout.root
    (folder / "standing.txt").write_text("# Gate\na car\nA dog\n")
    update(folder, "matches", params={"matches.sentences": folder / "standing.txt"})
    columns = ["video", "start_seconds", "end_seconds", "score", "probability", "query"]
    searched = library.search_many(["A dog", "a car"], all=True).to_arrow().select(columns).to_pylist()
    assert rows(folder, f"select {', '.join(columns)} from matches order by query, video, 2") == searched

    add_videos(folder, {"gate/wednesday": [("grass", 3), ("car", 3)]})
    library.mark("a horse", "yard", 20, 36, "right")
    assert videos_computed(update(folder, "matches"))["matches"] == 1
    library.mark("a dog", "tuesday", 8, 13, "wrong")
    assert "the marks on its sentences changed" in library.status().stale["matches"]
    update(folder, "matches")
    assert rows(folder, "select query, count(*) as found from matches group by all order by all") == [
        {"query": "A dog", "found": 1},
        {"query": "a car", "found": 4},
    ]


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda library: library.search("a car", min_probability=50), "from 0 to 1"),
        (lambda library: library.search("a car", all=True, closest=True), "no bar"),
        (lambda library: library.search("a car", without=" "), "empty"),
        (lambda library: library.search("a car", since="today"), "not known"),
        (lambda library: library.mark("a car", "yard", 50, 60, "right"), "within 0 to 56"),
        (lambda library: library.mark("a car", "yard", 1, 2, "yes"), "one of right, wrong"),
    ],
)
def test_mistakes_are_named(made, ask, message):
    with pytest.raises(MomentlabError, match=message):
        ask(Workspace(made))
