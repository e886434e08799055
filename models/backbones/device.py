"""Choosing the device. Importing PyTorch takes seconds, so it is asked only where a driver exists."""

import ctypes
import os
import platform
from functools import cache
from typing import Any

from momentlab.errors import MomentlabError


@cache
def choose_device() -> str:
    """Either "cuda" or "cpu". MOMENTLAB_DEVICE overrides the choice."""
    wanted = os.environ.get("MOMENTLAB_DEVICE")
    if wanted not in (None, "", "cpu", "cuda"):
        raise MomentlabError(f"MOMENTLAB_DEVICE must be cpu or cuda, not {wanted!r}.")
    device = "cuda" if wanted != "cpu" and _has_cuda() else "cpu"
    if wanted and wanted != device:
        raise MomentlabError("MOMENTLAB_DEVICE asks for cuda, but PyTorch finds no GPU.")
    return device


def precision_here(wanted: str) -> str:
    """Eight bits are for x86 CPUs. A GPU is far faster in half precision, and Arm only simulates them."""
    is_x86 = platform.machine().lower() in ("x86_64", "amd64")
    return "half" if wanted == "int8" and (choose_device() == "cuda" or not is_x86) else wanted


def to_device(tensor: Any, device: str) -> Any:
    """From pinned memory a copy does not wait for the GPU, so the next batch is made meanwhile."""
    return tensor.pin_memory().to(device, non_blocking=True) if device == "cuda" else tensor


def _has_cuda() -> bool:
    try:
        ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError:
        return False
    import torch

    return torch.cuda.is_available()
