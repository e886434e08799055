import json
from collections import Counter

import numpy as np
import pytest
from driving import momentlab
from hypothesis import given
from hypothesis import strategies as st

from momentlab import MomentlabError, score
from momentlab.metrics.grounding import estimate, paired_difference, per_query, usable_truth
from momentlab.metrics.spans import iou

spans = st.tuples(st.integers(0, 40), st.integers(0, 40)).map(sorted)


@given(spans, spans)
def test_iou_is_shared_seconds_over_all_seconds(first, second):
    a = set(range(*first))
    b = set(range(*second))
    assert (
        iou(first, second).item()
        == iou(second, first).item()
        == pytest.approx(len(a & b) / max(len(a | b), 1))
    )


@given(st.lists(spans, max_size=8), st.lists(spans, min_size=1, max_size=3))
def test_recall_grows_with_more_guesses_and_a_lower_bar(guesses, truth):
    values = {metric: value.item() for metric, value in per_query([guesses], [truth]).items()}
    assert values["r1@0.7"] <= values["r1@0.5"] <= values["r1@0.3"] <= values["r5@0.3"]
    assert values["r1@0.5"] == (values["miou"] >= 0.5)


def test_metrics_worked_out_by_hand():
    predicted = [[(0, 10)], [(0, 4), (20, 30)], [(0, 1)] * 5 + [(5, 9)]]
    values = per_query(predicted, [[(5, 10)], [(20, 30), (0, 10)], [(5, 9)]])
    assert values["miou"].tolist() == [0.5, 0.4, 0]
    assert values["r1@0.5"].tolist() == [1, 0, 0]
    assert values["r5@0.7"].tolist() == [0, 1, 0]


def test_true_spans_are_clipped_or_dropped_and_counted():
    tally = Counter()
    assert usable_truth([(1, 2), (8, 12), (11, 12), (5, 5), (6, 3)], 10, tally) == [(1, 2), (8, 10)]
    assert tally == {"spans_clipped": 1, "spans_dropped": 3}


def test_intervals_resample_videos_not_queries():
    values = {"miou": np.repeat([0.0, 1.0], 200)}
    by_video, by_query = (
        estimate(values, videos)["miou"] for videos in (np.repeat(["a", "b"], 200), range(400))
    )
    assert (by_video.value, by_video.low, by_video.high) == (50, 0, 100)
    assert (by_query.low, by_query.high) == pytest.approx((45.1, 54.9), abs=0.6)


def test_pairing_finds_a_small_steady_lead():
    noisy = np.random.default_rng(0).uniform(0, 0.9, 50)
    lead = paired_difference({"miou": noisy + 0.01}, {"miou": noisy}, range(50))["miou"]
    assert (lead.value, lead.low, lead.high) == (1, 1, 1)


def write_predictions(path, *windows, video="v"):
    lines = (
        {"qid": qid, "vid": video, "pred_relevant_windows": [[*span, 1]]} for qid, span in enumerate(windows)
    )
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path


def test_score_command_compares_two_files_and_counts_missing_predictions(tmp_path):
    (tmp_path / "truth.txt").write_text("v 0 10##one\nv 10 20##two\nv 0 5##three\nv 0 5##four\n")
    write_predictions(tmp_path / "ours.jsonl", (0, 10), (10, 16), (4, 5))
    write_predictions(tmp_path / "theirs.jsonl", (0, 10))
    report = json.loads(
        momentlab(tmp_path, "score", "ours.jsonl", "truth.txt", "--against", "theirs.jsonl", "--json").stdout
    )
    assert [report[key] for key in ("r1@0.5", "r1@0.7", "miou", "queries_without_predictions")] == [
        50,
        25,
        45,
        1,
    ]
    assert report["difference"]["miou"] == 20
    assert "45" in momentlab(tmp_path, "score", "ours.jsonl", "truth.txt").stdout


def test_predictions_for_another_file_are_refused(tmp_path):
    (tmp_path / "truth.txt").write_text("v 0 10##one\n")
    with pytest.raises(MomentlabError, match="qid 0 in 'other'"):
        score(write_predictions(tmp_path / "p.jsonl", (0, 1), video="other"), tmp_path / "truth.txt")
