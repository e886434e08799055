"""Decoding one file as the frames stage does, without a workspace."""

import io
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from clips import number_of
from PIL import Image

from momentlab.params import Frames
from momentlab.storage.hashes import signature
from momentlab.storage.store import Slot
from momentlab.storage.tables import read_notes, read_rows
from momentlab.tasks.frames.decoding import Request, decode


@dataclass(frozen=True)
class Decoded:
    notes: dict[str, Any]
    rows: list[dict[str, Any]]

    @property
    def pictures(self) -> list[Image.Image]:
        return [Image.open(io.BytesIO(row["picture"])) for row in self.rows]

    @property
    def numbers(self) -> list[int]:
        return [number_of(picture) for picture in self.pictures]


def request_for(path: Path) -> Request:
    folder = Path(mkdtemp(dir=path.parent), "frames")
    folder.mkdir()
    return Request(path, signature(path), Slot(folder, "video", "key"), Frames(), threads=2)


def decoded(path: Path) -> Decoded:
    request = request_for(path)
    assert decode(request)
    [part] = request.slot.folder.iterdir()
    return Decoded(read_notes(part), read_rows(part))
