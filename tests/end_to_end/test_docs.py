"""The manual's examples run as they are written, on the demo's videos with tiny models."""

import json
import re
import shutil
import sys
from pathlib import Path

import pytest
from driving import call, momentlab, update

from momentlab import Workspace
from momentlab.api.demo import write_sample

CHECKOUT = Path(__file__).parents[2]
BLOCK = re.compile(r"```(sh|sql|python)\n(.*?)```", re.DOTALL)
PAGES = [
    path
    for path in (CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/*.md")))
    if BLOCK.search(path.read_text())
]


def marks_of(page):
    """These two launch what test_pipeline.py and test_versions.py already do."""
    return [pytest.mark.slow] if page.stem in ("README", "operating") else []


@pytest.fixture(scope="module")
def demo(shared, tiny_params):
    def make(folder):
        videos, answers = write_sample(folder / "sample")
        params = tiny_params | {"evaluate.annotations": answers, "events.window_seconds": 48}
        params |= {"speech.subtitles": True, "passages.model": None}
        update(folder, videos=videos, params=params)

    return shared("demo", make)


@pytest.mark.parametrize("page", [pytest.param(page, id=page.stem, marks=marks_of(page)) for page in PAGES])
def test_the_examples_run(demo, page, tmp_path):
    folder = shutil.copytree(demo, tmp_path / "demo")
    for language, text in BLOCK.findall(page.read_text()):
        if module := re.match(r"# (\w+\.py)\n", text):
            (folder / module[1]).write_text(text)
        elif language == "sql":
            assert Workspace(folder).sql(text).num_rows, text
        elif language == "python":
            call(folder, sys.executable, "-c", text)
        else:
            call(tmp_path if page.name == "README.md" else folder, "bash", "-ec", text)


def test_the_demo_has_enough_labels_to_train_the_default_model(demo, tmp_path):
    demo = shutil.copytree(demo, tmp_path / "demo")
    assert json.loads((demo / "metrics.json").read_text())["model"] == "guided"
    assert "This is a sample" in momentlab(tmp_path, "demo").stderr
