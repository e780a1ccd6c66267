"""A small Transformer that sums up a window of steps, alone or as an ensemble."""

import torch
from torch import Tensor, nn

from rtcontrol.learn.networks.mlp import Layer

_MASKED = 1e4


class Transformer(nn.Module):
    """Pre-norm, with learned positions. The last layer computes only the newest step's output."""

    def __init__(
        self,
        inputs: int,
        window: int,
        width: int,
        heads: int,
        layers: int,
        members: int,
        generator: torch.Generator,
    ) -> None:
        super().__init__()
        self._heads = heads
        self._width = width

        def layer(before: int, after: int) -> Layer:
            return Layer((members,), before, after, generator)

        self.embedding = layer(inputs, width)
        self.positions = nn.Parameter(0.5 * torch.randn(members, 1, window, width, generator=generator))
        sizes = {"query": (1, 1), "key_value": (1, 2), "mix": (1, 1), "widen": (1, 2), "narrow": (2, 1)}
        self.blocks = nn.ModuleList(
            nn.ModuleDict(
                {name: layer(before * width, after * width) for name, (before, after) in sizes.items()}
            )
            for _ in range(layers)
        )

    def forward(self, steps: Tensor, present: Tensor) -> Tensor:
        """From steps (B, K, inputs), and (B, K) that is 0 for padding and else 1, to (members, B, width)."""
        members = int(self.positions.shape[0])
        tokens = _linear(self.embedding, steps.expand(members, -1, -1, -1)).relu() + self.positions
        penalty = ((present - 1) * _MASKED)[:, None, None]
        for index, block in enumerate(self.blocks):
            assert isinstance(block, nn.ModuleDict)
            everyone = askers = self._norm(tokens)
            if index == len(self.blocks) - 1:
                tokens = tokens[:, :, -1:]
                askers = everyone[:, :, -1:]
            query = self._by_head(_linear(block["query"], askers) * (self._width / self._heads) ** -0.5)
            key, value = map(self._by_head, _linear(block["key_value"], everyone).split(self._width, dim=3))
            if index == len(self.blocks) - 1:  # for one query, sums cost less than thousands of tiny products
                weights = ((query * key).sum(4, keepdim=True) + penalty.transpose(2, 3)).softmax(3)
                heard = (weights * value).sum(3, keepdim=True)
            else:
                heard = (query @ key.transpose(3, 4) + penalty).softmax(4) @ value
            tokens = tokens + _linear(block["mix"], heard.transpose(2, 3).flatten(3))
            tokens = tokens + _linear(block["narrow"], _linear(block["widen"], self._norm(tokens)).relu())
        return self._norm(tokens[:, :, 0])

    def _norm(self, tokens: Tensor) -> Tensor:
        return nn.functional.layer_norm(tokens, (self._width,))

    def _by_head(self, tokens: Tensor) -> Tensor:
        """(members, B, steps, width) to (members, B, heads, steps, width / heads)."""
        members, _, steps, _ = map(int, tokens.shape)
        return tokens.reshape(members, -1, steps, self._heads, self._width // self._heads).transpose(2, 3)


def _linear(layer: nn.Module, tokens: Tensor) -> Tensor:
    assert isinstance(layer, Layer)
    members, _, steps, inputs = map(int, tokens.shape)
    rows = torch.baddbmm(
        layer.bias.unsqueeze(1), tokens.reshape(members, -1, inputs), layer.weight.transpose(1, 2)
    )
    return rows.view(members, -1, steps, int(layer.bias.shape[1]))
