"""Reading one video's subtitles, or else finding its voices. This runs in an expendable child process."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from momentlab.errors import MomentlabError
from momentlab.formats.languages import language_of
from momentlab.formats.subtitles import Line, read_subtitles, spoken_lines
from momentlab.models.speech.voice import HOP, SAMPLE_RATE, VoiceDetector, voiced_windows
from momentlab.tasks.shared.watchdog import Watchdog, call_off
from momentlab.video.opening import reading_errors
from momentlab.video.reader import Segment, open_segments
from momentlab.video.sound import Form, sound_between, sound_tracks
from momentlab.video.subtitle_tracks import read_subtitle_tracks

FILE = "file"
TRACK = "track"
FILE_NAME = "{name}"  # In a reason, which outlasts a rename.
BLOCK_SAMPLES = 1024 * HOP
FULL_SCALE = 32767


class SubtitleFile(NamedTuple):
    path: Path
    tags: str
    file_hash: str


@dataclass(frozen=True)
class Request:
    path: Path
    duration_seconds: float
    subtitle_files: Sequence[SubtitleFile]
    reads_subtitles: bool
    finds_voices: bool
    scratch: Path  # A folder for the sound.


class Subtitles(NamedTuple):
    source: str
    language: str | None
    lines: list[Line]


class Window(NamedTuple):
    """Up to 30 seconds of one sound track, without its pauses."""

    track: int
    sound: Path
    hops: np.ndarray

    def samples(self) -> np.ndarray:
        stored = np.memmap(self.sound, np.int16, "r").reshape(-1, HOP)
        return stored[self.hops].ravel().astype(np.float32) / FULL_SCALE


@dataclass
class Findings:
    subtitles: list[Subtitles] = field(default_factory=list)
    windows: list[Window] = field(default_factory=list)
    unread: dict[str, str] = field(default_factory=dict)  # What is wrong with subtitle files, by their hash.


def listen(request: Request) -> Findings:
    """It raises UnreadableError for a fault of the video, and SystemReadError for one of the system."""
    findings = Findings()
    watchdog = Watchdog()
    try:
        with reading_errors(), open_segments(request.path, watchdog.feed) as segments:
            if request.reads_subtitles:
                found = [*_from_files(request, findings.unread), *_from_tracks(segments[0], watchdog)]
                findings.subtitles = _one_for_each_language(found)
            if request.finds_voices and not findings.subtitles:
                for track in range(sound_tracks(segments)):
                    findings.windows += _voices_in(segments, track, request, watchdog)
    finally:
        call_off()
    return findings


def _from_files(request: Request, unread: dict[str, str]) -> Iterator[Subtitles]:
    for file in request.subtitle_files:
        try:
            yield from _subtitles(FILE, file.tags.split("."), read_subtitles(file.path))
        except MomentlabError as error:
            unread[file.file_hash] = str(error).replace(str(file.path), FILE_NAME)


def _from_tracks(segment: Segment, watchdog: Watchdog) -> Iterator[Subtitles]:
    for language, cues in read_subtitle_tracks(segment, watchdog.feed):
        yield from _subtitles(TRACK, [language or ""], spoken_lines(map(Line._make, cues)))


def _subtitles(source: str, tags: Sequence[str], lines: list[Line]) -> Iterator[Subtitles]:
    if lines:
        yield Subtitles(source, language_of(tags, " ".join(line.text for line in lines)), lines)


def _one_for_each_language(found: Iterable[Subtitles]) -> list[Subtitles]:
    """A file is more likely than a track to have been corrected. Of two files, the fuller counts."""
    ranked = sorted(found, key=lambda one: (one.source == FILE, sum(len(line.text) for line in one.lines)))
    return sorted({one.language: one for one in ranked}.values(), key=lambda one: one.language or "")


def _voices_in(segments: Sequence[Segment], track: int, request: Request, watchdog: Watchdog) -> list[Window]:
    """The sound waits on the disk, so that hours of it take no memory."""
    sound = sound_between(segments, 0, request.duration_seconds, None, Form(SAMPLE_RATE, "mono", track))
    path = request.scratch / str(track)
    path.parent.mkdir(exist_ok=True)
    detector = VoiceDetector()
    probabilities = [np.zeros(0)]
    with path.open("wb") as file:
        for block in _in_blocks(watchdog.watch(sound)):
            probabilities.append(detector.probabilities(block))
            file.write((block * FULL_SCALE).astype(np.int16).tobytes())
    windows = [Window(track, path, hops) for hops in voiced_windows(np.concatenate(probabilities))]
    if not windows:  # Whisper may read past thousands of these in search of a voice.
        path.unlink()
    return windows


def _in_blocks(sound: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """Of whole hops, and within full scale."""
    block = np.zeros(BLOCK_SAMPLES, np.float32)
    filled = 0
    for [samples] in sound:
        while len(samples):
            taken = min(len(samples), BLOCK_SAMPLES - filled)
            block[filled : filled + taken] = samples[:taken]
            samples = samples[taken:]
            filled = (filled + taken) % BLOCK_SAMPLES
            if not filled:
                yield np.nan_to_num(block).clip(-1, 1)
    if filled:
        yield np.nan_to_num(np.pad(block[:filled], (0, -filled % HOP))).clip(-1, 1)
