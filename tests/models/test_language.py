import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from momentlab.formats.sentences import plain_text
from momentlab.models.direction import Direction, states_of
from momentlab.models.labelling.claims import claims_of
from momentlab.models.labelling.phrasing import Phrasing
from momentlab.models.labelling.simplifier import simplify, subject_in
from momentlab.models.query import Query
from momentlab.search.question import nouns_of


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
        ("a man stands up", "a man sits down", "a man standing"),
        ("picks up a cup from the table", "puts the cup on the table", "a person holding a cup"),
        ("putting on a coat", "he takes his coat off", "a person wearing coat"),
        ("turns the light on", "switching off the light", "a bright light that is on"),
        ("walks into the hall", "leaves the hall", "a person in a hall"),
        ("a rocket takes off from its pad", "the rocket lands", "a rocket in the air"),
        ("a train enters the tunnel", "a train comes out of a tunnel", "a train in a tunnel"),
        ("the gate opens", "a gate is closing", "an open gate"),
    ],
)
def test_opposite_actions_swap_their_states(there, back, after):
    assert states_of(there)[1] == after
    assert states_of(back) == states_of(there)[::-1]


@pytest.mark.parametrize(
    "sentence",
    ["an open door", "a dog close to the camera", "leaves on a tree", "a man sits", "the door is closed"],
)
def test_states_and_look_alikes_have_no_direction(sentence):
    assert states_of(sentence) is None


@pytest.mark.parametrize(("scenes", "is_used"), [([0, 1], True), ([1, 1], False), ([2, 2], False)])
def test_direction_counts_only_where_the_frames_show_both_states(scenes, is_used):
    axes = np.eye(3)
    query = Query("it opens", np.ones(3) / 3, Direction(before=axes[0], after=axes[1]))
    direction = query.direction_in(axes[scenes])
    assert direction.tolist() == [-1, 1, 0] if is_used else direction is None


def test_capitals_and_punctuation_do_not_reach_the_model():
    assert plain_text('  "A CAT\u2019s  nap/rest!" ') == "a cat's nap rest"
    assert plain_text("사람이 문을 연다.") == "사람이 문을 연다"


@pytest.fixture(scope="module")
def phrasing():
    corpus = [
        "A man sits on a chair.",
        "A woman sweeps the floor with a broom.",
        "The dog sleeps.",
        "The boxes are sliding.",
        "A truck carries logs.",
        "A man talks on a cell phone.",
        "A man wears a face mask.",
        "A man stands beside a table and chairs.",
        "A man walks across the floor.",
    ]
    rows = [
        words._asdict() | {"uses": [use._asdict() for use in words.uses]} for words in map(simplify, corpus)
    ]
    return Phrasing(rows, people=["stevedore"])


@pytest.mark.parametrize(
    ("verb", "nouns", "sentence"),
    [
        ("sit", "person, park bench", "a person is sitting on the park bench"),
        ("sweep", "person, broom", "a person is sweeping something with the broom"),
        ("stand", "person, chair", "a person is standing beside the chair"),
        ("talk", "person, phone", "a person is talking on the phone"),
        ("walk", "person, worker, floor", "a worker is walking across the floor"),
        ("walk", "person, floor, engineer", "an engineer is walking across the floor"),
        ("walk", "person, stevedore", "a stevedore is walking"),
        ("sit", "person, vacuum cleaner", "a person is sitting on the vacuum cleaner"),
        ("sleep", "dog, rug", "a dog is sleeping"),
        ("slide", "boxes", "the boxes are sliding"),
        ("carry", "truck", "a view of the truck"),
        ("sit", "worker, chair", "a view of the chair"),
    ],
)
def test_sentences_take_their_grammar_from_the_corpus_and_who_acts_is_the_subject(
    phrasing, verb, nouns, sentence
):
    assert phrasing.phrase(verb, nouns.split(", ")) == sentence


def test_a_verb_that_its_sentence_would_not_hold_has_no_chance(phrasing):
    assert phrasing.odds("sit", ["person", "chair"]) == phrasing.odds("sleep", ["dog"]) == 1
    assert 0 < phrasing.odds("sit", ["person", "broom"]) == phrasing.odds("wear", ["person", "face"]) < 1
    assert phrasing.odds("sing", ["stars"]) == 0


@pytest.mark.parametrize(
    ("sentence", "subject"),
    [
        ("a worker walks", "worker"),
        ("A car passes.", "car"),
        ("a group of children are singing", "child"),
        ("someone is opening the door", "person"),
        ("three bottles of water are lined up", "bottle"),
        ("opening a door", None),
    ],
)
def test_the_subject_is_the_noun_before_the_verb(sentence, subject):
    assert subject_in(sentence) == subject


@pytest.mark.parametrize(
    ("caption", "claims"),
    [
        (
            "A man is standing in a kitchen, holding a cup, and talking to the camera.",
            "a man is holding a cup",
        ),
        ("A woman is talking to the camera.", "a woman is talking to the camera"),
        ("A boy is sitting on a bed using a laptop.", "a boy is sitting on a bed|a boy is using a laptop"),
        ("A man is holding a pear and eating it.", "a man is holding a pear|a man is eating a pear"),
        ("A cat is asleep, and two dogs are barking.", "a cat is asleep|two dogs are barking"),
        ("A man and a woman are dancing.", "a man and a woman are dancing"),
        ("Boats sailing past a pier.", "the boats are sailing past a pier"),
        ("The image shows a man riding a bike, possibly to work.", "a man is riding a bike"),
        (
            "A crane is lifting a beam, with the sea in the background. It is windy.",
            "a crane is lifting a beam",
        ),
        ("A man is painting a wall and ceiling.", "a man is painting a wall and ceiling"),
        (
            "A man is mopping a long floor, while another man in a blue shirt and a black",
            "a man is mopping a long floor",
        ),
        ("A man is standing in a room, wearing a hat.", ""),
        ("The image is a screenshot of a webpage.", ""),
        ("", ""),
    ],
)
def test_a_caption_is_cut_into_claims_without_its_padding(caption, claims):
    assert "|".join(claims_of(caption)) == claims


CAPTION_WORDS = st.sampled_from(r"a the man is are and , . holding looking at it while camera \1 he".split())


@given(st.lists(CAPTION_WORDS | st.text(max_size=8), max_size=12).map(" ".join))
def test_any_answer_of_a_captioner_gives_distinct_claims_on_one_line(caption):
    claims = claims_of(caption)
    assert len(claims) == len(set(claims))
    assert all(claim.strip() and "\n" not in claim for claim in claims)


@pytest.mark.parametrize(
    ("sentence", "subject", "others", "is_all"),
    [
        ("Giraffes", "giraffe", [], True),
        ("a delivery truck", "delivery truck", [], True),
        ("somebody", "person", [], True),
        ("고양이", "고양이", [], True),
        ("a red car", "car", [], False),
        ("a koala sleeps", "koala", [], False),
        ("a woman stands next to a giraffe", "person", ["giraffe"], False),
        ("ein Hund läuft über eine Wiese", None, [], False),
    ],
)
def test_a_question_names_its_subject_and_other_things(sentence, subject, others, is_all):
    assert nouns_of(sentence) == (subject, others, is_all)
