"""Pieces that several networks share. Masks are true where a step is real and false on padding."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional


def pad(sequences: Sequence[np.ndarray]) -> tuple[Tensor, Tensor]:
    """Stack sequences, padded with zeros to the longest of them, and give their mask."""
    tensors = [torch.tensor(sequence) for sequence in sequences]
    lengths = torch.tensor([len(tensor) for tensor in tensors])
    padded = nn.utils.rnn.pad_sequence(tensors, batch_first=True)
    return padded, torch.arange(padded.shape[1]) < lengths[:, None]


class Attention(nn.Module):
    def __init__(self, width: int, heads: int, project_output: bool = True) -> None:
        super().__init__()
        self.heads = heads
        self.query = nn.Linear(width, width)
        self.key_value = nn.Linear(width, 2 * width)
        self.output = nn.Linear(width, width) if project_output else nn.Identity()

    def forward(self, asking: Tensor, asked: Tensor, asked_mask: Tensor) -> Tensor:
        projected = (self.query(asking), *self.key_value(asked).chunk(2, dim=-1))
        query, key, value = (part.unflatten(-1, (self.heads, -1)).transpose(1, 2) for part in projected)
        answer = functional.scaled_dot_product_attention(query, key, value, asked_mask[:, None, None])
        return self.output(answer.transpose(1, 2).flatten(2))
