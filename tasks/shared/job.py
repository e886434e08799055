"""What a stage is given to work with."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from momentlab.declarations import Stage
from momentlab.errors import MomentlabError
from momentlab.models.backbones.pretrained import Pretrained, from_records
from momentlab.params import Params
from momentlab.storage.files import hash_values, read_json
from momentlab.storage.forecast import Forecast
from momentlab.storage.layout import Layout
from momentlab.storage.results import Results, Snapshot, WorkingCopy
from momentlab.storage.tables import Row, read_rows

if TYPE_CHECKING:
    from momentlab.models.timeline import Timeline
    from momentlab.plugins.plugin import Plugin


@dataclass(frozen=True)
class Job:
    layout: Layout
    params: Params
    stage: Stage
    force: bool = False  # Compute afresh, whatever any cache holds.
    embeds_too: bool = False  # For `frames`, when `embed` is to follow.
    given: Results | None = None  # Inputs other than the workspace's own.
    _parts: dict[str, dict[str, Path]] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def inputs(self) -> Results:
        return self.given or WorkingCopy(self.layout)

    @cached_property
    def forecast(self) -> Forecast:
        return Forecast(self.layout)

    @cached_property
    def key(self) -> dict[str, Any]:
        """What `scan` saw of the outside for this stage: its code version, files and model."""
        return read_json(self.layout.key(self.stage.name))

    @cached_property
    def fingerprint(self) -> str:
        """A hash of all that the results depend on, other than the stage's inputs."""
        # "names" is there to make the stage stale. Each video's own key has its own name.
        key = {part: value for part, value in self.key.items() if part != "names"}
        return hash_values(key, [self.params.get(name) for name in self.stage.params])

    @property
    def is_off(self) -> bool:
        return "off" in self.key

    @property
    def model(self) -> Pretrained:
        return Pretrained.from_record(self.key["model"], self.layout)

    @cached_property
    def backbones(self) -> dict[str, Pretrained]:
        return from_records(self.key.get("models", {}), self.layout)

    @property
    def has_plugin(self) -> bool:
        return "plugin" in self.key

    @cached_property
    def plugin(self) -> Plugin:
        from momentlab.plugins.plugin import Plugin

        return Plugin(self.key["plugin"]["name"], self.layout)

    @cached_property
    def names(self) -> dict[str, str]:
        """Each video's name by its id. Copies go by the first one's."""
        files = read_rows(self.inputs.file("files"), ["video", "video_id"])
        return {file["video_id"]: file["video"] for file in reversed(files) if file["video_id"]}

    def output(self, name: str) -> Path:
        return self.layout.output(name)

    def rows(self, table: str) -> list[Row]:
        return read_rows(self.inputs.file(table))

    def parts(self, table: str) -> dict[str, Path]:
        """The files of a per-video input, by video id."""
        if table not in self._parts:
            self._parts[table] = self.inputs.parts(table)
        return self._parts[table]

    def timeline(self, video_id: str, features: str = "embeddings") -> Timeline:
        """A video, with its pictures if the stage has `frames` among its inputs."""
        from momentlab.library.stored import read_timeline

        frames = self.parts("frames")[video_id] if "frames" in self.stage.inputs else None
        return read_timeline(self.parts(features)[video_id], frames, self.names[video_id])

    def earlier_output(self, name: str) -> Path | None:
        """This stage's last output. DVC has deleted the working copy, but its cache may still have it."""
        try:
            return None if self.force else Snapshot.latest(self.layout).file(name)
        except MomentlabError:
            return None
