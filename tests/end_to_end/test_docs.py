"""The manual's examples run as they are written, on the demo's videos with tiny models."""

import re
import shutil
import sys
from pathlib import Path

import pytest
from driving import call, update

from momentlab import Workspace
from momentlab.api.demo import write_sample

CHECKOUT = Path(__file__).parents[2]
BLOCK = re.compile(r"```(sh|sql|python)\n(.*?)```", re.DOTALL)
PAGES = [
    path
    for path in (CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/*.md")))
    if BLOCK.search(path.read_text())
]


@pytest.fixture(scope="module")
def demo(shared, tiny_params):
    def make(folder):
        videos, answers = write_sample(folder / "sample")
        update(folder, videos=videos, params=tiny_params | {"evaluate.annotations": answers})

    return shared("demo", make)


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.stem)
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
