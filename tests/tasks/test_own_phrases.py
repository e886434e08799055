"""`label.phrases`. tests/models/test_judging.py has the segments themselves."""

import pytest
from driving import column, momentlab, rows, update

from momentlab import MomentlabError, Workspace
from momentlab.formats.phrase_files import read_phrases
from momentlab.models.labelling import segments
from momentlab.params import Label


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("a car passes", ["a car passes"]),
        ("a car passes, a  dog barks", ["a car passes", "a dog barks"]),
        (["he stops, then turns", "lifts a cup/mug"], ["he stops, then turns", "lifts a cup/mug"]),
        ("my phrases.txt", "my phrases.txt"),
        (["lists/phrases"], "lists/phrases"),
        (None, []),
    ],
)
def test_phrases_are_told_from_a_file_of_them(given, expected):
    assert Label(phrases=given).phrases == expected


def test_a_file_as_people_save_it(tmp_path):
    path = tmp_path / "phrases.txt"
    path.write_text("\ufeff# Road\r\n a car\u00a0passes \r\n\r\nhe stops, then turns", newline="")
    assert read_phrases(path) == ["a car passes", "he stops, then turns"]
    path.write_text("# Nothing yet\n")
    with pytest.raises(MomentlabError, match="holds no phrases"):
        read_phrases(path)


def test_they_become_the_labels_and_an_edit_of_their_file_is_seen(workspace, monkeypatch):
    for bar in ("LEAST_FIT", "LEAST_LEAD"):  # Random weights clear none.
        monkeypatch.setattr(segments, bar, -100)
    (workspace / "phrases.txt").write_text("walking\nsitting down\n")
    update(workspace, "label", params={"label.phrases": workspace / "phrases.txt"})
    assert "phrases: phrases.txt" in (workspace / "params.yaml").read_text()
    assert set(column(workspace, "select query from pseudo_labels")) <= {"walking", "sitting down"}
    seconds = (
        "select sum(end_seconds - start_seconds) from pseudo_labels semi join events using (video, event_id)"
    )
    assert column(workspace, seconds) == [3 * 12]

    (workspace / "phrases.txt").write_text("running\n")
    assert Workspace(workspace).status().stale["label"] == ["its files changed"]
    momentlab(workspace, "init", "--set", "label.phrases=[jumping]")
    update(workspace, "label")
    assert rows(workspace, "select distinct query, said_by from pseudo_labels") == [
        {"query": "jumping", "said_by": "phrases"}
    ]
    with pytest.raises(MomentlabError, match=r"absent\.txt, which does not exist"):
        update(workspace, params={"label.phrases": "absent.txt"})
