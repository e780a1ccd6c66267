"""Adam over flat buffers. torch.optim does the same sums, but takes seconds to import and loops in Python."""

from functools import cache
from typing import Any, NamedTuple

import torch
from torch import Tensor

from rtcontrol.learn.accelerate.capture import first_line
from rtcontrol.learn.distributed import ranks
from rtcontrol.learn.hyperparameters import AlgorithmSettings
from rtcontrol.learn.networks.actor_critic import Network
from rtcontrol.learn.report import Report

_SECOND_MOMENTUM = 0.999
_EPSILON = 1e-8


class _State(NamedTuple):
    values: Tensor
    gradients: Tensor
    first_moment: Tensor
    second_moment: Tensor
    steps: Tensor

    @classmethod
    def at_rest(cls, values: Tensor, gradients: Tensor) -> "_State":
        return cls(
            values, gradients, torch.zeros_like(values), torch.zeros_like(values), values.new_zeros(())
        )


class Adam:
    def __init__(self, settings: AlgorithmSettings, momentum: float = 0.9, **networks: Network) -> None:
        self._momentum = momentum
        self._first_lr = settings.lr
        self._max_norm = settings.max_gradient_norm
        self._networks = networks
        self._gradients = [network.gradients for network in networks.values()]
        self._states = [_State.at_rest(network.values, network.gradients) for network in networks.values()]
        device = self._gradients[0].device
        # In a tensor if it changes, so that a recorded update sees that.
        self._lr: Any = (
            torch.tensor(settings.lr, device=device) if settings.has_changing_rates else settings.lr
        )
        self._descend = _plain_step if fused_step_failure(device) else _fused_step

    def slow_to(self, share: float) -> None:
        """Only for settings that have changing rates."""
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
        for state in self._states:
            state.steps.add_(1)
            self._descend(state, self._lr, self._momentum)
        return report

    def tensors(self) -> dict[str, Tensor]:
        """The live state, named by network and parameter."""
        tensors = {}
        for (name, network), state in zip(self._networks.items(), self._states, strict=True):
            tensors[f"{name}.steps"] = state.steps
            for kind, moment in ("first", state.first_moment), ("second", state.second_moment):
                for parameter, view in network.split(moment):
                    tensors[f"{name}.{parameter}.{kind}_moment"] = view
        return tensors


def _plain_step(state: _State, lr: Any, momentum: float) -> None:
    values, gradients, first_moment, second_moment, steps = state
    first_moment.lerp_(gradients, 1 - momentum)
    second_moment.lerp_(gradients.square(), 1 - _SECOND_MOMENTUM)
    spread = (second_moment / (1 - _SECOND_MOMENTUM**steps)).sqrt_().add_(_EPSILON)
    values.addcdiv_(first_moment * (lr / (1 - momentum**steps)), spread, value=-1)


def _fused_step(state: _State, lr: Any, momentum: float) -> None:
    """The same in one kernel, which is private to torch."""
    torch._fused_adam_(
        [state.values],
        [state.gradients],
        [state.first_moment],
        [state.second_moment],
        [],
        [state.steps],
        lr=lr,
        beta1=momentum,
        beta2=_SECOND_MOMENTUM,
        weight_decay=0.0,
        eps=_EPSILON,
        amsgrad=False,
        maximize=False,
    )
    # It does not say that it wrote, and autograd must refuse a backward pass that spans it.
    torch.autograd.graph.increment_version(state.values)


@cache
def fused_step_failure(device: torch.device) -> str | None:
    """What is wrong with torch's fused step on this device, if it does not do what the plain one does."""

    def outcome(descend: Any) -> Tensor:
        state = _State.at_rest(torch.zeros(40, device=device), torch.linspace(-1, 2, 40, device=device))
        for lr in 0.1, torch.tensor(0.2, device=device):
            state.steps.add_(1)
            descend(state, lr, 0.9)
            state.gradients.add_(1)
        return torch.cat([part.flatten() for part in state])

    expected = outcome(_plain_step)
    try:
        agrees = torch.allclose(outcome(_fused_step), expected, rtol=1e-3, atol=1e-4)
    except Exception as error:
        return first_line(error)
    return None if agrees else "its result is not Adam's"
