"""speech: what is said in each video, from its subtitles or else from Whisper."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import tee
from pathlib import Path
from typing import TYPE_CHECKING, Any

from momentlab.console import count, progress, say
from momentlab.library.listing import NoVideosError, videos_folder
from momentlab.storage.files import remove, scratch_beside
from momentlab.storage.hashes import Hashes
from momentlab.storage.processes import usable_cores
from momentlab.storage.store import Slot
from momentlab.storage.tables import Row, read_notes, write_table
from momentlab.tasks.shared.decoder_pool import CrashError, DecoderPool
from momentlab.tasks.shared.job import Job
from momentlab.tasks.speech.listening import FILE_NAME, Findings, Request, SubtitleFile, Window, listen
from momentlab.tasks.speech.rows import rows_of
from momentlab.video.opening import UnreadableError

if TYPE_CHECKING:
    from momentlab.models.speech.whisper import Heard

MOST_DECODERS = 4  # Whisper is what takes the time.
MOST_NAMED = 10
UNHEARD = "its speech could not be read"


@dataclass(frozen=True)
class Outcome:
    findings: Findings = field(default_factory=Findings)
    notes: dict[str, Any] = field(default_factory=dict)


def own_keys(job: Job) -> dict[str, list]:
    """A video's rows depend on its subtitle files, but on neither their names nor its own."""
    keys: dict[str, list] = {video_id: [] for video_id in sorted(_recordings(job))}
    for video_id, files in _subtitle_files(job).items():
        if video_id in keys:
            keys[video_id] = [(file["tags"], file["file_hash"]) for file in files]
    return keys


def fill(job: Job, slots: Sequence[Slot]) -> None:
    durations = {video_id: row["duration_seconds"] for video_id, row in _recordings(job).items()}
    total = round(sum(durations[slot.video_id] for slot in slots))
    workers = min(len(slots), usable_cores(), MOST_DECODERS)
    with (
        scratch_beside(slots[0].folder / "sound") as scratch,
        DecoderPool(workers) as decoders,
        progress(None, "speech", total, "s") as bar,
    ):
        scratch.mkdir()
        hear = partial(_Library(job).listen_to, decoders=decoders, scratch=scratch)
        # Whisper reads ahead, so that short videos share its batches.
        outcomes, ahead = tee(decoders.threads.map(hear, slots, buffersize=workers))
        heard = _transcribed(job, (window for outcome in ahead for window in outcome.findings.windows))
        for slot, outcome in zip(slots, outcomes, strict=True):
            windows = outcome.findings.windows
            transcribed = []
            for window in windows:
                transcribed.append((window, next(heard)))
                bar.update(durations[slot.video_id] / len(windows))
            bar.update(0 if windows else durations[slot.video_id])
            rows = rows_of(outcome.findings.subtitles, transcribed, durations[slot.video_id])
            with slot.writer() as writer:
                writer.add_rows(row | {"video_id": slot.video_id} for row in rows)
                writer.note(outcome.notes)
            remove(scratch / slot.video_id)


def finish(job: Job, parts: Mapping[str, Path]) -> dict[str, Path]:
    """Write `unheard`, and return the parts but for those that are to be tried again."""
    facts = {video_id: read_notes(path) for video_id, path in parts.items()}
    rows = list(_troubles(job, facts))
    for row in rows[:MOST_NAMED]:
        say(f"speech: {row['video']}: {row['reason']}")
    if len(rows) > MOST_NAMED:
        say(f"speech: `momentlab status` lists {count(len(rows) - MOST_NAMED, 'more file')}")
    postponed = {video_id for video_id in parts if facts[video_id].get("retry")}
    for video_id in postponed:
        parts[video_id].unlink()
    write_table(job.output("unheard"), "unheard", rows, {"postponed": len(postponed)} if postponed else {})
    return {video_id: path for video_id, path in parts.items() if video_id not in postponed}


class _Library:
    """The files as `scan` saw them."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._recordings = _recordings(job)
        self._subtitle_files = _subtitle_files(job)
        self._hashes = Hashes(job.layout)

    def listen_to(self, slot: Slot, decoders: DecoderPool, scratch: Path) -> Outcome:
        try:
            request = self._request(slot.video_id, scratch / slot.video_id)
            try:
                findings = decoders.run(listen, request)
                outcome = Outcome(findings, {"unread": findings.unread} if findings.unread else {})
            except (UnreadableError, CrashError) as reason:
                outcome = Outcome(notes={"reason": f"{UNHEARD}: {reason}"})
            is_as_scanned = self._is_as_scanned(slot.video_id, request)
        except OSError as error:
            return _postponed(error.strerror)
        except NoVideosError:
            return _postponed("the videos are away")
        return outcome if is_as_scanned else _postponed("a file changed after the scan")

    def _request(self, video_id: str, scratch: Path) -> Request:
        params = self._job.params.speech
        folder = videos_folder(self._job.layout)
        recording = self._recordings[video_id]
        subtitle_files = [
            SubtitleFile(folder / os.fsdecode(file["path"]), file["tags"], file["file_hash"])
            for file in self._subtitle_files.get(video_id, [])
        ]
        return Request(
            folder / os.fsdecode(recording["path"]),
            recording["duration_seconds"],
            subtitle_files,
            reads_subtitles=params.subtitles,
            finds_voices=params.model is not None,
            scratch=scratch,
        )

    def _is_as_scanned(self, video_id: str, request: Request) -> bool:
        scanned = {file.path: file.file_hash for file in request.subtitle_files}
        scanned[request.path] = self._recordings[video_id]["file_hash"]
        return all(self._hashes.of(path) == file_hash for path, file_hash in scanned.items())


def _postponed(cause: str | None) -> Outcome:
    return Outcome(notes={"reason": f"{UNHEARD} ({cause}); the next run tries again", "retry": True})


def _transcribed(job: Job, windows: Iterable[Window]) -> Iterator[Heard]:
    """A generator, so that the model is loaded only if there is a voice."""
    from momentlab.models.speech.whisper import load_whisper

    yield from load_whisper(job.model).transcribe(map(Window.samples, windows), job.params.speech.language)


def _troubles(job: Job, facts: Mapping[str, Row]) -> Iterator[Row]:
    subtitle_files = _subtitle_files(job)
    for video in job.rows("videos"):
        notes = facts.get(video["video_id"], {})
        reasons = [notes["reason"]] if "reason" in notes else []
        for file in subtitle_files.get(video["video_id"], []):
            if reason := notes.get("unread", {}).get(file["file_hash"]):
                reasons.append(reason.replace(FILE_NAME, file["file"]))
        yield from (video | {"reason": reason} for reason in reasons)


def _recordings(job: Job) -> dict[str, Row]:
    """By id, the readable videos that are more than features."""
    files = {row["video_id"]: row for row in job.rows("files") if row["path"] is not None}
    readable = (row for row in job.rows("videos") if row["status"] != "skipped" and row["video_id"] in files)
    return {row["video_id"]: files[row["video_id"]] | row for row in readable}


def _subtitle_files(job: Job) -> dict[str, list[Row]]:
    """By video id. Copies of a video share theirs."""
    files: dict[str, dict[tuple, Row]] = {}
    for row in job.rows("subtitle_files") if job.params.speech.subtitles else []:
        files.setdefault(row["video_id"], {})[row["tags"], row["file_hash"]] = row
    return {video_id: [own[key] for key in sorted(own)] for video_id, own in files.items()}
