"""Draws in proportion to weights, in O(log n), on the device."""

import torch
from torch import Tensor

# A wide tree has few levels, and each level costs a few kernels whatever their size.
_BRANCHES = 32


class SumTree:
    def __init__(self, size: int, device: torch.device) -> None:
        self.levels: list[Tensor] = []
        """From the leaves up. Row i of a level holds the children of node i of the next."""
        while not self.levels or size > 1:
            size = -(-size // _BRANCHES)
            self.levels.append(torch.zeros(size, _BRANCHES, device=device))
        self.weights = self.levels[0].view(-1)

    def set(self, leaves: Tensor, weights: Tensor) -> None:
        self.weights.index_copy_(0, leaves, weights)
        nodes = leaves
        for children, parents in zip(self.levels, self.levels[1:], strict=False):
            nodes = nodes // _BRANCHES
            # Summed anew, since adding the change would let rounding errors pile up.
            parents.view(-1).index_copy_(0, nodes, children.index_select(0, nodes).sum(1))

    def draw(self, size: int, generator: torch.Generator) -> Tensor:
        """Leaves, with replacement. One of weight 0 is never drawn."""
        device = self.weights.device
        shares = 1 - torch.rand(len(self.levels), size, 1, generator=generator, device=device)
        nodes = torch.zeros(size, dtype=torch.int64, device=device)
        for level, share in zip(reversed(self.levels), shares, strict=True):
            totals = level.index_select(0, nodes).cumsum(1)
            nodes = torch.searchsorted(totals, share * totals[:, -1:]).view(-1).add_(nodes, alpha=_BRANCHES)
        return nodes
