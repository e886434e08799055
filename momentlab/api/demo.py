"""A tiny library with known answers, made from pictures that ship with scikit-image.

It shows that the pipeline works. It is not a benchmark: its scenes are far easier to tell apart
than the moments of a real video. The pictures are CC0 or in the public domain.
"""

from pathlib import Path

import av
from PIL import Image, ImageOps
from skimage import data

from momentlab.storage.files import replacing, write_text

SIZE = (480, 320)
FRAMES_PER_SECOND = 10
QUESTION = "a cat looks at the camera"

SENTENCES = {
    "astronaut": "an astronaut smiles beside a flag",
    "camera": "a man films with a camera on a tripod",
    "chelsea": QUESTION,
    "coffee": "a cup of coffee stands on a table",
    "coins": "old coins lie in rows",
    "hubble_deep_field": "stars and galaxies shine in space",
    "rocket": "a rocket waits on its launch pad",
}

# Each video's scenes, with the seconds that they last. Fewer videos would be too few to train `guided`.
VIDEOS = {
    "morning.mp4": [("coffee", 5), ("chelsea", 6), ("coins", 4), ("camera", 5)],
    "launch.mp4": [("astronaut", 4), ("rocket", 7), ("hubble_deep_field", 5)],
    "trips/museum.mp4": [("coins", 6), ("camera", 4), ("rocket", 3), ("astronaut", 5)],
    "trips/night.mp4": [("hubble_deep_field", 7), ("coffee", 4), ("camera", 3), ("chelsea", 4)],
    "trips/harbour.mp4": [("camera", 6), ("hubble_deep_field", 4), ("astronaut", 4), ("coins", 5)],
    "trips/tower.mp4": [("rocket", 5), ("coins", 5), ("hubble_deep_field", 3), ("astronaut", 6)],
}

SUBTITLES = """1
00:00:00,500 --> 00:00:03,500
Good morning. The weather is good for a launch.

2
00:00:04,500 --> 00:00:08,000
The countdown begins in ten minutes.
"""


def write_sample(folder: Path) -> tuple[Path, Path]:
    """Write the videos and their answers in Charades-STA's format, and return where both are."""
    lines = []
    for name, scenes in VIDEOS.items():
        if not (folder / "videos" / name).exists():
            _write_video(folder / "videos" / name, scenes)
        start = 0
        for picture, seconds in scenes:
            lines.append(f"{name} {start} {start + seconds}##{SENTENCES[picture]}\n")
            start += seconds
    write_text(folder / "videos/launch.en.srt", SUBTITLES)
    write_text(folder / "answers.txt", "".join(lines))
    return folder / "videos", folder / "answers.txt"


def _write_video(path: Path, scenes: list[tuple[str, int]]) -> None:
    with replacing(path) as scratch, av.open(scratch, "w", format="mp4") as container:
        stream = container.add_stream(
            "h264", FRAMES_PER_SECOND, {"preset": "veryfast"}, width=SIZE[0], height=SIZE[1]
        )
        for name, seconds in scenes:
            picture = ImageOps.fit(
                Image.fromarray(getattr(data, name)()).convert("RGB"), SIZE, centering=(0.5, 0.2)
            )
            for number in range(seconds * FRAMES_PER_SECOND):
                inset = 0.015 * number / FRAMES_PER_SECOND  # A slow zoom.
                box = (inset * SIZE[0], inset * SIZE[1], (1 - inset) * SIZE[0], (1 - inset) * SIZE[1])
                container.mux(stream.encode(av.VideoFrame.from_image(picture.resize(SIZE, box=box))))
        container.mux(stream.encode())
