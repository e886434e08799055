"""A workspace that release 0.1.0 wrote, with tiny models, opens whole and runs on.

The archive also holds what that release answered: each table's size and digest, and one search.
"""

import json
import shutil
import tarfile
from pathlib import Path

import pytest
from clips import write_scenes
from driving import call, column, rows, update, videos_computed

from momentlab import MomentlabError, Workspace

NO_CAPTIONS = {"captions.model": None, "label.least_confidence": 0}  # As in `tiny_params`.
CHECKED = "select label_id, verdict, start_seconds, query from corrections order by all"


@pytest.fixture
def stored(tmp_path):
    with tarfile.open(Path(__file__).with_name("format-1.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path / "ws"


def test_it_opens_whole(stored):
    expected = json.loads((stored.parent / "expected.json").read_text())
    digest = "md5(coalesce(string_agg(t::varchar, '' order by t::varchar), ''))"
    for table, facts in expected["tables"].items():
        assert rows(stored, f"select count(*) as n, {digest} as digest from {table} as t") == [facts], table
    [best, *_] = expected["search"]
    found = Workspace(stored).search("a dog", best["video"], closest=True)
    assert (best["start_seconds"], best["end_seconds"]) in {
        (one.start_seconds, one.end_seconds) for one in found
    }
    assert Workspace(stored).sql("from old.pseudo_labels", {"old": "HEAD~1"}).num_rows == 90
    assert Workspace(stored).status().stale["embed"] == ["after frames"]


def test_it_runs_on_with_its_corrections_and_embeds_only_what_is_new(stored):
    checked = rows(stored, CHECKED)
    assert len(checked) == 3
    call(stored, "git", "checkout", "HEAD~1", "--", ".")
    (stored / "corrections.jsonl").unlink()
    assert rows(stored, CHECKED) == checked  # Reading them once was enough to keep them safe.

    write_scenes(stored / "videos/new.mp4", seed=10)
    done = update(stored, params=NO_CAPTIONS)
    assert videos_computed(done)["embed"] == 1
    assert "using your corrections: 1 accepted, 1 edited, 1 rejected" in done.stderr
    assert rows(stored, CHECKED) == checked
    assert Workspace(stored).status().stale == {}


def test_it_runs_on_without_its_videos_and_catches_up_when_they_return(stored, tmp_path):
    shutil.move(stored / "videos", tmp_path / "away")
    assert "frames" not in videos_computed(update(stored, "events"))
    assert column(stored, "select count(*) from frames") == [36]
    shutil.move(tmp_path / "away", stored / "videos")
    assert videos_computed(update(stored, "frames")) == {"frames": 3}


def test_a_users_own_folder_is_not_taken_for_a_table_that_came_later(stored):
    (stored / "data/matches").mkdir()
    (stored / "data/matches/final.csv").write_text("home,away\n")
    with pytest.raises(MomentlabError, match="data/matches is not momentlab's"):
        update(stored, params=NO_CAPTIONS)
    assert (stored / "data/matches/final.csv").exists()
