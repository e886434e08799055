"""Content hashes of files outside the workspace, remembered so that each is read only when it changes."""

import json
import time
from contextlib import suppress
from pathlib import Path

from momentlab.storage.files import hash_file, hash_values, read_memo, write_text
from momentlab.storage.layout import Layout

SAVE_EVERY_SECONDS = 30  # Hours of hashing should survive a kill.


class Hashes:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._path = layout.local / "hashes.json"
        self._known: dict[str, list] = read_memo(self._path)  # The signature and the hash, by path.
        self._unsaved: dict[str, list] = {}
        self._seen: set[str] = set()
        self._saved_at = time.monotonic()

    def of(self, path: Path) -> str:
        if path.is_dir():
            files = [file for file in sorted(path.iterdir()) if file.is_file() and file.name[0] != "."]
            return hash_values([(file.name, self.of(file)) for file in files])
        name = str(path)
        self._seen.add(name)
        now = signature(path)
        if name not in self._known or self._known[name][0] != now:
            self._known[name] = self._unsaved[name] = [now, hash_file(path)]
            if time.monotonic() - self._saved_at > SAVE_EVERY_SECONDS:
                self.save()
        return self._known[name][1]

    def save(self, forget_unseen: bool = False) -> None:
        if not self._unsaved and not (forget_unseen and self._known.keys() - self._seen):
            return
        memo = read_memo(self._path) | self._unsaved  # Another process may have added to it.
        if forget_unseen:
            memo = {name: entry for name, entry in memo.items() if name in self._seen}
        with suppress(OSError):  # It is only a memo, and a reader may have no right to write.
            self._layout.make_local()
            write_text(self._path, json.dumps(memo))
        self._unsaved = {}
        self._saved_at = time.monotonic()


def signature(path: Path) -> list[int]:
    # Copying tools restore the modification time, but none can restore the time of the last change.
    status = path.stat()
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]
