"""The second source in the pipeline: what is captioned, and what the library learns from it."""

import numpy as np
import pytest
from clips import write_clip, write_scenes
from driving import column, rows, stages_run, update, videos_computed

from momentlab.tasks import captions

pytestmark = pytest.mark.xdist_group("captions")

# The tiny image-text model gives all pictures much the same vector.
ONLY_THE_SAME = {"captions.same_look": 0.9999, "captions.every_seconds": 6}


class Scripted:
    """Stands in for the model, whose random weights write no English."""

    def __init__(self):
        self.asked = 0
        self.answer = "A worker is pushing a trolley, and talking to the camera."

    def caption(self, pictures):
        for _ in pictures:
            self.asked += 1
            yield self.answer


@pytest.fixture
def scripted(monkeypatch):
    model = Scripted()
    monkeypatch.setattr(captions, "load_captioner", lambda _: model)
    return model


def test_a_named_model_fills_the_table_and_null_empties_it(workspace, tiny):
    update(workspace, "vocabulary", params={"captions.model": tiny / "smolvlm", **ONLY_THE_SAME})
    assert column(workspace, "select count(*) from captions where caption != '' group by video") == [2, 2, 2]
    update(workspace, "vocabulary", params={"captions.model": None})
    assert rows(workspace, "from captions union all by name from vocabulary") == []


def test_a_fixed_camera_and_a_blank_cost_no_caption(workspace, tiny, scripted):
    view = np.random.default_rng(0).integers(256, size=(6, 8, 3), dtype="u1").repeat(16, 0).repeat(16, 1)
    write_clip(workspace / "videos/monday.mp4", [view] * 30, rate=1)
    write_clip(workspace / "videos/night.mp4", [0 * view] * 30, rate=1)
    update(workspace, "captions", params={"captions.model": tiny / "smolvlm", **ONLY_THE_SAME})
    asked = scripted.asked
    write_clip(workspace / "videos/tuesday.mp4", [view] * 40, rate=1)
    assert videos_computed(update(workspace, "captions"))["captions"] == 1
    assert scripted.asked == asked
    assert rows(
        workspace,
        "select distinct video, source, caption from captions where video ~ '(mon|tue|ni).*' order by 1",
    ) == [
        {"video": "monday.mp4", "source": "model", "caption": scripted.answer},
        {"video": "tuesday.mp4", "source": "library", "caption": scripted.answer},
    ]


def test_captions_teach_words_which_stay_until_the_library_has_doubled(workspace, tiny, scripted):
    def words():
        return column(workspace, "select word from vocabulary order by 1")

    done = update(workspace, "label", params={"captions.model": tiny / "smolvlm", **ONLY_THE_SAME})
    assert "detections" not in stages_run(done)
    assert words() == ["trolley", "worker"]
    assert column(workspace, "select sentence from caption_corpus") == ["a worker is pushing a trolley"]
    from_captions = "select distinct query from candidates where source = 'captions'"
    assert column(workspace, from_captions) == ["a worker is pushing a trolley"]

    scripted.answer = "A heron is landing on a weir."
    write_scenes(workspace / "videos/one.mp4", seed=10)
    assert set(videos_computed(update(workspace, "label")).values()) == {1}
    assert words() == ["trolley", "worker"]

    for seed in (11, 12, 13):
        write_scenes(workspace / f"videos/{seed}.mp4", seed)
    computed = videos_computed(update(workspace, "nouns"))
    assert words() == ["heron", "trolley", "weir", "worker"]
    assert (computed["captions"], computed["detections"], computed["nouns"]) == (3, 3, 7)

    scripted.answer = "A fox is digging."
    write_scenes(workspace / "videos/last.mp4", seed=14)
    update(workspace, "vocabulary", force=True)
    assert "fox" in words()


def test_psvls_recipe_hears_no_caption(workspace, tiny, scripted):
    recipe = {"nouns.open_vocabulary": False, "verbs.choose": "sample", "label.choose": "uniform"}
    update(workspace, "label", params=recipe | {"label.per_window": 4, "label.least_confidence": 0.3})
    labels = "select * exclude confidence from pseudo_labels order by all"
    before = rows(workspace, labels)
    assert len(before) == 3 * 2 * 4
    update(workspace, "label", params={"captions.model": tiny / "smolvlm"})
    assert scripted.asked
    assert rows(workspace, labels) == before
