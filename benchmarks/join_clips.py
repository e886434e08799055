"""Joins JHMDB's clips into longer videos with known moments, in Charades-STA's format.

Each video has 16 clips of different actions. A clip is slowed to last 2 to 8 seconds, so that its
ends do not fall on the sampled frames.
"""

import csv
import random
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import av
from common import frames_of, path_arguments

VIDEOS = 14
CLIPS_PER_VIDEO = 16
FRAMES_PER_SECOND = 10


class Clip(NamedTuple):
    path: Path
    sentence: str


def clips_by_action(jhmdb: Path) -> list[list[Clip]]:
    actions = defaultdict(list)
    with (jhmdb / "sentences.csv").open() as file:
        for row in csv.DictReader(file):
            path = jhmdb / "videos" / row["video"]
            actions[path.parent].append(Clip(path, row["sentence"]))
    return list(actions.values())


def write_video(path: Path, unused: list[list[Clip]], generator: random.Random) -> list[str]:
    """Joins clips, which it takes out of `unused`, and gives a line of annotation for each."""
    actions_left = [clips for clips in unused if clips]
    lines = []
    frames_written = 0
    with av.open(path, "w") as file:
        stream = file.add_stream("h264", FRAMES_PER_SECOND, {"preset": "veryfast"}, width=320, height=240)
        for clips in generator.sample(actions_left, CLIPS_PER_VIDEO):
            clip = clips.pop(generator.randrange(len(clips)))
            frame_count = generator.randint(2 * FRAMES_PER_SECOND, 8 * FRAMES_PER_SECOND)
            for picture in frames_of(clip.path, frame_count):
                file.mux(stream.encode(av.VideoFrame.from_image(picture)))
            start_seconds = frames_written / FRAMES_PER_SECOND
            frames_written += frame_count
            end_seconds = frames_written / FRAMES_PER_SECOND
            lines.append(f"{path.stem} {start_seconds} {end_seconds}##{clip.sentence}\n")
        file.mux(stream.encode())
    return lines


def main(jhmdb: Path, out: Path) -> None:
    generator = random.Random(0)
    unused = clips_by_action(jhmdb)
    (out / "videos").mkdir(parents=True)
    lines = []
    for number in range(VIDEOS):
        lines += write_video(out / "videos" / f"{number}.mp4", unused, generator)
    (out / "sentences.txt").write_text("".join(lines))


if __name__ == "__main__":
    main(*path_arguments(__doc__, "jhmdb", "out"))
