"""Features that someone else extracted: a folder with an .npy or .npz for each video, or one HDF5 file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from momentlab.errors import MomentlabError

ARRAY_EXTENSIONS = frozenset({".npy", ".npz"})
USUAL_KEYS = ("features", "feature", "feats")


class BadFeaturesError(Exception):
    """The message is the reason, in plain words."""


def hdf5_entries(path: Path) -> dict[str, str]:
    """Each video's name and its data set. ActivityNet's file has a group for each video, holding one."""
    import h5py

    entries = {}
    try:
        with h5py.File(path, "r") as file:
            for name, item in file.items():
                inner = [item] if isinstance(item, h5py.Dataset) else list(item.values())
                for found in inner:
                    entries[name if len(inner) == 1 else found.name.lstrip("/")] = found.name
    except OSError as error:
        raise MomentlabError(f"{path} is neither a folder nor a readable HDF5 file: {error}") from None
    return entries


def read_features(source: Path, entry: str) -> np.ndarray:
    """One row for each step. `entry` is a file in the folder `source`, or a data set in that HDF5 file."""
    try:
        with _opened(source, entry) as stored:
            array = np.asarray(stored, dtype=np.float32)
    except (OSError, ValueError, TypeError, EOFError, KeyError, BadZipFile) as error:
        if isinstance(error, OSError) and error.errno:  # The system's fault, which says nothing of the file.
            raise
        raise BadFeaturesError("not an array of numbers, or a damaged one") from None
    if array.ndim > 2:  # Extractors leave axes of one, as in (steps, 1, 1, 1024).
        array = array.squeeze(tuple(axis for axis in range(1, array.ndim) if array.shape[axis] == 1))
    if array.ndim != 2 or not array.size:
        raise BadFeaturesError(f"expected a row for each step, not the shape {array.shape}")
    if not np.isfinite(array).all():
        raise BadFeaturesError("the features hold NaN or infinity")
    return array


@contextmanager
def _opened(source: Path, entry: str) -> Iterator[Any]:
    if source.is_file():
        import h5py

        with h5py.File(source, "r") as file:
            yield file[entry]
    elif isinstance(loaded := np.load(source / entry, allow_pickle=False), np.ndarray):
        yield loaded
    else:
        with loaded:
            usual = [key for key in USUAL_KEYS if key in loaded]
            keys = usual or [key for key in loaded if loaded[key].ndim > 1]
            if len(keys) != 1:
                raise BadFeaturesError(
                    f"it holds {', '.join(loaded) or 'nothing'}; call the right one 'features'"
                )
            yield loaded[keys[0]]
