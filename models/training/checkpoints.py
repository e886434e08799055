"""Checkpoints: safetensors files with a description in their header. Reading one needs no PyTorch."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
from safetensors import safe_open
from safetensors.numpy import load_file, save

from momentlab.models.backbones.pretrained import from_records
from momentlab.storage.files import replacing
from momentlab.storage.layout import FORMAT_FIELD, FORMAT_VERSION, Layout, check_format


@dataclass(frozen=True)
class Checkpoint:
    about: dict[str, Any]
    weights: dict[str, np.ndarray]
    # The frozen models that it needs, by parameter. Only their names are saved, in `about`.
    backbones: Mapping[str, Any] = field(default_factory=dict)
    layout: Layout | None = None  # The workspace that it was loaded in, where a plug-in's code is.

    def save(self, path: Path) -> None:
        # One entry, as safetensors would write several in a different order each time.
        header = {"momentlab": json.dumps(self.about | {FORMAT_FIELD: FORMAT_VERSION}, sort_keys=True)}
        with replacing(path) as scratch:
            scratch.write_bytes(save(self.weights, header))

    @classmethod
    def load(cls, path: Path, layout: Layout | None = None) -> Self:
        about = read_about(path)
        backbones = from_records(about["backbones"], layout) if layout else {}
        return cls(about, load_file(path), backbones, layout)


def read_about(path: Path) -> dict[str, Any]:
    with safe_open(path, "numpy") as file:
        about = json.loads(file.metadata()["momentlab"])
    check_format(about.pop(FORMAT_FIELD), "A checkpoint of this workspace")
    return about
