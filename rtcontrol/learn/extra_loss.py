"""A user's own term in the loss."""

from collections.abc import Callable
from typing import Any

from torch import Tensor

from rtcontrol.errors import RunError, UserError
from rtcontrol.tasks.user_code import FAILURES, describe_failure, load_function

_KEY = "algo.extra_loss"


class ExtraLoss:
    """`function(policy, batch)`, named as `my_loss.py:function` or `my.module:function`."""

    def __init__(self, name: str) -> None:
        where, colon, function = name.rpartition(":")
        if not colon:
            raise UserError(f"{_KEY}: name a function of yours, as in my_loss.py:smoothness, not '{name}'")
        self._function = load_function(where, function, _KEY)

    def __call__(self, policy: Callable[[Tensor], Tensor], batch: Any) -> Tensor:
        try:
            loss = self._function(policy, batch)
        except FAILURES as error:
            raise RunError(f"{_KEY} failed: {describe_failure(error)}") from None
        if not isinstance(loss, Tensor) or loss.numel() != 1:
            found = (
                f"one of shape {tuple(loss.shape)}"
                if isinstance(loss, Tensor)
                else f"a {type(loss).__name__}"
            )
            raise RunError(f"{_KEY} should return a tensor of one number, not {found}")
        return loss.reshape(())

    def rehearse(self, policy: Callable[[Tensor], Tensor], batch: Any) -> None:
        """Meet its mistakes before the robot moves."""
        try:
            self(policy, batch)
        except RunError as error:
            raise UserError(str(error)) from None
