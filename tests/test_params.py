from pathlib import Path

import pytest
from dvc.utils.serialize import parse_yaml

from momentlab import MomentlabError
from momentlab.flows.dvc.stages_file import updated_dvc_yaml
from momentlab.params import Params
from momentlab.params_file import load_params, parse_setting, updated_text

CHECKOUT = Path(__file__).parents[1]


def test_the_checkout_is_a_workspace_with_the_defaults(tmp_path):
    assert (CHECKOUT / "dvc.yaml").read_text() == updated_dvc_yaml(tmp_path / "none.yaml")
    assert (CHECKOUT / "params.yaml").read_text() == updated_text(tmp_path / "none.yaml", {})
    assert load_params(CHECKOUT / "params.yaml") == Params()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("train:\n  epoch: 3", "no parameter 'train.epoch'. Did you mean 'train.epochs'"),
        ("trian:\n  epochs: 3", "Did you mean 'train'"),
        ("train:\n  model: pslv", "train.model cannot be 'pslv'.*'psvl'"),
        ("frames:\n  per_second: 0", "frames.per_second cannot be 0"),
        ("frames:\n  per_second: .nan", "frames.per_second cannot be nan"),
        ("train:\n\tseed: 1", "line 2"),
        ("train:\n  seed: 1\n  seed: 2", "line 3.*duplicate"),
        ("train:\n  seed: 2024-13-45", "a date is impossible"),
        ("model: psvl", "no parameter 'model'"),
        ("- a list", "a section for each stage"),
    ],
)
def test_mistakes_are_named(tmp_path, text, message):
    (tmp_path / "params.yaml").write_text(text)
    with pytest.raises(MomentlabError, match=message):
        load_params(tmp_path / "params.yaml")


def test_yaml_is_read_as_dvc_reads_it(tmp_path):
    (tmp_path / "params.yaml").write_text("train:\n  learning_rate: 1e-3\nnouns:\n  words: [no, on]")
    params = load_params(tmp_path / "params.yaml")
    assert (params.train.learning_rate, params.nouns.words) == (0.001, ["no", "on"])


def test_settings_keep_the_users_comments_and_add_missing_defaults(tmp_path):
    path = tmp_path / "params.yaml"
    path.write_text("# Mine\ntrain:\n  seed: 5  # lucky\n")
    settings = [
        "train.seed=6",
        "nouns.words=[wok, ladle]",
        "verbbert.corpus=take #2: final.txt",
        "nouns.detector=null",
    ]
    path.write_text(updated_text(path, dict(map(parse_setting, settings))))
    params = load_params(path)
    assert (params.train.seed, params.nouns.words, params.nouns.detector) == (6, ["wok", "ladle"], None)
    assert params.verbbert.corpus == "take #2: final.txt"
    assert all(part in path.read_text() for part in ("# Mine", "# lucky", "per_second: 1.0"))


@pytest.mark.parametrize(
    "typed", ["wok, ladle", "[wok, ladle]", "'wok,ladle'", "wok; ladle,", "['wok, ladle']"]
)
def test_a_list_of_words_needs_no_brackets(tmp_path, typed):
    path = tmp_path / "params.yaml"
    path.write_text(f"nouns:\n  words: {typed}")
    assert load_params(path).nouns.words == ["wok", "ladle"]
    path.write_text(updated_text(tmp_path / "none.yaml", dict([parse_setting(f"nouns.words={typed}")])))
    assert load_params(path).nouns.words == ["wok", "ladle"]


@pytest.mark.parametrize("name", ["2024-13-45", "2024-01-15", "2024", "007", "1.10", "true"])
def test_a_name_that_looks_like_a_date_or_a_number_stays_as_typed_also_for_dvc(tmp_path, name):
    path = tmp_path / "params.yaml"
    path.write_text(f"train:\n  folder: {name}")
    assert load_params(path).train.folder == name
    assert parse_yaml(updated_text(path, {}), path)["train"]["folder"] == name
    assert parse_setting(f"train.folder={name}") == ("train.folder", name)


@pytest.mark.parametrize("inside", ["", "  # Ours.\n"])
def test_a_list_can_be_emptied(tmp_path, inside):
    path = tmp_path / "params.yaml"
    path.write_text(f"nouns:\n  words:  # Why.\n{inside}  - wok\n  count: 2\ntrain:\n  seed: 2\n")
    path.write_text(updated_text(path, {"nouns.words": []}))
    assert (load_params(path).nouns.words, load_params(path).train.seed) == ([], 2)
    assert "# Why." in path.read_text()
