"""Frames a second: the whole of `momentlab run embed`, beside two baselines with the same model.

One is decord and transformers with their defaults. The other is PyAV and OpenVINO in bfloat16, with
two requests in flight. Both are timed on part of the frames, without their start-up.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from common import measure, show

from momentlab import Workspace
from momentlab.models.backbones.image_text import ImageText
from momentlab.models.backbones.pretrained import PINNED, Pretrained

MODEL = "google/siglip2-base-patch16-224"
PIXELS = 224
OPENVINO_SECONDS = 15

# A script of its own, so that nothing that momentlab imports or sets can change its speed.
DECORD_SCRIPT = """
import sys, time, torch, decord
from transformers import AutoImageProcessor, AutoModel

BATCH_SIZE = 32
SECONDS = 20

def batches(videos):
    for path in videos:
        reader = decord.VideoReader(path)
        rate = reader.get_avg_fps()
        numbers = [int((second + 0.5) * rate) for second in range(round(len(reader) / rate))] or [0]
        numbers = [min(number, len(reader) - 1) for number in numbers]
        for first in range(0, len(numbers), BATCH_SIZE):
            yield reader.get_batch(numbers[first : first + BATCH_SIZE]).asnumpy()

name, *videos = sys.argv[1:]
model = AutoModel.from_pretrained(name)
processor = AutoImageProcessor.from_pretrained(name)
started = time.monotonic()
embedded = 0
for frames in batches(videos):
    with torch.no_grad():
        model.get_image_features(**processor(list(frames), return_tensors="pt"))
    embedded += len(frames)
    if time.monotonic() - started > SECONDS:
        break
print(embedded, time.monotonic() - started)
"""


class Speed(NamedTuple):
    frames: int
    seconds: float

    @property
    def frames_per_second(self) -> float:
        return self.frames / self.seconds


def decord_and_transformers(videos: list[Path]) -> Speed:
    printed = subprocess.check_output([sys.executable, "-c", DECORD_SCRIPT, MODEL, *videos], text=True)
    frames, seconds = printed.split()
    return Speed(int(frames), float(seconds))


def pyav_and_openvino(videos: list[Path]) -> Speed:
    # The bare network, without the magnifying and the skipping of stills that the stage adds.
    image_tower = ImageText(Pretrained(MODEL, PINNED[MODEL]))._image_tower
    started = time.monotonic()
    pictures = one_frame_a_second(videos, deadline=started + OPENVINO_SECONDS)
    frames = sum(1 for _ in image_tower(pictures))
    return Speed(frames, time.monotonic() - started)


def one_frame_a_second(videos: list[Path], deadline: float) -> Iterator[np.ndarray]:
    for path in videos:
        with av.open(path) as file:
            file.streams.video[0].thread_type = "AUTO"
            due_seconds = 0.5
            for frame in file.decode(video=0):
                if time.monotonic() > deadline:
                    return
                if frame.time >= due_seconds:
                    due_seconds += 1
                    picture = frame.to_ndarray(width=PIXELS, height=PIXELS, format="rgb24")
                    yield np.ascontiguousarray(picture)


def main(videos: Path, settings: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        cost = measure("momentlab", "-C", folder, "run", "embed", "--videos", videos, *settings)
        table = Workspace(folder).sql("select video, duration_seconds from videos order by video_id")
    files = [videos / name for name in table["video"].to_pylist()]
    # Short clips get four frames from us and one from the baselines. Each is credited with one a second.
    credited_frames = sum(max(1, round(seconds)) for seconds in table["duration_seconds"].to_pylist())
    ours = Speed(credited_frames, cost.seconds)
    speeds = {
        "momentlab run embed": ours,
        "decord and transformers": decord_and_transformers(files),
        "PyAV and OpenVINO": pyav_and_openvino(files),
    }
    rows = []
    for name, speed in speeds.items():
        lead = ours.frames_per_second / speed.frames_per_second
        rows.append([name, speed.frames, speed.seconds, speed.frames_per_second, lead])
    show(["", "frames", "seconds", "frames a second", "our lead"], rows)
    print(f"Our largest process took {cost.peak_megabytes:.0f} MB.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to `momentlab run`.")
    parser.add_argument("videos", type=Path)
    arguments, others = parser.parse_known_args()
    main(arguments.videos, others)
