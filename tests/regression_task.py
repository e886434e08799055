"""A small task for the training loop. It has its own module so that child processes can import it."""

import torch
from torch import nn


class Line(nn.Module):
    def __init__(self, dropout=0.0):
        super().__init__()
        torch.manual_seed(0)
        self.layers = nn.Sequential(nn.Dropout(dropout), nn.Linear(3, 1))

    def forward(self, batch):
        return {"error": (self.layers(batch["x"])[:, 0].float() - batch["y"]).square().mean()}


class Points:
    def __init__(self, batches_before_failing=None):
        self.x = torch.randn(64, 3, generator=torch.Generator().manual_seed(0))
        self.batches_left, self.batches_given = batches_before_failing, 0

    def __len__(self):
        return len(self.x)

    def batch(self, indices, generator):
        if self.batches_given == self.batches_left:
            raise KeyboardInterrupt
        self.batches_given += 1
        return {"x": self.x[indices], "y": self.x[indices] @ torch.tensor([1.0, -2.0, 3.0])}
