"""From what the sources say to labels, on frames with known answers."""

from itertools import combinations, pairwise, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scenes import timeline
from word_encoder import evidence_of

from momentlab.metrics.sense import same_sense
from momentlab.models.backbones.detectors import Detection
from momentlab.models.labelling import key_frames
from momentlab.models.labelling.judging import CAPTIONS, NARRATION, WORDS, Candidate, Judge, Statement
from momentlab.models.labelling.merging import merge
from momentlab.models.labelling.narration import narrated
from momentlab.models.labelling.segments import best_path, segments
from momentlab.models.labelling.simplifier import simplify, subject_in

PERSON = Detection("person", 0.9, (0.1, 0.1, 0.4, 0.9))


def said(source, query):
    words = simplify(query)
    subject = subject_in(query)
    things = [noun for noun in words.nouns if noun not in ("person", "man")]
    statement = Statement(query, subject, subject in ("person", "man"), words.verbs, things)
    return Candidate(statement, source, 0.0, words.nouns, words.verbs)


def judged(scenes, *candidates, boxes=()):
    judge = Judge([one.statement for one in candidates], evidence_of(scenes), {0: boxes})
    found = judge.judge(candidates, slice(0, sum(steps for _, steps in scenes)))
    return {judgement.candidate.statement.query: judgement for judgement in found}


def test_the_frames_veto_an_invented_person_and_what_they_do_not_show():
    found = judged(
        [("a crane lifts a beam", 4)],
        said(CAPTIONS, "a man is using a laptop"),
        said(CAPTIONS, "a crane is lifting a beam"),
        said(CAPTIONS, "opening a door"),
    )
    assert [(query, judgement.veto) for query, judgement in found.items()] == [
        ("a crane is lifting a beam", None),
        ("a man is using a laptop", "no person is in view"),
        ("opening a door", "the frames do not show it"),
    ]


def test_narration_counts_only_where_the_frames_bear_it_out():
    line = "Now I wash the cups, and later we open the door. Never drop a knife. I think about the plan."
    claims = [claim for claim, _ in narrated(line)]
    assert claims == ["a person is washing the cup", "a person is opening the door"]
    found = judged([("a person washes a cup", 4)], *(said(NARRATION, claim) for claim in claims))
    assert [found[claim].veto for claim in claims] == [None, "the frames do not show it"]


def test_agreement_raises_confidence_and_a_source_cannot_agree_with_itself():
    scenes = [("a person holds a cup beside a bird that sings", 4)]
    words = said(WORDS, "a person is holding the cup")

    def confidence(*others):
        return judged(scenes, words, *others, boxes=[PERSON])["a person is holding the cup"].confidence

    alone = confidence()
    assert confidence(said(WORDS, "a man is holding a cup")) == alone
    half = confidence(said(CAPTIONS, "a man is washing a cup"))
    assert alone < half < confidence(said(CAPTIONS, "a man is holding a cup"))


def test_a_thing_that_nobody_is_near_is_not_in_use():
    def confidence(query, box):
        boxes = [PERSON, Detection("cup", 0.9, box)]
        return judged([("a person and a cup", 2)], said(WORDS, query), boxes=boxes)[query].confidence

    near, far = (0.3, 0.4, 0.5, 0.5), (0.8, 0.4, 0.9, 0.5)
    assert confidence("a person is holding the cup", near) > confidence("a person is holding the cup", far)
    assert confidence("a person is watching the cup", near) == confidence("a person is watching the cup", far)


def test_a_sentence_is_cut_to_the_time_that_its_subject_is_there_and_a_thing_does_one_thing():
    scenes = [("an empty floor", 5), ("a car drives", 3), ("an empty floor", 2)]
    found = judged(scenes, said(WORDS, "a car is stopping"), said(CAPTIONS, "a car is driving"))
    assert (found["a car is driving"].steps, found["a car is driving"].veto) == (slice(5, 8), None)
    assert found["a car is stopping"].veto == "a surer sentence has the same subject"


