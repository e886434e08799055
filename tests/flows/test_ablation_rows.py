import pytest

from momentlab import MomentlabError, Workspace
from momentlab.flows.ablation_rows import settings_of

SHARED = {"train.epochs": 500, "train.model": "cg_detr", "label.words": "verbs", "events.atomic": 3}


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ("PSVL", SHARED | {"events.method": "psvl"}),
        ("PQ.N+TEP", {"train.model": "cg_detr", "label.words": "nouns"}),
        ("tvp", {"train.model": "tvp", "train.epochs": 500, "events.method": None}),
        ("mine:Model", {"train.model": "mine:Model"}),
        ("guided", {"train.epochs": None, "events.atomic": 3}),
        ("guided train.epochs=2", {"train.epochs": 2}),
        ("psvl, simplified sentences", {"train.model": "psvl", "evaluate.sentences": "simplified"}),
        ("cg_detr 'train.annotations=my labels.txt'", {"train.annotations": "my labels.txt"}),
    ],
)
def test_a_rows_own_settings_come_before_those_for_all(row, expected):
    settings = settings_of(row, SHARED)
    assert {key: settings.get(key) for key in expected} == expected


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("cg-detr", "cg_detr"),
        ("psvl train.epoch=2", "train.epochs"),
        ("psvl train.epochs=0", "cannot be 0"),
        ("psvl 'train.folder=a", "not closed"),
        ("psvl", "Set evaluate.annotations"),
    ],
)
def test_a_mistake_is_named_before_anything_runs(finished, row, message):
    with pytest.raises(MomentlabError, match=message):
        Workspace(finished).ablate("guided", row)
