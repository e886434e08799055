import json

import pytest

from momentlab import MomentlabError, Workspace


def words(label):
    return label["nouns"], label["verbs"]


@pytest.mark.parametrize("verdict", ["accepted", "unreviewed"])
def test_the_first_wording_gets_the_pseudo_labels_own_nouns_and_verbs_back(workspace, monkeypatch, verdict):
    library = Workspace(workspace)
    [label] = library.labels(most=1)
    assert words(library.correct(label["label_id"], query="the dog runs")) == (["dog"], ["run"])
    monkeypatch.delattr("momentlab.models.labelling.simplifier.simplify")
    restored = library.correct(label["label_id"], verdict, query=label["query"])
    assert restored["verdict"] == verdict
    assert words(restored) == words(label)


def test_an_earlier_wording_gets_the_nouns_and_verbs_that_it_had(workspace):
    library = Workspace(workspace)
    [label] = library.labels(most=1)
    earlier = library.correct(label["label_id"], query="the dog runs") | {"nouns": ["greyhound"]}
    with library.layout.corrections.open("a") as file:
        file.write(json.dumps(earlier) + "\n")
    library.correct(label["label_id"], query="a cat sits")
    assert words(library.correct(label["label_id"], query="the dog runs")) == (["greyhound"], ["run"])


def test_a_wording_that_is_not_utf8_gets_a_message(workspace):
    library = Workspace(workspace)
    [label] = library.labels(most=1)
    with pytest.raises(MomentlabError, match="not valid UTF-8"):
        library.correct(label["label_id"], query="caf\udce9")
