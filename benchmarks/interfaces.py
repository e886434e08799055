"""Every occurrence, standing questions, marks, people's labels and plug-ins, through each interface.

Give it a workspace that has been run, and people's labels of its videos. It works on a copy. Run it on
a small library and on one ten times the size. Requests of the API and the page are warm.
"""

import json
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import Request, urlopen

from commands import SENTENCE, fetch, median_seconds, serving
from common import path_arguments, show

from momentlab import Workspace

STANDING = [
    f"someone {action} {thing}"
    for action in ("carries", "cleans")
    for thing in ("a box", "a chair", "a lamp", "a bag", "a plate")
]
MARKS = 20
PLUGINS = """
import numpy as np


def propose(video):
    borders = video.edges[::5]
    return list(zip(borders, borders[1:]))


class Model:
    def __init__(self, weights=None):
        pass

    def locate(self, video, sentence):
        match = video.embeddings @ sentence.embedding
        for start in video.edges[:-1]:
            end = min(start + 5, video.edges[-1])
            yield start, end, match[video.frames_between(start, end)].mean()
"""

Row = tuple[str, float, float | None, float | None]


class Interfaces:
    def __init__(self, folder: Path, address: str) -> None:
        self.workspace = Workspace(folder)
        self._folder = folder
        self._address = address

    def command(self, *arguments: object) -> Callable[[], object]:
        words = ["momentlab", *map(str, arguments)]
        return partial(subprocess.run, words, cwd=self._folder, check=True, capture_output=True)

    def post(self, route: str, content: dict) -> Callable[[], object]:
        headers = {"content-type": "application/json"}
        request = Request(f"{self._address}api/{route}", json.dumps(content).encode(), headers)
        return lambda: urlopen(request).close()

    def search_in_sql(self) -> Row:
        query = f"from search('{SENTENCE}')"
        calls = [
            self.command("sql", query),
            partial(self.workspace.sql, query),
            self.post("sql", {"query": query}),
        ]
        return _timed("search() in SQL", calls)

    def search(self, name: str, sentence: str = SENTENCE, is_all: bool = False) -> Row:
        url = f"{self._address}api/search?{urlencode({'q': sentence, 'all': is_all})}"
        calls = [
            self.command("search", sentence, *["--all"] * is_all),
            partial(self.workspace.search, sentence, all=is_all),
            partial(fetch, url),
        ]
        return _timed(name, calls)

    def mark(self, mark: dict) -> Row:
        calls = [
            self.command("mark", *mark.values()),
            partial(self.workspace.mark, **mark),
            self.post("marks", mark),
        ]
        return _timed("saving a mark", calls)

    def run(self, name: str, stage: str, *settings: str) -> Row:
        """The API starts the same flow as the command."""
        call = self.command("run", stage, *(f"--set={setting}" for setting in settings))
        return name, median_seconds(call, repeats=1), None, None

    def read_matches(self) -> Row:
        query = "select query, count(*) from matches group by query"
        calls = [
            self.command("sql", query),
            partial(self.workspace.sql, query),
            partial(fetch, f"{self._address}api/standing"),
        ]
        return _timed("counting the matches", calls)


def _timed(name: str, calls: Sequence[Callable[[], object]]) -> Row:
    command, api, page = map(median_seconds, calls)
    return name, command, api, page


def timings(ways: Interfaces, labels: Path) -> Iterator[Row]:
    yield ways.search("search")
    yield ways.search("search --all", is_all=True)
    yield ways.search_in_sql()
    yield ways.run("run matches, ten sentences", "matches", f"matches.sentences={json.dumps(STANDING)}")
    yield ways.read_matches()

    marked = "someone drinks from a glass"
    for rank, found in enumerate(ways.workspace.search(marked, top=MARKS, closest=True)):
        mark = {"query": marked, "video": found.video, "start_seconds": found.start_seconds}
        mark |= {"end_seconds": found.end_seconds, "verdict": "wrong" if rank % 2 else "right"}
        ways.workspace.mark(**mark)
    yield ways.mark(mark)
    yield ways.search(f"search, with {MARKS} marks", marked)

    yield ways.run("run train, with people's labels", "train", f"train.annotations={labels.resolve()}")
    yield ways.search("search, with that model")
    yield ways.run("run train, with a plug-in", "train", "train.model=plugins:Model")
    yield ways.search("search, with that plug-in")
    yield ways.run("run events, with a plug-in", "events", "events.method=plugins:propose")
    yield ways.run("run events, with our own", "events", "events.method=changes", "events.seed=1")


def main(workspace: Path, labels: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        copy = shutil.copytree(workspace, Path(folder, "workspace"))
        (copy / "plugins.py").write_text(PLUGINS)
        with serving(copy) as address:
            show(["seconds", "command", "API", "page"], list(timings(Interfaces(copy, address), labels)))


if __name__ == "__main__":
    main(*path_arguments(__doc__, "workspace", "labels"))
