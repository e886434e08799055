"""Running a frozen network quickly: through OpenVINO on a CPU, and in half precision on a GPU.

Each network is defined once, in PyTorch. Its conversion is cached, and from then on a CPU needs
neither PyTorch nor transformers.
"""

import logging
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import batched, groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from momentlab.console import say
from momentlab.models.backbones.device import choose_device, to_device
from momentlab.models.backbones.pretrained import Pretrained
from momentlab.models.backbones.user_cache import cached
from momentlab.storage.files import hash_values

if TYPE_CHECKING:
    import torch

# Raise this when a definition in `definitions.py` changes, so that old conversions are not used.
DEFINITIONS_VERSION = 1


@dataclass(frozen=True)
class Definition:
    module: "torch.nn.Module"
    example: "torch.Tensor"  # One input, without a batch axis.
    free_axes: int = 0  # So many of its first axes may differ from the example's.


class Network(Protocol):
    def __call__(self, inputs: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        """The output for each input, in order. Inputs are drawn only a little ahead."""


def load_network(
    model: Pretrained, part: str, define: Callable[[], Definition], precision: str = "half"
) -> Network:
    """`precision` is int8 or half, each where the hardware has it; or full."""
    is_full = precision == "full"
    if precision != "int8" and choose_device() == "cuda":
        return TorchNetwork(define().module, "cuda", is_full)
    if precision == "int8" and not _has_vnni():  # Eight bits would be no faster, and their sums overflow.
        precision = "half"
    path = converted(model, part, precision, lambda: _convert(define(), precision))
    return OpenVinoNetwork(path, is_full)


def converted(model: Pretrained, part: str, precision: str, convert: Callable[[], Any]) -> Path:
    """The file of a network in OpenVINO's form. `convert` is called the first time that it is wanted."""

    def save(folder: Path) -> None:
        import openvino

        say(f"Converting the {part} of {model.source} for this CPU. This happens once.")
        logging.getLogger("torch.utils.cpp_extension").disabled = True  # NNCF has it look for CUDA.
        folder.mkdir()
        openvino.save_model(convert(), folder / "model.xml", compress_to_fp16=precision == "half")

    name = f"converted/{model.revision}-{part.replace(' ', '-')}-{DEFINITIONS_VERSION}"
    name += "" if precision == "half" else f"-{precision}"
    return cached(name, save) / "model.xml"


def export(module: "torch.nn.Module", examples: Sequence["torch.Tensor"], shapes: Sequence[list[int]]) -> Any:
    """The module as a network of OpenVINO's. In `shapes`, -1 is an axis of any length."""
    import openvino
    import torch

    free_axes = torch.export.ShapesCollection()
    for example, shape in zip(examples, shapes, strict=True):
        free_axes[example] = {
            axis: torch.export.Dim.DYNAMIC for axis, length in enumerate(shape) if length < 0
        }
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        program = torch.export.export(module.eval(), tuple(examples), dynamic_shapes=free_axes)
        network = openvino.convert_model(program, input=list(shapes))
    _name_by_module(network, program)
    return network


def _name_by_module(network: Any, program: Any) -> None:
    """Exporting numbers the operations, and quantising chooses among them by the layer that they are in."""
    layers = {node.name: [*node.meta.get("nn_module_stack", {}).values()] for node in program.graph.nodes}
    for operation in network.get_ops():
        name = operation.get_friendly_name()
        if nested := layers.get(name.partition("/")[0]):
            path, _ = nested[-1]
            operation.set_friendly_name(f"{path}/{name}")


def compile_network(path: Path, hint: str, is_full: bool = False) -> Any:
    """`hint` is THROUGHPUT for one input on each core, or LATENCY for all the cores on one."""
    import openvino

    core = openvino.Core()
    options = {"PERFORMANCE_HINT": hint}
    if is_full:  # Left alone, OpenVINO takes 16 bits wherever the CPU has them.
        options["INFERENCE_PRECISION_HINT"] = "f32"

    def compile_with(cache: Path) -> Any:
        return core.compile_model(path, "CPU", options | {"CACHE_DIR": str(cache)})

    # Compiling takes seconds. OpenVINO can cache the result, but does not write it in one step.
    key = hash_values(str(path), openvino.__version__, core.get_property("CPU", "FULL_DEVICE_NAME"))
    return compile_with(cached(f"compiled/{key}", compile_with))


class OpenVinoNetwork:
    """Runs one input on each core. With no batches, an output never depends on its neighbours."""

    def __init__(self, path: Path, is_full: bool) -> None:
        self._model = compile_network(path, "THROUGHPUT", is_full)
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

    def __init__(self, module: "torch.nn.Module", device: str, is_full: bool = False) -> None:
        self._module = module.eval().to(device)
        self._device = device
        self._is_full = is_full

    def __call__(self, inputs: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        import torch

        # Only pictures of one size share a batch: padding would change what a detector sees.
        groups = (alike for _, alike in groupby(inputs, key=np.shape))
        running = None
        for batch in (np.stack(batch) for alike in groups for batch in batched(alike, self.BATCH)):
            # A GPU was at work on the last batch while this one was being prepared.
            if running is not None:
                yield from running.float().cpu().numpy()
            with torch.inference_mode(), torch.autocast(self._device, torch.float16, not self._is_full):
                running = self._module(to_device(torch.from_numpy(batch), self._device))
        if running is not None:
            yield from running.float().cpu().numpy()


def _convert(definition: Definition, precision: str) -> Any:
    example = definition.example[None]
    shape = [1, *[-1] * definition.free_axes, *definition.example.shape[definition.free_axes :]]
    network = export(definition.module, [example], [shape])
    if precision != "int8":
        return network
    from momentlab.models.backbones.quantising import quantise

    return quantise(network)


def _has_vnni() -> bool:
    described = Path("/proc/cpuinfo")
    return described.exists() and "vnni" in described.read_text()
