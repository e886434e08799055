"""Searching what is said, with the real sentence encoder."""

import csv
import shutil

import pytest
from driving import column, momentlab, rows, update
from voices import write_subtitles

from momentlab import MomentlabError, Workspace
from momentlab.search import spoken_index
from momentlab.search.blending import best_first, united
from momentlab.search.moments import Match

FLOOD = [(1, 3, "After three days of rain the river"), (3, 5, "flooded the lower part of the town.")]
BUDGET = (8.5, 11, "The budget has to be approved before March, José.")
SUBTITLES = {
    "a.en.srt": [*FLOOD, BUDGET],
    "a.de.srt": [(1, 5, "Nach drei Tagen Regen überflutete der Fluss die Stadt.")],
    "b.en.srt": [(5, 6, "Look."), (6, 7, "A white van."), (7, 9, "We count a van once it has gone by.")],
    "b.zh.srt": [(2, 4, "今天我们讨论神经网络。")],
    "more/c.en.srt": [
        (0, 2, "=1+1 is the budget <b>formula</b>."),
        (6, 8, "There are no cars in this carpet shop."),
    ],
}


@pytest.fixture(scope="module")
def spoken_library(shared, finished, user_cache):
    def make(folder):
        shutil.copytree(finished, folder, dirs_exist_ok=True)
        for name, cues in SUBTITLES.items():
            write_subtitles(folder / "videos" / name, cues)
        update(folder, params={"speech.subtitles": True})

    return shared("spoken", make)


def said(library, sentence, **options):
    found = Workspace(library).search(sentence, found_in="speech", **{"min_probability": 0.5} | options)
    return [(match.video, match.start_seconds, match.end_seconds) for match in found]


@pytest.mark.parametrize(
    ("sentence", "first"),
    [
        ("The RIVER flooded", ("a.mp4", 1, 5)),
        ("three days", ("a.mp4", 1, 3)),
        ("march jose", ("a.mp4", 8.5, 11)),
        ("approving budgets", ("a.mp4", 8.5, 11)),
        ("神经网络", ("b.mp4", 2, 4)),
        ("heavy rain caused a flood in the city", ("a.mp4", 1, 5)),
        ("today we discuss neural networks", ("b.mp4", 2, 4)),
        ("el presupuesto debe aprobarse antes de marzo", ("a.mp4", 8.5, 11)),
    ],
)
def test_by_words_and_by_meaning_in_any_language_each_moment_once(spoken_library, sentence, first):
    found = said(spoken_library, sentence)
    assert found[0] == first
    assert [moment for moment in found if moment[0] == first[0]] == [first]


@pytest.mark.parametrize("sentence", ["pet", "a giraffe", "how to tune a violin", ".*"])
def test_what_nobody_says_is_not_found(spoken_library, sentence):
    assert said(spoken_library, sentence) == []


def test_all_and_the_filters(spoken_library):
    assert said(spoken_library, "a van", all=True) == [("b.mp4", 6, 7), ("b.mp4", 7, 9)]
    assert sorted(said(spoken_library, "budget", all=True)) == [("a.mp4", 8.5, 11), ("more/c.mkv", 0, 2)]
    assert said(spoken_library, "budget", all=True, folder="more") == [("more/c.mkv", 0, 2)]
    assert said(spoken_library, "budget", without="formula") == [("a.mp4", 8.5, 11)]
    query = "select quote from search_all('budget', found_in := 'speech') where video = 'a.mp4'"
    assert column(spoken_library, query) == [BUDGET[2]]
    with pytest.raises(MomentlabError, match="Did you mean 'speech'"):
        Workspace(spoken_library).search("budget", found_in="speach")


def test_by_default_both_count_and_a_denial_finds_only_its_own_words(spoken_library):
    workspace = Workspace(spoken_library)
    assert {match.quote for match in workspace.search("no budget", all=True)} <= {None}
    assert "There are no cars in this carpet shop." in {
        one.quote for one in workspace.search("no cars", all=True)
    }
    assert {one.found_in for one in workspace.search("budget", closest=True, found_in="pictures")} == {
        "pictures"
    }


def test_the_command_quotes_and_its_files_keep_text_as_text(spoken_library, tmp_path):
    done = momentlab(
        spoken_library, "search", "formula", "--in", "speech", "--top", 1, "--out", tmp_path / "a.csv"
    )
    assert "speech" in done.stdout
    assert "is the budget formula." in done.stdout
    [row] = csv.DictReader((tmp_path / "a.csv").read_text("utf-8-sig").splitlines())
    assert (row["found_in"], row["quote"]) == ("speech", "'=1+1 is the budget formula.")
    Workspace(spoken_library).search("formula", top=1, found_in="speech").save(tmp_path / "a.otio")
    assert "is the budget formula." in (tmp_path / "a.otio").read_text()


def test_matches_and_marks(spoken_library, tmp_path):
    folder = shutil.copytree(spoken_library, tmp_path / "copy")
    workspace = Workspace(folder)
    curve = workspace.relevance("budget", "a.mp4")
    workspace.mark("budget", "a.mp4", 8.5, 11, "right")
    assert workspace.relevance("budget", "a.mp4") == curve  # The speaker's face is not what was right.
    workspace.mark("budget", "more/c.mkv", 0, 2, "wrong")
    assert [(one.video, one.mark) for one in workspace.search("budget", all=True, found_in="speech")] == [
        ("a.mp4", "right")
    ]
    update(folder, "matches", params={"matches.sentences": ["budget"], "matches.found_in": "speech"})
    assert rows(folder, "select video, start_seconds, found_in, quote from matches") == [
        {"video": "a.mp4", "start_seconds": 8.5, "found_in": "speech", "quote": BUDGET[2]}
    ]


def test_a_gathered_library_answers_the_same_even_if_its_files_are_cut_short(
    spoken_library, tmp_path, monkeypatch
):
    folder = shutil.copytree(spoken_library, tmp_path / "copy")
    plain = said(folder, "budget", min_probability=0)
    monkeypatch.setattr(spoken_index, "UNGATHERED_VIDEOS", 0)
    assert said(folder, "budget", min_probability=0) == plain
    next(folder.glob(".momentlab/passages/*.arrow")).write_bytes(b"")
    assert said(folder, "budget", min_probability=0) == plain


def test_talk_pushes_out_no_plausible_picture():
    def moment(video, probability, found_in="pictures"):
        return Match(
            video, 0, 5, 0, probability, found_in=found_in, quote=(found_in == "speech" and video) or None
        )

    seen = [moment("shown", 0.9), moment("agreed", 0.6), moment("plausible", 0.3), moment("faint", 0.1)]
    heard = [
        moment("quoted", 0.99, "speech"),
        moment("agreed", 0.9, "speech"),
        moment("loose", 0.9, "speech"),
    ]
    assert [(one.video, one.found_in, one.quote) for one in best_first(united(seen, heard))] == [
        ("shown", "pictures", None),
        ("agreed", "both", "agreed"),
        ("quoted", "speech", "quoted"),
        ("loose", "speech", "loose"),
        ("plausible", "pictures", None),
        ("faint", "pictures", None),
    ]
    leading = best_first(united(seen[2:], heard[2:]))
    assert [one.video for one in leading] == ["plausible", "loose", "faint"]
