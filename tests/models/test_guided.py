from dataclasses import replace
from itertools import combinations, islice
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scenes import WIDTH, concept, from_vectors, query, timeline, training_run_of

from momentlab.metrics.spans import iou
from momentlab.models.direction import Direction
from momentlab.models.guided import growing
from momentlab.models.guided import learning as guided
from momentlab.models.guided.measures import candidates
from momentlab.models.guided.model import SpanModel, load
from momentlab.models.guided.network import Committee, span_logits
from momentlab.models.query import Example
from momentlab.models.training.checkpoints import Checkpoint

ENCODER = SimpleNamespace(embed_phrases=lambda texts: [concept(int(text.split()[1])) for text in texts])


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
        return Example(from_vectors(vectors), ((moving, moving + 6),), "concept 1")

    labels = [example() for _ in range(200)]
    unseen = [example() for _ in range(40)]
    course = training_run_of(labels, tmp_path, ENCODER)
    untrained, trained = (
        np.mean([iou(best(case.video, query(1), model), case.spans).item() for case in unseen])
        for model in (SpanModel(), SpanModel(guided.train(course).weights))
    )
    assert untrained < 0.6 < 0.8 < trained


@pytest.mark.parametrize("typical_seconds", [2, 5, 40])
def test_with_nothing_to_go_by_a_moment_lasts_about_as_long_as_is_typical(typical_seconds):
    about = {"typical_seconds": typical_seconds}
    learnt = {"length": np.array(0.8), "length_squared": np.array(-0.4)}
    start, end = best(timeline([(0, 2000)], noise=0), query(1), load(Checkpoint(about, learnt), None))
    assert typical_seconds <= end - start <= 3 * typical_seconds


def unlike_its_name(generator, before=0):
    """Concept 1 looks like concept 5, and 2 like 6. No text encoder knows that, and only labels can tell."""
    order = generator.permutation([5, 6, 7, 8]).tolist()
    asked = generator.integers(1, 3)
    video = timeline([(0, before), *((thing, 5) for thing in order)], seed=generator.integers(10**6))
    start = before + 5 * order.index(asked + 4)
    return Example(video, ((start, start + 5),), f"concept {asked}", is_timed_by_person=True)


def trained_on(labels, folder):
    guided.train(training_run_of(labels, folder, ENCODER)).save(folder / "model")
    return load(Checkpoint.load(folder / "model"), None)


def mean_iou(model, cases):
    spans = [best(case.video, query(int(case.query[-1])), model) for case in cases]
    return np.mean([iou(span, case.spans).item() for span, case in zip(spans, cases, strict=True)])


def test_peoples_labels_teach_what_the_match_cannot_at_any_length_and_other_words_still_work(tmp_path):
    generator = np.random.default_rng(0)
    model = trained_on([unlike_its_name(generator) for _ in range(400)], tmp_path)
    unseen = [unlike_its_name(generator) for _ in range(30)]
    assert mean_iou(SpanModel(), unseen) < 0.4 < 0.8 < mean_iou(model, unseen)
    assert mean_iou(model, [unlike_its_name(generator, before=600) for _ in range(10)]) > 0.6
    assert iou(best(timeline([(5, 300), (9, 20), (6, 300)]), query(9), model), (300, 320)).item() > 0.9


def test_labels_with_no_pattern_do_no_harm(tmp_path):
    generator = np.random.default_rng(0)
    video = timeline([(0, 8), (1, 5), (2, 12)])
    starts = generator.integers(0, 20, 40)
    labels = [replace(unlike_its_name(generator), spans=((start, start + 5),)) for start in starts]
    assert best(video, query(1), trained_on(labels, tmp_path)) == (8, 13)


def test_labels_that_nobody_timed_or_all_in_one_scene_grow_no_network(tmp_path):
    generator = np.random.default_rng(0)
    accepted = [replace(unlike_its_name(generator), is_timed_by_person=False) for _ in range(60)]
    for number, labels in enumerate([accepted, [unlike_its_name(generator)] * 60]):
        weights = guided.train(training_run_of(labels, tmp_path / str(number), ENCODER)).weights
        assert Committee.among(weights) is None


def test_a_committee_in_numpy_is_the_mean_of_its_members_in_a_padded_batch_of_pytorch(tmp_path):
    generator = np.random.default_rng(0)
    labels = [unlike_its_name(generator, before) for before in (0, 9)]
    cases = list(growing.cases_of(training_run_of(labels, tmp_path, ENCODER), SpanModel(), labels))
    codes = growing._codes(cases)
    inputs = [growing._inputs(case, codes) for case in cases]
    batch = growing.MemberExamples(inputs).batch(np.arange(2), generator)
    shapes = growing.Member(inputs[0]).state_dict()
    members = [{name: torch.randn_like(shapes[name]) / 8 for name in shapes} for _ in range(2)]
    expected = sum(span_logits(torch, member, batch) for member in members)[0] / 2
    stacked = {name: np.stack([member[name] for member in members]) for name in shapes}
    case = cases[0]
    logits = Committee(codes, stacked, trust=1).logits(case.window, case.query, case.found)
    assert logits == pytest.approx(expected[: len(logits)].numpy(), abs=1e-3)
