"""Starting the processes of a training run on this machine, and setting up Accelerate in each."""

import os
import pickle
import shutil
import socket
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import torch

from momentlab.models.backbones.device import choose_device
from momentlab.models.training.precision import autocast_dtype
from momentlab.storage.files import scratch_beside
from momentlab.storage.processes import Process, exit_with, identify

if TYPE_CHECKING:
    from accelerate import Accelerator

PRECISION_NAMES = {torch.bfloat16: "bf16", torch.float16: "fp16", None: "no"}
# Schedulers set these. Accelerate would take them for a job on many machines, and open a port to them.
LAUNCHER_PREFIXES = ("ACCELERATE_", "PMI_", "OMPI_COMM_", "MV2_COMM_", "WORLD_SIZE", "LOCAL_RANK", "RANK")
SHARED_MEMORY = Path("/dev/shm")
LEAST_SHARED_BYTES = 1 << 30  # With less, NCCL goes through loopback.


def gpu_count() -> int:
    return torch.cuda.device_count() if choose_device() == "cuda" else 0


def wanted_processes() -> int:
    asked = int(os.environ.get("MOMENTLAB_TRAIN_PROCESSES", 0))
    gpus = gpu_count()
    return min(asked, gpus) if asked and gpus else asked or gpus or 1


def launch(work: Callable[[], None], processes: int, folder: Path) -> None:
    """Call `work` in each of several new processes, which form one process group.

    Accelerate's own launchers fork, which fails once CUDA is in use, or meet at a port that is open on
    every interface. These processes are spawned, and meet through a file. They get `work` through one in
    `folder`, as `spawn` would put its tensors in /dev/shm, of which a container has 64 MB.
    """
    parent = identify(os.getpid())
    with tempfile.TemporaryDirectory() as meeting_place, scratch_beside(folder / "work") as handed:
        torch.save(work, handed, pickle_protocol=pickle.HIGHEST_PROTOCOL)
        rendezvous = Path(meeting_place, "rendezvous").as_uri()
        torch.multiprocessing.spawn(_run_worker, (processes, rendezvous, parent, handed), processes)


def make_accelerator(mixed_precision: bool) -> "Accelerator":
    """For the chosen device, and for the process group that `launch` made, if there is one."""
    # Imported here, as a network that only answers queries has no use for it.
    from accelerate import Accelerator
    from accelerate.utils import AutocastKwargs, DistributedDataParallelKwargs

    device = choose_device()
    # Accelerate fixes its precision once for the whole process, so a run opts out through autocast.
    autocast = AutocastKwargs(enabled=mixed_precision)
    data_parallel = DistributedDataParallelKwargs(find_unused_parameters=True)
    with _own_environment():
        return Accelerator(
            cpu=device == "cpu",
            mixed_precision=PRECISION_NAMES[autocast_dtype(device)],
            kwargs_handlers=[autocast, data_parallel],
        )


def _run_worker(rank: int, processes: int, rendezvous: str, parent: Process, handed: Path) -> None:
    exit_with(parent)
    torch.set_num_threads(max(1, torch.get_num_threads() // processes))
    # Left alone, gloo and NCCL listen on the machine's outside address.
    for _, interface in socket.if_nameindex():
        if interface in ("lo", "lo0"):
            os.environ.update(GLOO_SOCKET_IFNAME=interface, NCCL_SOCKET_IFNAME=interface)
    backend = "gloo"
    if gpu_count():
        backend = "nccl"
        torch.cuda.set_device(rank)
        os.environ.update(_nccl_settings())
    torch.distributed.init_process_group(backend, rendezvous, world_size=processes, rank=rank)
    work = torch.load(handed, "cpu", weights_only=False)  # Our parent has just written it.
    work()
    torch.distributed.destroy_process_group()


@contextmanager
def _own_environment() -> Iterator[None]:
    """Accelerate reads its place in a job from the environment. Show it ours, and nobody else's."""
    from accelerate.utils import patch_environment

    ours = _nccl_settings() if gpu_count() else {}
    if torch.distributed.is_initialized():
        ours["RANK"] = ours["LOCAL_RANK"] = str(torch.distributed.get_rank())
        ours["WORLD_SIZE"] = ours["LOCAL_WORLD_SIZE"] = str(torch.distributed.get_world_size())
        ours["OMP_NUM_THREADS"] = str(torch.get_num_threads())
    hidden = {name: os.environ.pop(name) for name in list(os.environ) if name.startswith(LAUNCHER_PREFIXES)}
    try:
        with patch_environment(**ours):
            yield
    finally:
        os.environ.update(hidden)


def _nccl_settings() -> dict[str, str]:
    from accelerate.utils import check_cuda_p2p_ib_support

    settings: dict[str, str] = {}
    if not check_cuda_p2p_ib_support():  # Accelerate refuses to start on such cards without these.
        settings |= {"NCCL_P2P_DISABLE": "1", "NCCL_IB_DISABLE": "1"}
    if SHARED_MEMORY.is_dir() and shutil.disk_usage(SHARED_MEMORY).total < LEAST_SHARED_BYTES:
        settings["NCCL_SHM_DISABLE"] = "1"
    return settings
