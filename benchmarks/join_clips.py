"""Joins JHMDB's clips into longer videos with known moments, in Charades-STA's format.

Each video has 16 clips of different actions. A clip is slowed to last 2 to 8 seconds, so that its
ends do not fall on the sampled frames.
"""

import csv
import random
from collections import defaultdict
from pathlib import Path

import av
from common import frames_of, paths

VIDEOS, CLIPS, FRAMES_PER_SECOND = 14, 16, 10


def main(jhmdb: Path, out: Path) -> None:
    generator, actions, lines = random.Random(0), defaultdict(list), []
    with (jhmdb / "sentences.csv").open() as file:
        for row in csv.DictReader(file):
            actions[Path(row["video"]).parent].append(row)
    (out / "videos").mkdir(parents=True)
    for number in range(VIDEOS):
        with av.open(out / "videos" / f"{number}.mp4", "w") as joined:
            stream, written = (
                joined.add_stream("h264", FRAMES_PER_SECOND, {"preset": "veryfast"}, width=320, height=240),
                0,
            )
            for clips in generator.sample([clips for clips in actions.values() if clips], CLIPS):
                clip, length = clips.pop(generator.randrange(len(clips))), generator.randint(20, 80)
                for picture in frames_of(jhmdb / "videos" / clip["video"], length):
                    joined.mux(stream.encode(av.VideoFrame.from_image(picture)))
                start, end = written / FRAMES_PER_SECOND, (written + length) / FRAMES_PER_SECOND
                lines.append(f"{number} {start} {end}##{clip['sentence']}\n")
                written += length
            joined.mux(stream.encode())
    (out / "sentences.txt").write_text("".join(lines))


if __name__ == "__main__":
    main(*paths(__doc__, "jhmdb", "out"))