def label(query, start, end, confidence=0.5):
    span = {"start_seconds": start, "end_seconds": end}
    return span | {"query": query, "confidence": confidence, "verbs": simplify(query).verbs}


def test_neighbours_of_one_meaning_become_one_label_with_the_surest_wording():
    candidates = [
        label("a person is sitting on the couch", 0, 4),
        label("a man is sitting on a sofa", 4, 9, 0.8),
        label("a man is holding a cup", 4, 9),
        label("a view of the cup", 4, 9),
        label("a view of the lamp", 9, 12),
        label("a person is sitting on the couch", 12, 15),
    ]
    assert merge(candidates) == [
        label("a man is sitting on a sofa", 0, 9, 0.8),
        *candidates[2:6:2],
        candidates[5],
    ]


QUERIES = st.sampled_from(["a dog is running", "the dog runs", "a cat is sleeping"])


@given(st.lists(st.tuples(QUERIES, st.integers(0, 20), st.integers(1, 4), st.floats(0, 1))))
def test_merged_labels_cover_what_was_said_and_no_two_of_one_sense_touch(drawn):
    candidates = [label(query, start, start + length, sure) for query, start, length, sure in drawn]
    merged = merge(candidates)

    def seconds(labels):
        return {
            ("dog" in one["query"], n)
            for one in labels
            for n in range(one["start_seconds"], one["end_seconds"])
        }

    assert seconds(merged) == seconds(candidates)
    for first, second in combinations(merged, 2):
        assert (
            not same_sense(first["query"], second["query"]) or first["end_seconds"] < second["start_seconds"]
        )


def test_a_users_phrases_cut_a_video_into_segments_with_nothing_between():
    road = "an empty road"
    scenes = [
        (road, 4),
        ("a car passes", 3),
        (road, 6),
        ("a worker walks", 5),
        ("a car passes", 2),
        (road, 3),
    ]
    subjects = {"a worker walks": "worker", "a car passes": "car", "a dog barks": "dog"}
    found = segments(subjects, evidence_of(scenes), np.arange(24.0))
    assert [segment[:3] for segment in found] == [
        ("a car passes", 4, 7),
        ("a worker walks", 13, 18),
        ("a car passes", 18, 20),
    ]


@given(st.lists(st.lists(st.integers(-3, 3), min_size=3, max_size=3), min_size=1, max_size=5))
def test_no_path_gains_more_than_the_best(gains):
    def total(path):
        return sum(row[state] for row, state in zip(gains, path, strict=True)) - 2 * sum(
            a != b for a, b in pairwise(path)
        )

    assert total(best_path(np.array(gains, float), 2)) == max(
        map(total, product(range(3), repeat=len(gains)))
    )


@pytest.mark.parametrize(
    ("scenes", "expected"),
    [
        ([(0, 50)], [0]),
        ([(0, 20), (1, 2), (0, 28)], [0, 1]),
        ([(0, 6), (1, 4), (2, 1), (3, 1)], [0]),
    ],
)
def test_key_frames_stand_for_the_scenes_and_are_no_more_than_the_budget(scenes, expected):
    video = timeline(scenes, noise=0.01)
    chosen = list(key_frames.key_frames(video, np.ones(len(video), bool), 12, 0.92))
    assert sorted(video.vectors[chosen].argmax(axis=1)) == expected
    assert list(key_frames.key_frames(video, np.zeros(len(video), bool), 12, 0.92)) == []


def test_only_the_latest_looks_are_remembered(monkeypatch):
    monkeypatch.setattr(key_frames, "MOST_REMEMBERED", 3)
    looks = key_frames.Looks()
    assert [looks.add(vector) for vector in np.eye(5)] == [0, 1, 2, 3, 4]
    assert [looks.find(vector, 0.9) for vector in np.eye(5)] == [None, None, 2, 3, 4]
