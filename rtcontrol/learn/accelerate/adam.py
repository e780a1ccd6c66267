"""Adam over flat buffers. torch.optim does the same sums, but takes seconds to import and loops in Python."""

from typing import Any

import torch
from torch import Tensor

from rtcontrol.learn.distributed import ranks
from rtcontrol.learn.hyperparameters import AlgorithmSettings
from rtcontrol.learn.networks.actor_critic import Network
from rtcontrol.learn.report import Report


class Adam:
    def __init__(self, settings: AlgorithmSettings, momentum: float = 0.9, **networks: Network) -> None:
        self._momentum = momentum
        self._first_lr = settings.lr
        self._max_norm = settings.max_gradient_norm
        self._networks = networks
        self._values = [network.values for network in networks.values()]
        self._gradients = [network.gradients for network in networks.values()]
        self._first_moments = [torch.zeros_like(values) for values in self._values]
        self._second_moments = [torch.zeros_like(values) for values in self._values]
        # In a tensor if it changes, so that a recorded update sees that.
        self._lr: Any = self._values[0].new_tensor(settings.lr) if settings.decay_steps else settings.lr
        self._steps = [values.new_zeros(()) for values in self._values]

    def slow_to(self, share: float) -> None:
        """Only with `decay_steps`."""
        self._lr.fill_(share * self._first_lr)

    def minimize(self, loss: Tensor, *others: "Adam") -> Report:
        """Take one step down `loss`, and one with each of `others`, from a single backward pass."""
        for adam in (self, *others):
            for gradients in adam._gradients:
                gradients.zero_()
        loss.backward()
        return {name: norm for adam in (self, *others) for name, norm in adam.step().items()}

    def step(self) -> Report:
        """Take one step down the networks' `gradients`. Reports the norm of each, before clipping."""
        report: Report = {}
        ranks.average(*self._gradients)
        for name, gradients in zip(self._networks, self._gradients, strict=True):
            if self._max_norm is None:
                report[f"gradient_norm/{name}"] = gradients.norm
            else:
                norm = report[f"gradient_norm/{name}"] = gradients.dot(gradients).sqrt()
                gradients.mul_((self._max_norm / norm).clamp(max=1.0))
        for steps in self._steps:
            steps.add_(1)
        torch._fused_adam_(
            self._values,
            self._gradients,
            self._first_moments,
            self._second_moments,
            [],
            self._steps,
            lr=self._lr,
            beta1=self._momentum,
            beta2=0.999,
            weight_decay=0.0,
            eps=1e-8,
            amsgrad=False,
            maximize=False,
        )
        # The fused step does not say that it wrote, and autograd must refuse a backward pass that spans it.
        torch.autograd.graph.increment_version(self._values)
        return report

    def tensors(self) -> dict[str, Tensor]:
        """The live state, named by network and parameter."""
        tensors = {}
        for index, (name, network) in enumerate(self._networks.items()):
            tensors[f"{name}.steps"] = self._steps[index]
            for kind, moments in ("first", self._first_moments), ("second", self._second_moments):
                for parameter, view in network.split(moments[index]):
                    tensors[f"{name}.{parameter}.{kind}_moment"] = view
        return tensors
