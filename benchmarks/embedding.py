"""Frames a second: the whole of `momentlab run embed`, beside two baselines with the same model.

One is decord and transformers with their defaults. The other is PyAV and OpenVINO in bfloat16, with
two requests in flight. Both are timed on part of the frames, without their start-up.
"""

import sys
import tempfile
import time
from pathlib import Path
from subprocess import check_output

import av
import numpy as np
from common import paths, show, timed

from momentlab import Workspace
from momentlab.models.backbones.image_text import ImageText
from momentlab.models.backbones.pretrained import PINNED, Pretrained

MODEL = "google/siglip2-base-patch16-224"
DEFAULTS = f"""
import sys, time, torch, decord
from transformers import AutoImageProcessor, AutoModel
model, processor = AutoModel.from_pretrained({MODEL!r}), AutoImageProcessor.from_pretrained({MODEL!r})
started, done = time.monotonic(), 0
for path in sys.argv[1:]:
    reader = decord.VideoReader(path)
    step = reader.get_avg_fps()
    numbers = [int((second + 0.5) * step) for second in range(round(len(reader) / step))] or [0]
    for first in range(0, len(numbers), 32):
        frames = reader.get_batch([min(number, len(reader) - 1) for number in numbers[first:][:32]]).asnumpy()
        with torch.no_grad():
            model.get_image_features(**processor(list(frames), return_tensors="pt"))
        done += len(frames)
        if time.monotonic() - started > 20:
            break
    if time.monotonic() - started > 20:
        break
print(done, time.monotonic() - started)
"""
BASELINE_SECONDS = 15


def plain_openvino(videos: list[Path]) -> tuple[int, float]:
    encoder = ImageText(Pretrained(MODEL, PINNED[MODEL]))
    tower = encoder._image_tower
    started = time.monotonic()

    def pictures():
        for path in videos:
            with av.open(path, metadata_errors="ignore") as file:
                file.streams.video[0].thread_type, due = "AUTO", 0.5
                for frame in file.decode(video=0):
                    if time.monotonic() - started > BASELINE_SECONDS:
                        return
                    if frame.time >= due:
                        due += 1
                        yield np.ascontiguousarray(frame.to_ndarray(width=224, height=224, format="rgb24"))

    return sum(1 for _ in tower(pictures())), time.monotonic() - started


def main(videos: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        seconds, megabytes = timed("momentlab", "-C", folder, "run", "embed", "--videos", videos)
        table = (
            Workspace(folder).sql("select video, duration_seconds from videos order by video_id").to_pylist()
        )
    files = [videos / row["video"] for row in table]
    frames, spent = check_output([sys.executable, "-c", DEFAULTS, *files], text=True).split()
    # Short clips get four frames from us and one from the baselines. Each is credited with one a second.
    rows = [
        ["momentlab run embed", sum(max(1, round(row["duration_seconds"])) for row in table), seconds],
        ["decord and transformers", int(frames), float(spent)],
        ["PyAV and OpenVINO", *plain_openvino(files)],
    ]
    ours = rows[0][1] / seconds
    show(
        ["", "frames", "seconds", "frames a second", "our lead"],
        [[*r, r[1] / r[2], ours * r[2] / r[1]] for r in rows],
    )
    print(f"Our largest process took {megabytes:.0f} MB.")


if __name__ == "__main__":
    main(*paths(__doc__, "videos"))
