import pytest
from hypothesis import given
from hypothesis import strategies as st

from momentlab.models.negation import read_negation


@pytest.mark.parametrize(
    ("sentence", "wanted", "unwanted"),
    [
        ("No cars!", "", ["cars"]),
        ("not a car", "", ["a car"]),
        ("no people in sight", "", ["people"]),
        ("neither cars nor bikes", "", ["cars", "bikes"]),
        ("no cars and no people", "", ["cars", "people"]),
        ("no cars and a bus", "a bus", ["cars"]),
        ("no cars are moving", "", ["cars are moving"]),
        ("there are no cars on the bridge", "the bridge", ["cars"]),
        ("a road with no cars at night", "a road at night", ["cars"]),
        ("a room with nobody in it", "an empty room", ["person"]),
        ("a square without cars, buses or bikes", "a square", ["cars", "buses", "bikes"]),
        ("a man without a hat walks past a car", "a man walks past a car", ["a hat"]),
        ("a man without safety glasses", "a man", ["safety glasses"]),
        ("a man doesn't have a beard", "a man", ["a beard"]),
        ("a man who isn\u2019t wearing a helmet", "a man", ["a man wearing a helmet"]),
        ("a cook not wearing a hat or gloves", "a cook", ["a cook wearing a hat", "a cook wearing gloves"]),
        ("a dog but not a cat", "a dog", ["a cat"]),
        ("any vehicle except a bus", "any vehicle", ["a bus"]),
        ("a no parking sign with no cars", "a no parking sign", ["cars"]),
    ],
)
def test_what_is_denied_is_taken_out(sentence, wanted, unwanted):
    assert read_negation(sentence) == (wanted, unwanted)


@pytest.mark.parametrize(
    "sentence",
    [
        "A giant ant.",
        "no",
        "a no-entry sign",
        'a poster with "no war" on it',
        "a sign that says do not touch",
        "player no. 7 scores",
        "not only a cat but a dog",
        "um gato no sofá",
    ],
)
def test_look_alikes_are_left_whole(sentence):
    assert read_negation(sentence) == (sentence, [])


WORDS = st.sampled_from("no not without nobody isn't a the cars hat or and , is in wearing any ' \"".split())


@given(st.lists(WORDS | st.text(max_size=8), min_size=1, max_size=8).map(" ".join))
def test_any_text_leaves_something_to_ask(sentence):
    wanted, unwanted = read_negation(sentence)
    assert all(text.strip() for text in unwanted)
    assert unwanted or wanted == sentence
