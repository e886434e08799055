"""What people tell a workspace: the one thing in it that cannot be computed again.

Each line of such a file is the whole state of one thing, and a thing's last line counts. Git
versions the file, so a checkout, a reset or `dvc exp apply` can take lines away. Every line saved
here therefore also goes into journals that they cannot reach, and is put back from there.
"""

import heapq
import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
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

Record = dict[str, Any]
_TYPES: dict[str, Any] = {"varchar": str, "double": int | float, "varchar[]": list}


class ConflictError(MomentlabError):
    """Someone else has changed the label since it was read."""


@dataclass(frozen=True)
class Line:
    """Lines are equal if they say the same, however an editor has spaced them."""

    values: tuple
    subject: str = field(compare=False)  # The thing that it is about.
    text: bytes = field(compare=False)
    record: Record = field(compare=False)


@dataclass(frozen=True, eq=False)
class Journal:
    """A kind of verdict. Each is on a `query` and a span."""

    name: str  # Of its file, less the extension.
    columns: Mapping[str, str]  # With their types in SQL.
    verdicts: tuple[str, ...]
    subject_of: Callable[[Record], str]

    def read(self, layout: Layout) -> dict[str, Record]:
        """The last line about each thing, with its `revision`: how many lines it has."""
        return {
            subject: lines[-1].record | {"revision": len(lines)}
            for subject, lines in _by_subject(self.every_line(layout)).items()
        }

    def every_line(self, layout: Layout) -> Sequence[Line]:
        """The versioned file's lines, and those that it has lost. Reading mends the file where it can."""
        files = _Files(self, layout)
        if files.need_writing:
            with suppress(OSError), self._writing(layout):  # A reader may have no right to write.
                files = _Files(self, layout)
                files.write()
        return files.lines

    def save(self, layout: Layout, given: Record, revision: int | None = None) -> Record:
        """Add a line, if the thing is still at `revision`. Readers see the old file or the new one."""
        record = {name: given.get(name) for name in self.columns}
        record[FORMAT_FIELD] = FORMAT_VERSION
        record["saved_at"] = datetime.now(UTC).isoformat(timespec="milliseconds")
        line = _parse_line(self, json.dumps(record, ensure_ascii=False).encode(), "The verdict")
        with self._writing(layout):
            files = _Files(self, layout)
            found = sum(earlier.subject == line.subject for earlier in files.lines)
            if revision not in (None, found):
                raise ConflictError(
                    "This label was changed elsewhere since you loaded it. Yours was not saved."
                )
            files.write(line)
        return record | {"revision": found + 1}

    @contextmanager
    def _writing(self, layout: Layout) -> Iterator[None]:
        from filelock import FileLock

        layout.make_local()
        with FileLock(layout.local / f"{self.name}.lock"):
            yield


class _Files:
    """The versioned file and the journals, as they are at one moment."""

    def __init__(self, kind: Journal, layout: Layout) -> None:
        self._layout = layout
        self._path = layout.home / f"{kind.name}.jsonl"
        # The journals are written last, so they are read first. A save in between then loses nothing.
        self._journals = {path: _read(kind, path) for path in _journal_paths(kind, layout)}
        self._versioned = _read(kind, self._path)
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
            _write(self._path.resolve(), [*self.lines, *new])
        for path in self._journals:
            _write(path, [*self._journal, *new])
        if self._lost:
            say(
                f"{self._path.name} had lost {count(self._lost, 'verdict')} saved on this machine, "
                "now put back. Commit the file again."
            )


def _journal_paths(kind: Journal, layout: Layout) -> list[Path]:
    """One moves with the workspace. The other, inside `.git`, outlasts `git clean`."""
    paths = [layout.local / f"{kind.name}.journal"]
    if found := private_file(layout.home, "momentlab"):
        folder, prefix = found
        paths.append(folder / prefix / f"{kind.name}.journal")
    return paths


def _restored(lines: Sequence[Line], journal: Sequence[Line]) -> Sequence[Line]:
    """`lines` with what they lack of `journal`. A later line from elsewhere still has the last word."""
    if lines[: len(journal)] == journal:
        return lines
    harmed = {line.subject for line in Counter(journal) - Counter(lines)}
    restored = [line for line in lines if line.subject not in harmed]
    present = _by_subject(lines)
    for subject, own in _by_subject(journal).items():
        if subject in harmed:
            foreign = (Counter(present[subject]) - Counter(own)).elements()
            restored += heapq.merge(own, foreign, key=lambda line: line.record["saved_at"])
    return tuple(restored)


def _by_subject(lines: Sequence[Line]) -> dict[str, list[Line]]:
    groups = defaultdict(list)
    for line in lines:
        groups[line.subject].append(line)
    return groups


def _write(path: Path, lines: Sequence[Line]) -> None:
    write_durably(path, b"".join(line.text + b"\n" for line in lines))


def _read(kind: Journal, path: Path) -> Sequence[Line]:
    try:
        return _parse(kind, path.read_bytes())
    except FileNotFoundError:
        return ()
    except MomentlabError as error:
        raise MomentlabError(f"{path}, {error}") from None


@lru_cache(maxsize=4)  # As a rule, the three files of a kind are the same.
def _parse(kind: Journal, content: bytes) -> Sequence[Line]:
    numbered = enumerate(content.split(b"\n"), start=1)
    return tuple(
        _parse_line(kind, text.strip(), f"line {number}") for number, text in numbered if text.strip()
    )


def _parse_line(kind: Journal, text: bytes, where: str) -> Line:
    try:
        record = json.loads(text)
        check_format(record.get(FORMAT_FIELD, FORMAT_VERSION), where)
    except ValueError, TypeError, AttributeError:
        raise MomentlabError(
            f"{where}: expected one JSON object in UTF-8. Mend or delete that line."
        ) from None
    for name, column_type in kind.columns.items():
        if not isinstance(record.get(name), _TYPES[column_type]):
            raise MomentlabError(f"{where}: {name} cannot be {record.get(name)!r}.")
    if record["verdict"] not in kind.verdicts:
        raise MomentlabError(f"{where}: verdict cannot be {record['verdict']!r}.")
    if not 0 <= record["start_seconds"] < record["end_seconds"] < float("inf") or not record["query"].strip():
        raise MomentlabError(f"{where}: a verdict needs a span that runs forwards, and a query.")
    values = tuple(record[name] for name, column_type in kind.columns.items() if column_type != "varchar[]")
    return Line(values, kind.subject_of(record), text, record)
