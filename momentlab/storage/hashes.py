"""Content hashes of files outside the workspace, remembered so that each is read only when it changes."""

import json
from contextlib import suppress
from pathlib import Path

from momentlab.storage.files import hash_file, hash_values, read_json, write_text
from momentlab.storage.layout import Layout


class Hashes:
    def __init__(self, layout: Layout) -> None:
        self._path = layout.local / "hashes.json"
        self._known: dict[str, list] = read_json(self._path, {})
        self._seen: set[str] = set()
        self._learnt = False

    def of(self, path: Path) -> str:
        if path.is_dir():
            files = sorted(
                file for file in path.iterdir() if file.is_file() and not file.name.startswith(".")
            )
            return hash_values([(file.name, self.of(file)) for file in files])
        self._seen.add(str(path))
        now = signature(path)
        if self._known.get(str(path), [None])[0] != now:
            self._known[str(path)], self._learnt = [now, hash_file(path)], True
        return self._known[str(path)][1]

    def save(self, forget_unseen: bool = False) -> None:
        kept = {path: known for path, known in self._known.items() if path in self._seen or not forget_unseen}
        if self._learnt or len(kept) < len(self._known):
            with suppress(OSError):  # It is only a memo, and a reader may have no right to write.
                write_text(self._path, json.dumps(kept))


def signature(path: Path) -> list[int]:
    # Copying tools restore the modification time, but none can restore the time of the last change.
    status = path.stat()
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]
