"""People's corrections to pseudo-labels: the one thing in a workspace that cannot be computed again.

The file only ever grows. Each line is the whole state of one label, and its last line counts.
"""

import json
import math
import os
from collections import Counter
from datetime import UTC, datetime
from typing import Any

from momentlab.errors import MomentlabError
from momentlab.storage.files import replacing
from momentlab.storage.layout import FORMAT_FIELD, FORMAT_VERSION, Layout, check_format

UNREVIEWED = "unreviewed"  # What an undone correction goes back to.
VERDICTS = ("accepted", "edited", "rejected", UNREVIEWED)
COLUMNS = {
    **dict.fromkeys(("label_id", "video", "video_id", "verdict"), "varchar"),
    **{"start_seconds": "double", "end_seconds": "double", "query": "varchar"},
    **{"nouns": "varchar[]", "verbs": "varchar[]"},
    **{"original_start_seconds": "double", "original_end_seconds": "double", "original_query": "varchar"},
    "saved_at": "varchar",
}
_TYPES: dict[str, Any] = {"varchar": str, "double": int | float, "varchar[]": list}


class ConflictError(MomentlabError):
    """Someone else has changed the label since it was read."""


def read_corrections(layout: Layout) -> dict[str, dict[str, Any]]:
    """The last line of each label, with its `revision`: how many lines it has."""
    text = layout.corrections.read_bytes() if layout.corrections.exists() else b""
    latest, revisions = {}, Counter[str]()
    for number, line in enumerate(text.split(b"\n"), start=1):
        if line.strip():
            record = _parse(line, f"{layout.corrections}, line {number}")
            revisions[record["label_id"]] += 1
            latest[record["label_id"]] = record | {"revision": revisions[record["label_id"]]}
    return latest


def save_correction(layout: Layout, correction: dict[str, Any], revision: int | None) -> dict[str, Any]:
    """Add a line, if the label is still at `revision`. Readers see the old file or the new one."""
    from filelock import FileLock

    path = layout.corrections.resolve()
    record = {name: correction.get(name) for name in COLUMNS} | {FORMAT_FIELD: FORMAT_VERSION}
    record["saved_at"] = datetime.now(UTC).isoformat(timespec="seconds")
    with FileLock(layout.local / "corrections.lock"):
        found = read_corrections(layout).get(correction["label_id"], {"revision": 0})["revision"]
        if revision not in (None, found):
            raise ConflictError("This label was changed elsewhere since you loaded it. Yours was not saved.")
        before = path.read_bytes().rstrip() if path.exists() else b""
        with replacing(path) as scratch, scratch.open("wb") as file:
            file.write(
                before + b"\n" * bool(before) + json.dumps(record, ensure_ascii=False).encode() + b"\n"
            )
            file.flush()
            os.fsync(file.fileno())
    return record | {"revision": found + 1}


def _parse(line: bytes, where: str) -> dict[str, Any]:
    try:
        record = json.loads(line)
        check_format(record.get(FORMAT_FIELD, FORMAT_VERSION), where)
    except (ValueError, TypeError, AttributeError):
        raise MomentlabError(
            f"{where}: expected one JSON object in UTF-8. Mend or delete that line."
        ) from None
    for name, kind in COLUMNS.items():
        if not isinstance(record.get(name), _TYPES[kind]) or (
            name == "verdict" and record[name] not in VERDICTS
        ):
            raise MomentlabError(f"{where}: {name} cannot be {record.get(name)!r}.")
    if not 0 <= record["start_seconds"] < record["end_seconds"] < math.inf or not record["query"].strip():
        raise MomentlabError(f"{where}: a label needs a span that runs forwards, and a query.")
    return record
