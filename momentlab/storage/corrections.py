"""People's corrections to pseudo-labels: the one thing in a workspace that cannot be computed again.

Each line of `corrections.jsonl` is the whole state of one label, and a label's last line counts.
Git versions that file, so a checkout, a reset or `dvc exp apply` can take lines away. Every line
saved here therefore also goes into journals that they cannot reach, and is put back from there.
"""

import heapq
import json
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import lru_cache, reduce
from pathlib import Path
from typing import Any

from momentlab.console import count, say
from momentlab.errors import MomentlabError
from momentlab.storage.files import write_durably
from momentlab.storage.git import private_file, try_git
from momentlab.storage.layout import FORMAT_FIELD, FORMAT_VERSION, Layout, check_format

UNREVIEWED = "unreviewed"  # What an undone correction goes back to.
ADDED = "added"  # A label that a person wrote where there was none.
VERDICTS = ("accepted", "edited", ADDED, "rejected", UNREVIEWED)
COLUMNS = {
    "label_id": "varchar",
    "video": "varchar",
    "video_id": "varchar",
    "verdict": "varchar",
    "start_seconds": "double",
    "end_seconds": "double",
    "query": "varchar",
    "nouns": "varchar[]",
    "verbs": "varchar[]",
    "original_start_seconds": "double",
    "original_end_seconds": "double",
    "original_query": "varchar",
    "saved_at": "varchar",
}
_TYPES: dict[str, Any] = {"varchar": str, "double": int | float, "varchar[]": list}


class ConflictError(MomentlabError):
    """Someone else has changed the label since it was read."""


@dataclass(frozen=True)
class Line:
    """Lines are equal if they say the same, however an editor has spaced them."""

    values: tuple
    text: bytes = field(compare=False)
    record: dict[str, Any] = field(compare=False)


def read_corrections(layout: Layout) -> dict[str, dict[str, Any]]:
    """The last line of each label, with its `revision`: how many lines it has."""
    return {
        label_id: lines[-1].record | {"revision": len(lines)}
        for label_id, lines in _by_label(every_line(layout)).items()
    }


def every_line(layout: Layout) -> Sequence[Line]:
    """The versioned file's lines, and those that it has lost. Reading mends the file where it can."""
    files = _Files(layout)
    if files.need_writing:
        with suppress(OSError), _writing(layout):  # A reader may have no right to write.
            files = _Files(layout)
            files.write()
    return files.lines


def save_correction(layout: Layout, correction: dict[str, Any], revision: int | None) -> dict[str, Any]:
    """Add a line, if the label is still at `revision`. Readers see the old file or the new one."""
    record = {name: correction.get(name) for name in COLUMNS}
    record[FORMAT_FIELD] = FORMAT_VERSION
    record["saved_at"] = datetime.now(UTC).isoformat(timespec="seconds")
    line = _parse_line(json.dumps(record, ensure_ascii=False).encode(), "The correction")
    with _writing(layout):
        files = _Files(layout)
        found = sum(earlier.record["label_id"] == record["label_id"] for earlier in files.lines)
        if revision not in (None, found):
            raise ConflictError("This label was changed elsewhere since you loaded it. Yours was not saved.")
        files.write(line)
    return record | {"revision": found + 1}


class _Files:
    """The versioned file and the journals, as they are at one moment."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        # The journals are written last, so they are read first. A save in between then loses nothing.
        self._journals = {path: _read(path) for path in _journal_paths(layout)}
        self._versioned = _read(layout.corrections)
        # A file that comes with no journal, as after a move, is taken to have been written here.
        self._journal = reduce(_restored, self._journals.values()) or self._versioned
        self.lines = _restored(self._versioned, self._journal)
        self._lost = len(self.lines) - len(self._versioned)

    @property
    def need_writing(self) -> bool:
        is_copied = all(len(lines) == len(self._journal) for lines in self._journals.values())
        if not self._lost:
            return not is_copied
        # On a visit to an old commit, a changed file would bar the way back.
        return try_git(self._layout.home, "symbolic-ref", "--quiet", "HEAD") is not None

    def write(self, *new: Line) -> None:
        if new or self._lost:
            _write(self._layout.corrections.resolve(), [*self.lines, *new])
        for path in self._journals:
            _write(path, [*self._journal, *new])
        if self._lost:
            say(
                f"corrections.jsonl had lost {count(self._lost, 'verdict')} saved on this machine, "
                "now put back. Commit the file again."
            )


def _journal_paths(layout: Layout) -> list[Path]:
    """One moves with the workspace. The other, inside `.git`, outlasts `git clean`."""
    paths = [layout.local / "corrections.journal"]
    if found := private_file(layout.home, "momentlab"):
        folder, prefix = found
        paths.append(folder / prefix / "corrections.journal")
    return paths


def _restored(lines: Sequence[Line], journal: Sequence[Line]) -> Sequence[Line]:
    """`lines` with what they lack of `journal`. A later line from elsewhere still has the last word."""
    if lines[: len(journal)] == journal:
        return lines
    harmed = {line.record["label_id"] for line in Counter(journal) - Counter(lines)}
    restored = [line for line in lines if line.record["label_id"] not in harmed]
    present = _by_label(lines)
    for label_id, own in _by_label(journal).items():
        if label_id in harmed:
            foreign = (Counter(present[label_id]) - Counter(own)).elements()
            restored += heapq.merge(own, foreign, key=lambda line: line.record["saved_at"])
    return tuple(restored)


def _by_label(lines: Sequence[Line]) -> dict[str, list[Line]]:
    groups = defaultdict(list)
    for line in lines:
        groups[line.record["label_id"]].append(line)
    return groups


@contextmanager
def _writing(layout: Layout) -> Iterator[None]:
    from filelock import FileLock

    layout.make_local()
    with FileLock(layout.local / "corrections.lock"):
        yield


def _write(path: Path, lines: Sequence[Line]) -> None:
    write_durably(path, b"".join(line.text + b"\n" for line in lines))


def _read(path: Path) -> Sequence[Line]:
    try:
        return _parse(path.read_bytes())
    except FileNotFoundError:
        return ()
    except MomentlabError as error:
        raise MomentlabError(f"{path}, {error}") from None


@lru_cache(maxsize=2)  # As a rule, the three files are the same.
def _parse(content: bytes) -> Sequence[Line]:
    numbered = enumerate(content.split(b"\n"), start=1)
    return tuple(_parse_line(text.strip(), f"line {number}") for number, text in numbered if text.strip())


def _parse_line(text: bytes, where: str) -> Line:
    try:
        record = json.loads(text)
        check_format(record.get(FORMAT_FIELD, FORMAT_VERSION), where)
    except (ValueError, TypeError, AttributeError):
        raise MomentlabError(
            f"{where}: expected one JSON object in UTF-8. Mend or delete that line."
        ) from None
    for name, kind in COLUMNS.items():
        if not isinstance(record.get(name), _TYPES[kind]):
            raise MomentlabError(f"{where}: {name} cannot be {record.get(name)!r}.")
    if record["verdict"] not in VERDICTS:
        raise MomentlabError(f"{where}: verdict cannot be {record['verdict']!r}.")
    if not 0 <= record["start_seconds"] < record["end_seconds"] < math.inf or not record["query"].strip():
        raise MomentlabError(f"{where}: a label needs a span that runs forwards, and a query.")
    values = tuple(record[name] for name, kind in COLUMNS.items() if kind != "varchar[]")
    return Line(values, text, record)
