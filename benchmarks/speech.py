"""Transcribing, beside transformers' pipeline and faster-whisper with the same model.

It takes a video of real speech, and subtitles of it that stand for the truth. It adds generated speech
with known times. Install faster-whisper first. Every engine is timed once it is loaded.
"""

import argparse
import csv
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from common import show
from transformers import AutoTokenizer, pipeline

from momentlab.formats.subtitles import Line, read_subtitles
from momentlab.models.backbones.pretrained import Pretrained, hub_revision
from momentlab.models.speech.voice import SAMPLE_RATE
from momentlab.models.speech.whisper import Whisper, converted_whisper
from momentlab.storage.processes import usable_cores
from momentlab.tasks.speech.listening import Request, listen
from momentlab.tasks.speech.rows import rows_of
from momentlab.video.reader import open_segments
from momentlab.video.sound import Form, sound_between

sys.path.append(str(Path(__file__).parents[1] / "tests/support"))
import voices

LONG_ENOUGH_SECONDS = 3600
PAUSES_SECONDS = (0.4, 0.8, 2, 5)

Engine = Callable[[Path], list[Line]]


def talk() -> list[dict[str, str]]:
    with Path(__file__).with_name("talk.tsv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def generate(path: Path) -> list[Line]:
    """Over quiet music, with pauses of several lengths."""
    generator = np.random.default_rng(0)
    lines = []
    end = 0.0
    for row in talk():
        start = end + generator.choice(PAUSES_SECONDS)
        end = start + len(voices.spoken(row["said"])) / voices.RATE
        lines.append(Line(start, end, row["said"]))
    seconds = int(end) + 2
    speech = voices.talk(seconds, {line.start_seconds: line.text for line in lines})
    voices.write_talk(path, speech + voices.music(seconds)[: len(speech)] / 10)
    return lines


def samples_of(path: Path) -> np.ndarray:
    with open_segments(path, lambda: None) as segments:
        sound = sound_between(segments, 0, LONG_ENOUGH_SECONDS, None, Form(SAMPLE_RATE, "mono", 0))
        return np.hstack(list(sound))[0]


def engines(model: Pretrained) -> Iterator[tuple[str, Engine]]:
    from faster_whisper import BatchedInferencePipeline, WhisperModel

    whisper = Whisper(model)

    def ours(path: Path) -> list[Line]:
        with tempfile.TemporaryDirectory() as scratch:
            windows = listen(Request(path, LONG_ENOUGH_SECONDS, [], False, True, Path(scratch))).windows
            heard = zip(windows, whisper.transcribe(window.samples() for window in windows), strict=True)
            rows = rows_of([], heard, LONG_ENOUGH_SECONDS)
            return [Line(row["start_seconds"], row["end_seconds"], row["text"]) for row in rows]

    def through(peer: Callable, **options: object) -> Engine:
        return lambda path: [
            Line(one.start, one.end, one.text) for one in peer(samples_of(path), **options)[0]
        ]

    yield "ours", ours
    faster = WhisperModel(str(converted_whisper(model)), compute_type="int8", cpu_threads=usable_cores())
    yield (
        "faster-whisper, batched and greedy",
        through(BatchedInferencePipeline(faster).transcribe, beam_size=1),
    )
    yield "faster-whisper's usual call", through(faster.transcribe)
    plain = pipeline("automatic-speech-recognition", model.source)

    def by_transformers(path: Path) -> list[Line]:
        chunks = plain(samples_of(path), return_timestamps=True)["chunks"]  # It needs them past 30 seconds.
        return [Line(*chunk["timestamp"], chunk["text"]) for chunk in chunks]

    yield "transformers' pipeline", by_transformers


def word_error_rate(truth: list[str], heard: list[str]) -> float:
    costs = list(range(len(heard) + 1))
    for word in truth:
        above = costs
        costs = [above[0] + 1]
        for place, other in enumerate(heard):
            costs.append(min(above[place] + (word != other), above[place + 1] + 1, costs[-1] + 1))
    return 100 * costs[-1] / max(len(truth), 1)


def seconds_off(truth: list[Line], heard: list[Line]) -> float:
    """How far the start and the end of each true sentence are from the nearest of a line's, on average."""
    wanted = np.array([line[:2] for line in truth])
    given = np.array([line[:2] for line in heard], float)
    return float(np.nanmin(np.abs(wanted[:, None] - given), axis=1).mean())


def main(video: Path, subtitles: Path, name: str) -> None:
    normalize = AutoTokenizer.from_pretrained(name).normalize

    def words(lines: list[Line]) -> list[str]:
        return normalize(" ".join(line.text for line in lines)).split()

    rows = []
    with tempfile.TemporaryDirectory() as folder:
        generated = Path(folder, "generated.mp4")
        tune = voices.write_talk(Path(folder, "music.mp4"), np.r_[voices.music(15), voices.talk(15, {})])
        truths = {video: read_subtitles(subtitles), generated: generate(generated), tune: []}
        for engine_name, engine in engines(Pretrained(name, hub_revision(name))):
            for path, truth in truths.items():
                started = time.perf_counter()
                heard = engine(path)
                seconds = time.perf_counter() - started
                speed = len(samples_of(path)) / SAMPLE_RATE / seconds
                errors = word_error_rate(words(truth), words(heard)) if truth else None
                off = seconds_off(truth, heard) if path == generated else None
                rows.append([engine_name, path.name, speed, errors, len(words(heard)), off])
    show(["engine", "sound", "times real time", "WER %", "words", "seconds off"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video", type=Path)
    parser.add_argument("subtitles", type=Path)
    parser.add_argument("--model", dest="name", default="openai/whisper-small")
    main(**vars(parser.parse_args()))
