import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from momentlab import score
from momentlab.metrics.average_precision import highlight_precision, moment_precision, top5_precision

spans = st.tuples(st.integers(0, 20), st.integers(1, 9)).map(lambda pair: (pair[0], sum(pair)))
guesses = st.lists(st.tuples(spans, st.integers(0, 3)).map(lambda pair: (*pair[0], pair[1])), max_size=12)


def test_moment_precision_by_hand():
    # By score: a hit, a repeat of it, a miss, and a hit with an IoU of 0.6.
    predicted = [(50, 60, 0.7), (0, 10, 0.9), (0, 10, 0.8), (20, 26, 0.6)]
    average, first = moment_precision([predicted], [[(0, 10), (20, 30)]])
    assert average[0].tolist() == [(1 + 2 / 4) / 2] * 3 + [1 / 2] * 7
    assert not first.any()


@given(st.lists(st.tuples(guesses, st.lists(spans, min_size=1, max_size=4)), min_size=1, max_size=4))
def test_a_querys_precision_is_a_share_that_its_neighbours_do_not_change(queries):
    together, _ = moment_precision(*zip(*queries, strict=True))
    assert ((together >= 0) & (together <= 1)).all()
    for row, (predicted, truth) in zip(together, queries, strict=True):
        assert row == pytest.approx(moment_precision([predicted], [truth])[0][0])


def test_highlight_precision_by_hand():
    ratings = np.array([[2, 0], [0, 0], [4, 0], [3, 0]])  # The second rater likes nothing, which counts as 0.
    (average, _), (hit, past_the_end) = highlight_precision(
        [[0.9, 0.8, 0.5, 0.5, 0.1], [0, 0, 0, 0, 9]], [ratings] * 2
    )
    assert average.tolist() == [(1 + 3 / 4) / 2 / 2, 2 / 4 / 2, 1 / 4 / 2]
    assert hit.tolist() == [True, False, False]
    assert not past_the_end.any()


def test_top5_precision_by_hand():
    ratings = np.array([[5, 1, 4, 1, 1, 1], [1] * 6]).T
    assert top5_precision([6, 5, 4, 3, 2, 1], ratings) == pytest.approx(
        (1 / 2 * 1 + 1 / 2 * (1 / 2 + 2 / 3) / 2) / 2
    )


def scored(folder, truths, predictions):
    for name, records in (("truth", truths), ("found", predictions)):
        lines = (
            {"qid": qid, "vid": f"v{qid}", "query": "x", "duration": 20} | record
            for qid, record in enumerate(records)
        )
        (folder / name).write_text("\n".join(map(json.dumps, lines)))
    return score(folder / "found", folder / "truth")


def test_qvhighlights_figures(tmp_path):
    truths = [
        {"relevant_windows": [[0, end]], "relevant_clip_ids": [1], "saliency_scores": [[4, 4, 2]]}
        for end in (4, 20)
    ]
    report = scored(
        tmp_path, truths, [{"pred_relevant_windows": [[0, 4, 1]], "pred_saliency_scores": [0, 1]}] * 2
    )
    figures = [
        report.get(name) for name in ("map", "map_short", "map_middle", "map_long", "highlight_map", "hit@1")
    ]
    assert figures == [50, 100, 0, None, 66.67, 100]
    assert report["qvhighlights"]["brief"]["HL-min-Fair-mAP"] == 100


def test_tvsum_is_averaged_over_categories(tmp_path):
    truths = [{"label": [[5], *[[1]] * 9], "domain": domain} for domain in ("BK", "BK", "VT")]
    predictions = [{"pred_saliency_scores": scores} for scores in ([1], [1], list(range(10)))]
    assert scored(tmp_path, truths, predictions)["top5_map"] == 50
