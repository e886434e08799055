"""Running a frozen network quickly: through OpenVINO on a CPU, and in half precision on a GPU.

Each network is defined once, in PyTorch. Its conversion is cached, and from then on a CPU needs
neither PyTorch nor transformers.
"""

import logging
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from momentlab.console import say
from momentlab.models.device import choose_device, to_device
from momentlab.models.pretrained import Pretrained, cached
from momentlab.storage.files import hash_values

if TYPE_CHECKING:
    import torch

# Raise this when a definition in `frozen.py` changes, so that old conversions are not used.
DEFINITIONS_VERSION = 1


@dataclass(frozen=True)
class Definition:
    module: "torch.nn.Module"
    example: "torch.Tensor"  # One input, without a batch axis.
    any_size: bool = False  # Whether a picture's height and width may differ from the example's.


class Network(Protocol):
    def __call__(self, inputs: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        """The output for each input, in order. Inputs are drawn only a little ahead."""


def load_network(
    model: Pretrained, part: str, define: Callable[[], Definition], quantised: bool = False
) -> Network:
    if choose_device() == "cuda":
        return TorchNetwork(define().module, "cuda")

    bits = (8 if _has_vnni() else 7) if quantised else None

    def convert(folder: Path) -> None:
        say(f"Converting the {part} of {model.source} for this CPU. This happens once.")
        _convert(define(), folder, bits)

    name = f"converted/{model.revision}-{part.replace(' ', '-')}-{DEFINITIONS_VERSION}"
    name += f"-int{bits}" if bits else ""
    return OpenVinoNetwork(cached(name, convert) / "model.xml")


class OpenVinoNetwork:
    """Runs one input on each core. With no batches, an output never depends on its neighbours."""

    def __init__(self, path: Path) -> None:
        import openvino

        core = openvino.Core()

        def compile_with(cache: Path) -> Any:
            return core.compile_model(
                path, "CPU", {"PERFORMANCE_HINT": "THROUGHPUT", "CACHE_DIR": str(cache)}
            )

        # Compiling takes seconds. OpenVINO can cache the result, but does not write it in one step.
        key = hash_values(str(path), openvino.__version__, core.get_property("CPU", "FULL_DEVICE_NAME"))
        self._model = compile_with(cached(f"compiled/{key}", compile_with))
        # One more than can run, so that a core never waits for Python to prepare its next input.
        self._in_flight = self._model.get_property("OPTIMAL_NUMBER_OF_INFER_REQUESTS") + 1

    def __call__(self, inputs: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        running: deque = deque()

        def finish_oldest() -> np.ndarray:
            running[0].wait()
            return running[0].get_output_tensor().data[0].copy()

        for item in inputs:
            if len(running) < self._in_flight:
                running.append(self._model.create_infer_request())
            else:
                yield finish_oldest()
                running.rotate(-1)
            running[-1].start_async(item[None])
        while running:
            yield finish_oldest()
            running.popleft()


class TorchNetwork:
    BATCH = 64

    def __init__(self, module: "torch.nn.Module", device: str) -> None:
        self._module = module.eval().to(device)
        self._device = device

    def __call__(self, inputs: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        import torch

        # Only pictures of one size share a batch: padding would change what a detector sees.
        groups = (alike for _, alike in groupby(inputs, key=np.shape))
        running = None
        for batch in (batch for alike in groups for batch in _batches(alike, self.BATCH)):
            # A GPU was at work on the last batch while this one was being prepared.
            if running is not None:
                yield from running.float().cpu().numpy()
            with torch.inference_mode(), torch.autocast(self._device, torch.float16):
                running = self._module(to_device(torch.from_numpy(batch), self._device))
        if running is not None:
            yield from running.float().cpu().numpy()


def _batches(inputs: Iterator[np.ndarray], size: int) -> Iterator[np.ndarray]:
    while batch := list(islice(inputs, size)):
        yield np.stack(batch)


def _convert(definition: Definition, folder: Path, bits: int | None) -> None:
    import openvino
    import torch

    example = definition.example[None]
    shape = [1, -1, -1, 3] if definition.any_size else list(example.shape)
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):  # Tracing warns of every shape check.
        converted = openvino.convert_model(definition.module.eval(), example_input=example, input=shape)
    if bits:
        logging.getLogger("torch.utils.cpp_extension").disabled = True  # NNCF has it look for CUDA.
        from momentlab.models.quantising import quantise

        converted = quantise(converted, seven_bit_weights=bits == 7)
    folder.mkdir()
    openvino.save_model(converted, folder / "model.xml", compress_to_fp16=not bits)


def _has_vnni() -> bool:
    described = Path("/proc/cpuinfo")
    return described.exists() and "vnni" in described.read_text()
