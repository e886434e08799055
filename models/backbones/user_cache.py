"""What is derived from pretrained models, kept once for all of a user's workspaces."""

import io
import os
import sqlite3
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from platformdirs import user_cache_path

from momentlab.errors import TransientError
from momentlab.storage.files import hash_values, replacing

MOST_ARRAY_BYTES = 4 << 30


def cache_folder() -> Path:
    return Path(os.environ.get("MOMENTLAB_CACHE") or user_cache_path("momentlab")).absolute()


def cached(name: str, make: Callable[[Path], object]) -> Path:
    """The file or folder `name` in the user's cache. If it is absent, one process calls `make` on it."""
    path = cache_folder() / name
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{path}.lock"):
            if not path.exists():
                with replacing(path) as scratch:
                    make(scratch)
    return path


def cached_arrays[Key](
    name: str,
    keys: Sequence[Key],
    compute: Callable[[Sequence[Key]], Iterable[np.ndarray]],
    again: bool = False,
) -> list[np.ndarray]:
    """An array for each key, from the user's cache. `compute` is called on those that are absent."""
    folder = cache_folder() / "arrays"
    try:
        store = _array_store(folder)
        stored = {key: None if again else store.get(hash_values(name, key)) for key in keys}
        absent = [key for key, content in stored.items() if content is None]
        for key, array in zip(absent, compute(absent) if absent else [], strict=True):
            stored[key] = store[hash_values(name, key)] = _to_bytes(array)
    except sqlite3.Error as error:
        raise TransientError(f"The cache in {folder} failed: {error}. It is safe to delete.") from None
    return [np.load(io.BytesIO(stored[key] or b"")) for key in keys]


@cache
def _array_store(folder: Path) -> Any:
    from diskcache import Cache

    # Its usual write-ahead log does not work on NFS, where home folders often are.
    return Cache(str(folder), size_limit=MOST_ARRAY_BYTES, sqlite_journal_mode="truncate")


def _to_bytes(array: np.ndarray) -> bytes:
    """diskcache would pickle an array."""
    content = io.BytesIO()
    np.save(content, array)
    return content.getvalue()
