"""What a stage is given to work with."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from momentlab.errors import MomentlabError
from momentlab.models.pretrained import Pretrained, from_records
from momentlab.params import Params
from momentlab.pipeline import Stage
from momentlab.storage.files import hash_values, read_json
from momentlab.storage.layout import Layout
from momentlab.storage.results import Results, Snapshot, WorkingCopy
from momentlab.storage.tables import Row, read_rows


@dataclass(frozen=True)
class Job:
    layout: Layout
    params: Params
    stage: Stage
    force: bool = False  # Compute afresh, whatever any cache holds.

    @cached_property
    def inputs(self) -> Results:
        return WorkingCopy(self.layout)

    @cached_property
    def key(self) -> dict[str, Any]:
        """What `scan` saw of the outside for this stage: its code version, files and model."""
        return read_json(self.layout.key(self.stage.name))

    @property
    def is_off(self) -> bool:
        return "off" in self.key

    @cached_property
    def backbones(self) -> dict[str, Pretrained]:
        return from_records(self.key.get("models", {}), self.layout)

    @cached_property
    def recipe(self) -> str:
        """A hash of all that the results depend on, other than the stage's inputs."""
        return hash_values(self.key, [self.params.get(name) for name in self.stage.params])

    def output(self, name: str) -> Path:
        return self.layout.output(name)

    def rows(self, table: str) -> list[Row]:
        return read_rows(self.inputs.file(table))

    def earlier_output(self, name: str) -> Path | None:
        """This stage's last output. DVC has deleted the working copy, but its cache may still have it."""
        try:
            return None if self.force else Snapshot.latest(self.layout).file(name)
        except MomentlabError:
            return None
