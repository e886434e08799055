"""A small task for the training loop. It has its own module so that child processes can import it."""

from ipaddress import ip_address

import psutil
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
    def __init__(self, batches_before_failing=None, count=64):
        self.x = torch.randn(count, 3, generator=torch.Generator().manual_seed(0))
        self.batches_left = batches_before_failing
        self.batches_given = 0
        self.largest_batch = 0

    def __len__(self):
        return len(self.x)

    def batch(self, indices, generator):
        if self.batches_given == self.batches_left:
            raise KeyboardInterrupt
        self.batches_given += 1
        self.largest_batch = max(self.largest_batch, len(indices))
        return {"x": self.x[indices], "y": self.x[indices] @ torch.tensor([1.0, -2.0, 3.0])}


class PointsInWorkers(Points):
    """Checks from inside each process that it has a peer, uses no /dev/shm, and cannot be reached."""

    def batch(self, indices, generator):
        assert torch.distributed.get_world_size() == 2
        assert not self.x.is_shared()
        addresses = [connection.laddr.ip for connection in psutil.Process().net_connections()]
        assert addresses
        assert all(ip_address(address).is_loopback for address in addresses)
        return super().batch(indices, generator)
