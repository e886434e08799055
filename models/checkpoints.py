"""Checkpoints: safetensors files with a description in their header. Reading one needs no PyTorch."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from safetensors import safe_open
from safetensors.numpy import load_file, save

from momentlab.storage.files import replacing
from momentlab.storage.layout import FORMAT_FIELD, FORMAT_VERSION, check_format


@dataclass(frozen=True)
class Checkpoint:
    about: dict[str, Any]
    weights: dict[str, np.ndarray]

    def save(self, path: Path) -> None:
        # One entry, as safetensors would write several in a different order each time.
        header = {"momentlab": json.dumps(self.about | {FORMAT_FIELD: FORMAT_VERSION}, sort_keys=True)}
        with replacing(path) as scratch:
            scratch.write_bytes(save(self.weights, header))

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls(read_about(path), load_file(path))


def read_about(path: Path) -> dict[str, Any]:
    with safe_open(path, "numpy") as file:
        about = json.loads(file.metadata()["momentlab"])
    check_format(about.pop(FORMAT_FIELD), "A checkpoint of this workspace")
    return about
