"""What verdicts mean for the labels: across new wordings, for labels that people add, and as a sample."""

import duckdb
import pytest
from driving import column, rows, update
from scipy.stats import binomtest

from momentlab import MomentlabError, Workspace
from momentlab.storage.corrections import CORRECTIONS
from momentlab.storage.label_views import add_label_views
from momentlab.storage.layout import Layout
from momentlab.tasks.shared.examples import held_out_videos

PHONE = "a person holding the phone"
NOW = [
    (0, 20, "a man is holding a cell phone"),
    (0, 20, "a man is sitting on a couch"),
    (30, 35, "a man is holding a phone"),
]


@pytest.mark.parametrize(
    ("verdict", "span", "query", "left"),
    [
        ("rejected", (3, 6), PHONE, NOW[1:]),
        ("rejected", (19, 25), PHONE, NOW),
        ("accepted", (1, 18), PHONE, [NOW[1], (1, 18, PHONE), NOW[2]]),
        ("accepted", (3, 6), PHONE, [*NOW[:2], (3, 6, PHONE), NOW[2]]),
        ("edited", (3, 6), "he holds a remote", [NOW[1], (3, 6, "he holds a remote"), NOW[2]]),
    ],
)
def test_a_verdict_under_an_earlier_wording_still_holds(tmp_path, verdict, span, query, left):
    layout = Layout.at(tmp_path)
    line = {
        "label_id": "old",
        "video": "v.mp4",
        "video_id": "ab",
        "verdict": verdict,
        "nouns": [],
        "verbs": [],
    }
    line |= {"start_seconds": span[0], "end_seconds": span[1], "query": query}
    line |= {"original_start_seconds": span[0], "original_end_seconds": span[1], "original_query": PHONE}
    CORRECTIONS.save(layout, line, None)
    connection = duckdb.connect()
    connection.execute("create table videos as select 'v.mp4' as video, 'ab' as video_id")
    connection.execute("create table said (start_seconds double, end_seconds double, query text)")
    connection.executemany("insert into said values (?, ?, ?)", NOW)
    connection.execute(
        "create table pseudo_labels as "
        "select *, 0 as event_id, ['a'] as nouns, ['b'] as verbs, 0.5 as confidence from videos, said"
    )
    add_label_views(connection, layout)
    assert (
        connection.sql("select start_seconds, end_seconds, query from labels order by all").fetchall() == left
    )


def test_a_label_that_a_person_adds_is_kept_trained_on_and_can_be_taken_back(workspace):
    library = Workspace(workspace)
    added = library.add_label("c", 1, 4.5, " a heron  lands ")
    assert library.add_label("more/c.mkv", 1, 4.5, "a heron lands")["label_id"] == added["label_id"]
    assert library.correct(added["label_id"], end_seconds=5)["verdict"] == "added"
    assert "using your corrections: 1 added" in update(workspace, "train", params={"events.atomic": 3}).stderr
    assert rows(
        workspace, "select video, end_seconds, verbs, confidence from labels where verdict = 'added'"
    ) == [{"video": "more/c.mkv", "end_seconds": 5, "verbs": ["land"], "confidence": 1}]
    library.correct(added["label_id"], "unreviewed")
    assert column(workspace, "select distinct verdict from labels") == ["unreviewed"]
    for mistake, message in [
        (("z", 1, 2, "a"), "No readable"),
        (("c", 2, 1, "a"), "forwards"),
        (("c", 1, 2, ""), "empty"),
    ]:
        with pytest.raises(MomentlabError, match=message):
            library.add_label(*mistake)


def test_only_the_random_sample_counts_towards_the_precision(workspace):
    library = Workspace(workspace)
    drawn = library.labels(sample=True)
    for label in drawn[-3:]:
        library.correct(label["label_id"], "rejected")
    assert rows(workspace, "from label_precision") == []

    for place, label in enumerate(drawn[:12]):
        if place != 4:  # One may be skipped.
            library.correct(label["label_id"], "rejected" if place < 3 else "accepted")
    library.correct(drawn[5]["label_id"], query="something else")
    library.correct(drawn[6]["label_id"], start_seconds=drawn[6]["start_seconds"] + 0.1)
    overall, *bands = rows(workspace, "from label_precision")
    low, high = binomtest(7, 11).proportion_ci(method="wilson")
    expected = {"confidence": "all", "judged": 11, "value": 63.6, "low": 100 * low, "high": 100 * high}
    assert overall == pytest.approx(expected, abs=0.06)
    assert sum(band["judged"] for band in bands) == 11


def test_reviewing_does_not_shrink_the_holdout():
    drafts = {f"{number:02}": [] for number in range(20)}
    assert held_out_videos(drafts, {}, 0.1) == ["00", "01"]
    assert held_out_videos(drafts, {"00": []}, 0.1) == ["01", "02"]
