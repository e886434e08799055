"""`momentlab demo`, with SigLIP 2, DETR and RoBERTa. test_docs.py runs its sample with tiny models."""

import json

import pytest
from driving import call, column, momentlab

from momentlab import Workspace

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("demo")]


@pytest.fixture(scope="module")
def demo(user_cache, tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    assert "morning.mp4" in momentlab(folder, "demo").stdout
    return Workspace(folder / "demo")


def test_the_sample_is_solved_and_the_baselines_are_not(demo):
    summary = json.loads((demo.layout.root / "metrics.json").read_text())
    assert summary["model"] == "guided"
    assert summary["miou"] > 90
    assert max(summary["constant"]["miou"], summary["shuffled"]["miou"]) < 45
    assert "miou" in call(demo.layout.root, "dvc", "metrics", "show").stdout


def test_labels_name_what_is_there(demo):
    during = "from pseudo_labels where video = 'morning.mp4' and start_seconds >= {} and end_seconds <= {}"
    assert all("cat" in query for query in column(demo.layout.root, "select query " + during.format(5, 11)))
    assert column(demo.layout.root, "select distinct source from nouns where word = 'cat' and rank = 1") == [
        "both"
    ]
    assert column(demo.layout.root, "select distinct source from nouns where word = 'rocket'") == ["frames"]
