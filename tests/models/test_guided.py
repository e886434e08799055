from itertools import combinations, islice
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scenes import WIDTH, concept, from_vectors, query, timeline, training_run_of

from momentlab.metrics.spans import iou
from momentlab.models.direction import Direction
from momentlab.models.guided import learning as guided
from momentlab.models.guided.model import SpanModel, candidates
from momentlab.models.query import Example


def best(video, asked, model=None):
    return next((model or SpanModel()).locate(video, asked, 0)).span


@pytest.mark.parametrize(
    ("before", "seconds", "after"),
    [(1020, 5, 175), (3000, 2, 598), (2, 26, 2), (0, 25, 5), (900, 300, 2400), (9, 1, 0)],
)
def test_moments_of_any_length_in_videos_of_any_length(before, seconds, after):
    video = timeline([(0, before), (1, seconds), (2, after)])
    assert iou(best(video, query(1)), (before, before + seconds)).item() > 0.9


def test_opposite_actions_get_their_own_spans():
    openness = np.interp(np.arange(40), [7, 12, 27, 32], [0, 1, 1, 0])[:, None]
    video = from_vectors(concept(0) + (1 - openness) * concept(1) + openness * concept(2))
    opening = best(video, query(3, Direction(concept(1), concept(2))))
    closing = best(video, query(3, Direction(concept(2), concept(1))))
    assert opening[0] <= 8 < 12 <= opening[1] < 20 < closing[0] <= 28 < 32 <= closing[1]


@given(st.integers(1, 300), st.sampled_from([0, 0.5]), st.sampled_from([0, 1]))
def test_answers_lie_in_the_video_and_keep_apart(seconds, most_overlap, noise):
    video = timeline([(0, seconds)], noise, seed=seconds)
    spans = [
        found.span
        for found in islice(
            SpanModel().locate(video, query(1, Direction(concept(0), concept(2))), most_overlap), 4
        )
    ]
    assert spans
    assert all(0 <= start < end <= seconds for start, end in spans)
    assert all(iou(*pair).item() <= most_overlap for pair in combinations(spans, 2))


def test_candidates_grow_linearly_and_include_the_whole_video():
    short, long = (candidates(timeline([(0, seconds)]), query(0)).spans for seconds in (1000, 10_001))
    assert len(long) < 11 * len(short)
    assert [0, 10_001] in long.tolist()


def test_guided_learns_that_moments_are_where_things_move(tmp_path):
    """The thing asked for is in view twice, and is only ever labelled where the picture is also changing."""
    generator = np.random.default_rng(0)

    def example():
        moving, still = generator.permutation([generator.integers(2, 10), generator.integers(24, 32)])
        vectors = concept(0) + generator.normal(0, 0.03, (40, WIDTH))
        vectors[moving : moving + 6, 2:] += generator.normal(0, 0.06, (6, WIDTH - 2))
        vectors[np.r_[moving : moving + 6, still : still + 6], 1] += 0.3
        return Example(from_vectors(vectors), ((moving, moving + 6),), "thing")

    labels = [example() for _ in range(200)]
    unseen = [example() for _ in range(40)]
    course = training_run_of(
        labels, tmp_path, SimpleNamespace(embed_phrases=lambda texts: [concept(1)] * len(texts))
    )
    untrained, trained = (
        np.mean([iou(best(case.video, query(1), model), case.spans).item() for case in unseen])
        for model in (SpanModel(), SpanModel(guided.train(course).weights))
    )
    assert untrained < 0.6 < 0.8 < trained
