"""The terms in which `stages.py` declares the pipeline. Every command imports this, so it stays light."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

# A column's type is one of Arrow's names, a list of one type, or a dict of types for a struct.
Columns = Mapping[str, Any]
TEXT = "string"
INTEGER = "int64"
REAL = "double"
BYTES = "binary"
INSTANT = "instant"  # A timestamp in UTC, for which Arrow has no name.
VECTOR = ["float16"]

Condition = Callable[[Any], bool]  # On the parameters.


@dataclass(frozen=True)
class Output:
    name: str
    path: str  # From the workspace.
    columns: Columns | None = None  # Only a table has them.
    per_video: bool = False
    is_metrics: bool = False  # Git versions it, and `dvc metrics` reads it.


def table(name: str, **columns: Any) -> Output:
    return Output(name, f"data/{name}.parquet", columns)


def per_video_table(name: str, **columns: Any) -> Output:
    """A folder with a file for each distinct video, so that adding a video rewrites nothing."""
    return Output(name, f"data/{name}", {"video_id": TEXT, **columns}, per_video=True)


def file(name: str, extension: str) -> Output:
    return Output(name, f"data/{name}{extension}")


@dataclass(frozen=True)
class Stage:
    """Its code is the module of the same name in `tasks/`."""

    name: str
    inputs: tuple[str, ...]  # Other stages' outputs.
    outputs: tuple[Output, ...]
    params: tuple[str, ...]  # Sections, or single parameters.
    version: int = 1  # Raise it when a change to the code changes the stage's results.
    is_on: Condition = lambda params: True  # A stage that is off writes empty outputs.
    # Usual seconds on two fast cores: for each second of video if it is per video, and else in all.
    pace: float = 0.001
    uses_gpu: bool = False
    reads_videos: bool = False  # The files themselves, which may have changed since the scan.

    # The rest is what its results depend on that DVC cannot see. `scan` writes that into the stage's key.
    files: str | None = None  # The parameter that names outside files.
    model: str | None = None  # The parameter that names a pretrained model.
    backbones: Mapping[str, Condition] = field(default_factory=dict)  # More of them, and when each is used.
    precision: str | None = None  # The parameter whose meaning depends on the machine.
    plugin: str | None = None  # The parameter that may name the user's own code.
    resources: tuple[str, ...] = ()  # The package's own data files that it reads, as PACKAGE/FILE.
    reads_corrections: bool = False
    reads_marks: bool = False  # Those on the sentences that `files` names or holds.

    @property
    def main_output(self) -> str:
        return self.outputs[0].name

    @property
    def per_video(self) -> bool:
        return self.outputs[0].per_video
