from dataclasses import replace
from types import SimpleNamespace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scenes import THINGS, labels_and_unseen, query

from momentlab.models.guided.model import SpanModel
from momentlab.models.query import ScoredSpan
from momentlab.models.query_check import check_queries, shuffled_order, telling

LABELS = [
    replace(label, video=replace(label.video, name=str(number)))
    for number, label in enumerate(labels_and_unseen(60)[0])
]
QUERIES = [query(THINGS.index(label.query.split()[1])) for label in LABELS]


def test_a_model_that_reads_the_query_passes():
    check = check_queries(SpanModel(), LABELS, QUERIES, is_presumed=False)
    assert check["reads_query"]
    assert check["miou"] > 90 > 20 > check["shuffled"]


def test_a_model_that_guesses_seldom_passes_by_luck():
    generator = np.random.default_rng(0)

    def locate(video, asked, most_overlap):
        start = 3 * generator.integers(3)
        yield ScoredSpan((start, start + 3), 1)

    checks = [check_queries(SimpleNamespace(locate=locate), LABELS, QUERIES, False) for _ in range(20)]
    assert sum(check["reads_query"] for check in checks) <= 2


def test_nothing_is_concluded_from_few_labels_one_sentence_or_labels_of_whole_clips():
    assert telling(LABELS) == LABELS
    assert telling(LABELS[:19]) == []
    assert telling([replace(label, spans=((0, 9),)) for label in LABELS]) == []
    assert check_queries(SpanModel(), LABELS, [query(0)] * len(LABELS), is_presumed=True) is None


@given(st.integers(2, 200))
def test_no_query_keeps_its_own_sentence(count):
    order = shuffled_order(count, np.random.default_rng(count))
    assert sorted(order) == list(range(count))
    assert (order != np.arange(count)).all()


def test_the_default_model_fails_only_when_it_is_shown_to_lag():
    blind = SpanModel({"match": 0, "match_edges": 0})
    contrary = SpanModel({"match": -1, "match_edges": -1})
    assert not check_queries(blind, LABELS, QUERIES, is_presumed=False)["reads_query"]
    assert check_queries(blind, LABELS, QUERIES, is_presumed=True)["reads_query"]
    assert not check_queries(contrary, LABELS, QUERIES, is_presumed=True)["reads_query"]
