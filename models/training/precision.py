"""Running networks in 16-bit floats, where the hardware makes them faster."""

import numpy as np
import torch
from torch import Tensor, nn

from momentlab.models.backbones.device import choose_device


def autocast_dtype(device: str) -> torch.dtype | None:
    """None where float32 is the best there is."""
    if device == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    # Without the instructions for it, bfloat16 is far slower than float32.
    return torch.bfloat16 if torch.cpu.get_capabilities().get("avx512_bf16") else None


@torch.inference_mode()
def run_frozen(network: nn.Module, inputs: Tensor) -> np.ndarray:
    """The network's output as float32, computed in mixed precision and without gradients."""
    device = choose_device()
    dtype = autocast_dtype(device)
    network.eval().to(device)
    with torch.autocast(device, dtype, enabled=dtype is not None):
        outputs = network(inputs.to(device))
    return outputs.float().cpu().numpy()
