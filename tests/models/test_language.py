import pytest
from hypothesis import given
from hypothesis import strategies as st

from momentlab.models.backbones.image_text import plain_text
from momentlab.models.direction import states_of
from momentlab.models.labelling.phrasing import Phrasing
from momentlab.models.labelling.simplifier import simplify


@pytest.mark.parametrize(
    ("sentence", "tokens"),
    [
        ("the person puts some food onto a pan", "put person food pan"),
        ("Person open the bag.", "open person bag"),
        ("A woman is sneezing, and she doesn't stop!", "sneeze stop woman"),
        ("Closing the children's books", "close child book"),
        ("...", ""),
    ],
)
def test_sentences_become_verbs_then_nouns(sentence, tokens):
    assert simplify(sentence).tokens == tokens.split()


# Random text alone would never hold an action.
WORDS = st.sampled_from(["opens", "shuts", "picks up", "turns on", "the", "door", "and", "{}", "{0"])


@given(st.lists(WORDS | st.text(max_size=20), max_size=6).map(" ".join))
def test_any_text_can_be_simplified_and_read_for_direction(text):
    assert all(token and " " not in token for token in simplify(text).tokens)
    if states := states_of(text):
        before, after = states
        assert before != after
    assert states_of(f"opens {text}") is not None


@pytest.mark.parametrize(
    ("there", "back", "after"),
    [
        ("Someone OPENS the fridge.", "she shuts the fridge", "an open fridge"),
        ("a man stands up", "a man sits down", "a person standing"),
        ("picks up a cup from the table", "puts the cup on the table", "a person holding a cup"),
        ("putting on a coat", "he takes his coat off", "a person wearing coat"),
        ("turns the light on", "switching off the light", "a bright light that is on"),
        ("walks into the hall", "leaves the hall", "a person in a room"),
    ],
)
def test_opposite_actions_swap_their_states(there, back, after):
    assert states_of(there)[1] == after
    assert states_of(back) == states_of(there)[::-1]


@pytest.mark.parametrize(
    "sentence", ["an open door", "a dog close to the camera", "leaves on a tree", "a man sits"]
)
def test_states_and_look_alikes_have_no_direction(sentence):
    assert states_of(sentence) is None


def test_capitals_and_punctuation_do_not_reach_the_model():
    assert plain_text('  "A CAT\u2019s  nap/rest!" ') == "a cat's nap rest"
    assert plain_text("사람이 문을 연다.") == "사람이 문을 연다"


def test_phrases_take_their_grammar_from_the_corpus():
    corpus = [
        "A man sits on a chair.",
        "A woman sweeps the floor with a broom.",
        "The dog sleeps.",
        "A man talks on a cell phone.",
    ]
    rows = [
        words._asdict() | {"uses": [use._asdict() for use in words.uses]} for words in map(simplify, corpus)
    ]
    phrasing = Phrasing(rows)
    assert phrasing.phrase("sit", ["person", "park bench"]) == "a person sitting on the park bench"
    assert phrasing.phrase("sweep", ["person", "broom"]) == "a person sweeping something with the broom"
    assert phrasing.phrase("talk", ["person", "phone"]) == "a person talking on the phone"
    assert phrasing.phrase("sleep", ["dog", "rug"]) == "the dog sleeping"
    assert phrasing.phrase("sit", ["chair"]) == "a view of the chair"
    assert phrasing.is_attested("sit", ["person", "chair"])
    assert not phrasing.is_attested("sit", ["person", "broom"])
