"""Search with the real SigLIP 2, on three videos of the built-in sample."""

import json
from pathlib import Path

import numpy as np
import pytest
from clips import write_clip
from driving import momentlab, update
from PIL import Image, ImageOps
from skimage import data
from tokenizers import Tokenizer

from momentlab import Workspace
from momentlab.api.demo import write_sample
from momentlab.formats.sentences import plain_text
from momentlab.library.stored import encoder_of
from momentlab.metrics.spans import iou
from momentlab.models.backbones.tokens import encode

pytestmark = pytest.mark.xdist_group("real models")

CATS = [("morning.mp4", 5, 11), ("trips/night.mp4", 14, 18)]


@pytest.fixture(scope="module")
def library(user_cache, tmp_path_factory):
    folder = tmp_path_factory.mktemp("library")
    videos, _ = write_sample(folder / "sample")
    update(folder, "embed", videos=videos, params={"scan.ignore": "museum.mp4, harbour.mp4, tower.mp4"})
    return Workspace(folder)


def places(moments):
    return sorted((moment.video, moment.start_seconds, moment.end_seconds) for moment in moments)


@pytest.mark.parametrize(
    "query",
    ["a cat", "A CAT!!", "eine Katze", "고양이", Image.fromarray(data.chelsea())],
    ids=["english", "capitals", "german", "korean", "picture"],
)
def test_search_finds_each_cat_and_nothing_else(library, query):
    assert places(library.search(query)) == CATS


def test_every_cat_is_sure_and_no_cats_gives_the_rest(library):
    for query in ("cats", "a cat looks at the camera", "고양이"):
        assert places(library.search(query, all=True)) == CATS
    before, after = library.search("no cats", "morning", all=True)
    assert (before.start_seconds, before.end_seconds, after.start_seconds) == (0, 5, 11)


def test_the_cut_down_tokenizer_gives_the_same_tokens(library):
    path = encoder_of(library.results(), library.layout)._folder / "tokenizer.json"
    whole = Tokenizer.from_file(str(path))
    manual = (Path(__file__).parents[2] / "docs/models.md").read_text()
    for line in map(plain_text, manual.splitlines()):
        assert encode(path, line).ids == whole.encode(line).ids


def test_nothing_is_found_for_what_is_not_there(library):
    assert (
        library.search("a giraffe walks across the savanna")
        == library.search(Image.fromarray(data.text()))
        == []
    )
    done = momentlab(library.layout.root, "search", "an orchestra plays", "--json")
    assert (json.loads(done.stdout), "Nothing matches" in done.stderr) == ([], True)
    assert len(library.search("an orchestra plays", closest=True, top=3)) == 3


def test_the_curve_is_high_where_the_cat_is(library):
    steps = library.relevance("a cat", "morning")
    with_cat, without = steps[5:11], steps[:5] + steps[11:]
    assert [step["start_seconds"] for step in with_cat] == [5, 6, 7, 8, 9, 10]
    assert all(step["probability"] > 0.8 for step in with_cat)
    assert all(step["probability"] < 0.1 for step in without)
    assert min(step["score"] for step in with_cat) > max(step["score"] for step in without)


def test_long_short_and_repeating_videos_straight_after_embed(user_cache, tmp_path):
    def scenes(*parts):
        for name, frames in parts:
            picture = ImageOps.fit(Image.fromarray(getattr(data, name)()).convert("RGB"), (240, 160))
            yield from [np.asarray(picture)] * frames

    write_clip(
        tmp_path / "videos/long.mp4",
        scenes(("brick", 500), ("grass", 520), ("chelsea", 5), ("brick", 175)),
        rate=1,
    )
    write_clip(tmp_path / "videos/blink.mp4", scenes(("rocket", 5)))
    write_clip(
        tmp_path / "videos/thrice.mp4", scenes(*[("grass", 4), ("coffee", 3)] * 3, ("grass", 2)), rate=1
    )
    workspace = Workspace(tmp_path / "ws")
    update(tmp_path / "ws", "embed", videos=tmp_path / "videos")

    assert places(workspace.search("a cat")) == [("long.mp4", 1020, 1025)]
    assert places(workspace.search("a rocket on its launch pad")) == [("blink.mp4", 0, 0.5)]
    cups = [place[1:] for place in places(workspace.search("a cup of coffee"))]
    assert iou(cups, [(4, 7), (11, 14), (18, 21)]).tolist() == np.eye(3).tolist()
