"""Choosing the device. Importing PyTorch takes seconds, so it is asked only where a driver exists."""

import ctypes
import os
import platform
import re
from collections.abc import Iterable
from functools import cache
from typing import Any

from momentlab.console import say
from momentlab.errors import MomentlabError


@cache
def choose_device() -> str:
    """Either "cuda" or "cpu". MOMENTLAB_DEVICE overrides the choice."""
    wanted = os.environ.get("MOMENTLAB_DEVICE")
    if wanted not in (None, "", "cpu", "cuda"):
        raise MomentlabError(f"MOMENTLAB_DEVICE must be cpu or cuda, not {wanted!r}.")
    device = "cuda" if wanted != "cpu" and _has_cuda() else "cpu"
    if wanted and wanted != device:
        raise MomentlabError("MOMENTLAB_DEVICE asks for cuda, but PyTorch finds no GPU that it can use.")
    return device


def precision_here(wanted: str) -> str:
    """Eight bits are for x86 CPUs. A GPU is far faster in half precision, and Arm only simulates them."""
    is_x86 = platform.machine().lower() in ("x86_64", "amd64")
    return "half" if wanted == "int8" and (choose_device() == "cuda" or not is_x86) else wanted


def to_device(tensor: Any, device: str) -> Any:
    """From pinned memory a copy does not wait for the GPU, so the next batch is made meanwhile."""
    return tensor.pin_memory().to(device, non_blocking=True) if device == "cuda" else tensor


def has_kernels(capability: tuple[int, int], built_for: Iterable[str]) -> bool:
    """Code for sm_80 runs on every 8.x, and for sm_90a on 9.0 alone. compute_80 runs on any later GPU."""
    for kind, number, letter in re.findall(r"(sm|compute)_(\d+)([a-z]?)", " ".join(built_for)):
        built = divmod(int(number), 10)
        is_of_family = built[0] == capability[0] or (kind == "compute" and not letter)
        if built == capability or (built < capability and is_of_family and letter != "a"):
            return True
    return False


def _has_cuda() -> bool:
    try:
        ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError:
        return False
    import torch

    if not torch.cuda.is_available():
        return False
    for number in range(0 if torch.version.hip else torch.cuda.device_count()):
        if not has_kernels(torch.cuda.get_device_capability(number), torch.cuda.get_arch_list()):
            say(
                f"warning: this PyTorch has no kernels for {torch.cuda.get_device_name(number)}, so the CPU "
                "is used. Install a build that has, or hide that GPU with CUDA_VISIBLE_DEVICES."
            )
            return False
    return True
