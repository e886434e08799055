"""Whether `search --all` counts right, on generated recordings of two hours from a fixed camera.

Four photographs cross a textured ground as the light slowly changes. A visit lasts from 2 s to two
minutes, and may follow the last within seconds. The workspace is made in `out`.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from common import path_arguments, show
from make_things import HEIGHT, WIDTH, things
from PIL import Image, ImageEnhance
from skimage import data

from momentlab import Workspace
from momentlab.metrics.spans import iou

SECONDS = 2 * 3600
GROUNDS = ("gravel", "brick")
VISITS = 40  # In each video.
LENGTHS = ((2, 3, 5, 8, 15, 120), (0.25, 0.25, 0.2, 0.15, 0.125, 0.025))
NOUNS = ("a cat", "a cup of coffee", "a motorcycle", "an astronaut")
ABSENT = ("a dog", "a bicycle", "a man climbs a ladder")


class Visit(NamedTuple):
    thing: int
    start: int
    end: int


def plan(generator: np.random.Generator) -> Iterator[Visit]:
    """Every fourth visit is the last thing again, three seconds after it left."""
    visit = Visit(0, 0, 0)
    for number in range(VISITS):
        if number % 4 == 3:
            thing, start = visit.thing, visit.end + 3
        else:
            thing = int(generator.integers(len(NOUNS)))
            start = max(visit.end + 3, number * SECONDS // VISITS + int(generator.integers(30)))
        visit = Visit(thing, start, start + int(generator.choice(LENGTHS[0], p=LENGTHS[1])))
        yield visit


def pictures(ground: str, visits: list[Visit], generator: np.random.Generator) -> Iterator[Image.Image]:
    empty = Image.fromarray(getattr(data, ground)()).convert("RGB").resize((WIDTH, HEIGHT))
    shown = {}
    for visit in visits:
        photograph = things()[visit.thing][1].copy()
        photograph.thumbnail(tuple(generator.uniform(0.3, 0.6) * np.array([WIDTH, HEIGHT])))
        ends = generator.uniform(0, [WIDTH - photograph.width, HEIGHT - photograph.height], (2, 2))
        for second, place in enumerate(np.linspace(*ends, visit.end - visit.start), visit.start):
            shown[second] = (photograph, tuple(place.astype(int)))
    for second in range(SECONDS):
        picture = empty.copy()
        if second in shown:
            picture.paste(*shown[second])
        yield ImageEnhance.Brightness(picture).enhance(0.8 + 0.3 * np.sin(2 * np.pi * second / SECONDS))


def record(path: Path, frames: Iterator[Image.Image]) -> None:
    with av.open(path, "w") as file:
        stream = file.add_stream("h264", 1, {"preset": "ultrafast"}, width=WIDTH, height=HEIGHT)
        for frame in frames:
            file.mux(stream.encode(av.VideoFrame.from_image(frame)))
        file.mux(stream.encode())


def score(workspace: Workspace, sentence: str, truth: dict[str, list[tuple[int, int]]]) -> list[object]:
    overlaps = []
    found = 0
    for video, spans in truth.items():
        matches = [
            (one.start_seconds, one.end_seconds) for one in workspace.search(sentence, video, all=True)
        ]
        found += len(matches)
        overlaps += iou(spans, matches).max(axis=1, initial=0).tolist()
    return [sentence, len(overlaps), found, sum(overlap >= 0.5 for overlap in overlaps)]


def main(out: Path) -> None:
    (out / "videos").mkdir(parents=True, exist_ok=True)
    visits = {}
    for seed, ground in enumerate(GROUNDS):
        generator = np.random.default_rng(seed)
        visits[ground] = list(plan(generator))
        if not (path := out / "videos" / f"{ground}.mp4").exists():
            record(path, pictures(ground, visits[ground], generator))
    workspace = Workspace(out / "workspace")
    workspace.run("embed", videos=out / "videos")
    asked = [*enumerate(NOUNS), *enumerate(sentence for sentence, _ in things())]
    rows = []
    for thing, sentence in [*asked, *((None, sentence) for sentence in ABSENT)]:
        truth = {
            video: [visit[1:] for visit in some if visit.thing == thing] for video, some in visits.items()
        }
        rows.append(score(workspace, sentence, truth))
    show(["asked for", "visits", "results", "visits found at an IoU of 0.5"], rows)


if __name__ == "__main__":
    main(*path_arguments(__doc__, "out"))
