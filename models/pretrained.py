"""Naming a pretrained model exactly, and keeping what is derived from it in the user's cache."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np
from filelock import FileLock
from platformdirs import user_cache_path

from momentlab.errors import MomentlabError, TransientError
from momentlab.storage.files import hash_values, replacing
from momentlab.storage.layout import Layout

Key = TypeVar("Key")

# The revisions that the figures in the docs were measured with.
PINNED = {
    "google/siglip2-base-patch16-224": "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
    "facebook/detr-resnet-50": "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b",
    "FacebookAI/roberta-base": "e2da8e2f811d1448a5b465c236feacd80ffbac7b",
}


@dataclass(frozen=True)
class Pretrained:
    source: str  # A name on the hub, or an absolute path.
    revision: str  # The hub's commit, or the hash of the files.

    @classmethod
    def from_record(cls, record: dict[str, Any], layout: Layout) -> Self:
        """From what `scan` wrote down. A local model's path is relative to the workspace, which can move."""
        name = record["name"]
        return cls(
            str(layout.resolve(name)) if record["local"] else name.partition("@")[0], record["revision"]
        )

    def load(self, loader: Any, **options: Any) -> Any:
        """Call `from_pretrained` of a transformers class."""
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        local = Path(self.source).is_absolute()
        try:
            return loader.from_pretrained(self.source, revision=None if local else self.revision, **options)
        except (OSError, ValueError) as error:
            kind = TransientError if isinstance(error, OSError) and not local else MomentlabError
            raise kind(f"Cannot load the model {self.source}: {str(error).splitlines()[0]}") from error


def from_records(records: dict[str, Any], layout: Layout) -> dict[str, Pretrained]:
    return {parameter: Pretrained.from_record(record, layout) for parameter, record in records.items()}


def is_yolo(name: str) -> bool:
    return name.endswith(".pt") or bool(re.fullmatch(r"yolo[\w.-]*", name))


def hub_revision(name: str) -> str:
    """The commit that `owner/model` or `owner/model@revision` stands for now."""
    if name in PINNED:
        return PINNED[name]
    from huggingface_hub import hf_hub_download

    repository, _, revision = name.partition("@")
    try:
        return Path(hf_hub_download(repository, "config.json", revision=revision or None)).parent.name
    except (OSError, ValueError) as error:
        raise MomentlabError(
            f"{name!r} is neither a folder nor a model that the hub can give: {str(error).splitlines()[0]}"
        ) from error


def cache_folder() -> Path:
    return Path(os.environ.get("MOMENTLAB_CACHE") or user_cache_path("momentlab")).absolute()


def cached(name: str, make: Callable[[Path], object], again: bool = False) -> Path:
    """The file or folder `name` in the user's cache. If it is absent, one process calls `make` on it."""
    path = cache_folder() / name
    if again or not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{path}.lock"):
            if again or not path.exists():
                with replacing(path) as scratch:
                    make(scratch)
    return path


def cached_arrays(
    name: str,
    keys: Sequence[Key],
    compute: Callable[[Sequence[Key]], Iterable[np.ndarray]],
    again: bool = False,
) -> list[np.ndarray]:
    """An array for each key, from the user's cache. `compute` is called on those that are absent."""
    paths = {key: cache_folder() / name / f"{hash_values(key)}.npy" for key in keys}
    if absent := [key for key, path in paths.items() if again or not path.exists()]:
        for key, array in zip(absent, compute(absent), strict=True):
            with replacing(paths[key]) as scratch, scratch.open("wb") as file:
                np.save(file, array)
    return [np.load(paths[key]) for key in keys]
