"""Moving weights between a network and the arrays of a checkpoint."""

import numpy as np
import torch
from torch import nn


def learnt_weights(model: nn.Module) -> dict[str, np.ndarray]:
    """All that training can change. Frozen parameters come back with the pretrained model."""
    frozen = {name for name, parameter in model.named_parameters() if not parameter.requires_grad}
    return {name: tensor.cpu().numpy() for name, tensor in model.state_dict().items() if name not in frozen}


def load_weights(model: nn.Module, weights: dict[str, np.ndarray]) -> None:
    state = {name: torch.from_numpy(weights[name]) for name in learnt_weights(model)}
    model.load_state_dict(state, strict=False)


def rename_keys(state: dict[str, torch.Tensor], replacements: dict[str, str]) -> dict[str, torch.Tensor]:
    """A state dict under another library's names. Parts of each key are replaced in the order given."""
    for old, new in replacements.items():
        state = {key.replace(old, new): tensor for key, tensor in state.items()}
    return state
