"""Each command as a fresh process, and each request of the page, on a workspace that has been run."""

import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from urllib.parse import urlencode
from urllib.request import urlopen

from common import paths, show

from momentlab import Workspace

SENTENCE = "someone opens the fridge"


def seconds(call: Callable[[], object], times: int = 3) -> float:
    spent = []
    for _ in range(times):
        started = time.perf_counter()
        call()
        spent.append(time.perf_counter() - started)
    return median(spent)


def main(workspace: Path) -> None:
    def command(*words: object, times: int = 3) -> float:
        run = partial(subprocess.run, [*map(str, words)], cwd=workspace, check=True, capture_output=True)
        return seconds(run, times)

    a, b = Workspace(workspace).sql("select video from videos where status = 'ok' limit 2")[0].to_pylist()
    duckdb = command(sys.executable, "-c", "import duckdb", times=7)
    torch = command(sys.executable, "-c", "import torch, transformers")
    rows = [["import duckdb", duckdb, None], ["import torch, transformers", torch, None]]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "queries").write_text(f"{a}##{SENTENCE}\n")
        for words, baseline in {
            ("--help",): duckdb,
            ("status",): duckdb,
            ("sql", "select count(*) from pseudo_labels"): duckdb,
            ("search", SENTENCE): torch,
            ("search", SENTENCE, "--top", "1", "--boxes"): None,
            ("align", a, b): None,
            ("export", "--format", "csv", "--out", f"{folder}/labels"): None,
            ("predict", f"{folder}/queries", "--out", f"{folder}/found"): None,
            ("run",): None,
        }.items():
            spent = command("momentlab", *words, times=3 if baseline else 1)
            rows.append([" ".join([words[0], *{"--boxes"} & {*words}]), spent, baseline and spent / baseline])
    rows.append(["dvc repro", command("dvc", "repro", times=1), None])

    with subprocess.Popen(
        ["momentlab", "ui", "--port", "0"], cwd=workspace, stderr=subprocess.PIPE, text=True
    ) as ui:
        address = re.findall(r"http\S+", ui.stderr.readline())[0]
        for route, values in {
            "search": {"q": SENTENCE},
            "library": {},
            "videos": {},
            "video": {"video": a},
            "frame": {"video": a, "seconds": 1},
            "review": {},
            "runs": {},
        }.items():
            url = f"{address}api/{route}?{urlencode(values)}"
            rows.append([f"/api/{route}", seconds(lambda url=url: urlopen(url).read()), None])
        ui.terminate()
    show(["", "seconds", "times its baseline"], rows)


if __name__ == "__main__":
    main(*paths(__doc__, "workspace"))
