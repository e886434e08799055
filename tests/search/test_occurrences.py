import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from momentlab.search.occurrences import stretches
from momentlab.search.relevance import RULED_OUT


def spans(odds, least=0):
    found = stretches(np.array(odds, float), np.arange(len(odds) + 1.0), least)
    return [(steps.start, steps.stop) for steps in found]


@given(
    st.lists(st.tuples(st.integers(1, 400), st.integers(2, 400), st.floats(1, 5)), max_size=12), st.randoms()
)
def test_planted_visits_are_each_found_once_whatever_their_length(visits, random):
    odds = [-6.0] * 500
    planted = []
    for length, gap, height in visits:
        planted.append((len(odds), len(odds) + length))
        odds += [height] * length + [-6.0] * gap
    noise = np.random.default_rng(random.getrandbits(32)).uniform(-0.5, 0.5, len(odds))
    assert spans(odds + noise) == planted


@given(st.lists(st.floats(-8, 6) | st.just(RULED_OUT), min_size=1, max_size=40), st.floats(-6, 4))
def test_stretches_never_overlap_or_hold_what_is_ruled_out_and_a_lower_bar_only_adds(odds, least):
    found = spans(odds, least)
    steps = [step for first, stop in found for step in range(first, stop)]
    assert steps == sorted(set(steps))
    assert all(odds[step] > RULED_OUT for step in steps)
    assert set(found) <= set(spans(odds, least - 2))


def test_a_visit_that_is_plain_only_at_its_ends_is_one():
    assert spans([-7, -7, 2, -1, -2, -1, -2, 2, -7, -7]) == [(2, 8)]


def test_one_doubtful_frame_ends_nothing_and_a_clear_one_does():
    assert spans([-7, -7, 2, 2, -4, 2, -7, 2, -7]) == [(2, 6), (7, 8)]


def test_what_is_always_there_is_one_occurrence():
    assert spans(np.random.default_rng(0).normal(2, 0.7, 5000)) == [(0, 5000)]
