"""Per-video results, kept outside DVC's outputs so that nothing is computed twice.

A file is named `VIDEO_ID.KEY.DIGEST.parquet`. The key covers all that the result depends on, and
the digest is the hash of the file itself, which goes into the keys of the stages that read it.
"""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from momentlab.storage.files import hash_file, remove, replacing, scratch_beside, share, write_text
from momentlab.storage.layout import HEADER, Layout
from momentlab.storage.tables import Row, TableWriter, table_writer, write_table


@dataclass(frozen=True)
class Slot:
    """The place for one video's rows of one table. It is small enough to send to another process."""

    folder: Path
    video_id: str
    key: str

    @property
    def stem(self) -> str:
        return f"{self.video_id}.{self.key}"

    @contextmanager
    def writer(self) -> Iterator[TableWriter]:
        with scratch_beside(self.folder / self.stem) as scratch:
            with table_writer(scratch, self.folder.name) as writer:
                yield writer
            scratch.replace(self.folder / f"{self.stem}.{hash_file(scratch)}.parquet")

    def write(self, rows: Iterable[Row]) -> None:
        with self.writer() as writer:
            writer.add_rows(row | {"video_id": self.video_id} for row in rows)


class Store:
    def __init__(self, layout: Layout, table: str) -> None:
        self._folder = layout.store / table
        self._output = layout.output(table)
        self._table = table
        self._plan = self._folder / f"{'run' if layout.root == layout.home else 'experiment'}.plan"

    def slot(self, video_id: str, key: str) -> Slot:
        return Slot(self._folder, video_id, key)

    def missing(self, slots: Iterable[Slot]) -> list[Slot]:
        present = self._by_stem()
        return [slot for slot in slots if slot.stem not in present]

    def adopt(self, files: Mapping[str, Path]) -> None:
        """Take in the files of an earlier output, such as one that `dvc pull` brought.

        Those of videos that are away are taken too, as the videos may come back.
        """
        present = self._by_stem()
        for name, path in files.items():
            if name != HEADER and stem_of(name) not in present:
                share(path, self._folder / name)

    def plan(self, slots: Iterable[Slot]) -> None:
        """Tell `gc` what a run is filling, until the table is assembled."""
        write_text(self._plan, "\n".join(slot.stem for slot in slots))

    def plan_more(self, slots: Iterable[Slot]) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        with self._plan.open("a") as plan:
            plan.writelines(f"\n{slot.stem}" for slot in slots)

    def planned(self) -> set[str]:
        return {stem for path in self._folder.glob("*.plan") for stem in path.read_text().split()}

    def entries(self) -> list[Path]:
        return sorted(self._folder.glob("*.parquet"))

    def forget(self, slots: Iterable[Slot]) -> None:
        stems = {slot.stem for slot in slots}
        for path in self.entries():
            if stem_of(path.name) in stems:
                path.unlink()

    def files(self, slots: Iterable[Slot]) -> dict[str, Path]:
        present = self._by_stem()
        return {slot.video_id: present[slot.stem] for slot in slots}

    def found(self, slots: Iterable[Slot]) -> dict[str, Path]:
        """The files of those that are filled."""
        present = self._by_stem()
        return {slot.video_id: present[slot.stem] for slot in slots if slot.stem in present}

    def assemble(self, files: Iterable[Path], notes: Mapping[str, Any]) -> None:
        with replacing(self._output) as scratch:
            write_table(scratch / HEADER, self._table, [], notes)
            for path in files:
                share(path, scratch / path.name)
            remove(self._output)
        self._plan.unlink(missing_ok=True)

    def _by_stem(self) -> dict[str, Path]:
        return {stem_of(path.name): path for path in self.entries()}


def postponed(cause: str | None) -> dict[str, Any]:
    """The notes of a video that the system failed to read. Its entry is not kept."""
    reason = f"the file could not be read ({cause}); the next run tries again"
    return {"status": "skipped", "reason": reason, "retry": True}


def stem_of(name: str) -> str:
    return name.rsplit(".", 2)[0]


def digest_of(name: str) -> str:
    return name.rsplit(".", 2)[1]
