"""Several processes that make each update together. Rank 0 owns the memory, and tells the others what to do."""

import contextlib
import dataclasses
from collections.abc import Iterator, Mapping
from enum import IntEnum
from typing import Any

import numpy as np
import torch
from pydantic import TypeAdapter
from torch import Tensor

from rtcontrol.config.spaces import Spaces
from rtcontrol.errors import UserError
from rtcontrol.learn import algorithms
from rtcontrol.learn.distributed import ranks
from rtcontrol.learn.hyperparameters import AlgorithmSettings
from rtcontrol.learn.replay.memory import Transitions
from rtcontrol.learn.trainer import Trainer


class _Order(IntEnum):
    END, BUILD, COPY_STATE, UPDATE, METRICS = range(5)


def _order(device: torch.device, order: int = 0, *numbers: int) -> list[int]:
    """Rank 0 gives it, and the others wait for it."""
    words = [int(order), *numbers, *[0] * (4 - len(numbers))]
    return ranks.broadcast(torch.tensor(words, device=device)).tolist()


class _Member(Trainer):
    """Its updates run eagerly: a recording cannot hold a collective."""

    def __init__(
        self, name: str, settings: AlgorithmSettings, spaces: Spaces, seed: int, device: str
    ) -> None:
        super().__init__(name, settings, spaces, seed, device)
        self._records = False

    def copy_state(self) -> None:
        for tensor in (self._networks | self._optimizers).values():
            tensor.copy_(ranks.broadcast(tensor.clone(memory_format=torch.contiguous_format)))

    def _batch(self) -> Any:
        whole = self._whole_batch()
        # Rank 0's draws have chosen the batch. From here each rank needs noise of its own.
        self.algorithm.generator.manual_seed((self._seed + self.updates) * 1024 + 1 + ranks.own())
        return ranks.share_out(whole)

    def _whole_batch(self) -> Any:
        return self.algorithm.sample()

    def _summary(self) -> dict[str, float]:
        own = super()._summary()
        means = torch.tensor(
            [own[name] for name in sorted(own)] + [0.0], dtype=torch.float64, device=self.device
        )
        ranks.average(means)
        return dict(zip(sorted(own), means.tolist(), strict=False))


class Leader(_Member):
    def __init__(
        self, name: str, settings: AlgorithmSettings, spaces: Spaces, seed: int, device: str
    ) -> None:
        if settings.batch_size % ranks.count():
            raise UserError(
                f"algo.batch_size: {settings.batch_size} is shared out, so make it a multiple of {ranks.count()}"
            )
        if getattr(settings, "extra_loss", None):
            raise UserError(
                "algo.extra_loss does not work under torchrun: no rank loads code that another names"
            )
        super().__init__(name, settings, spaces, seed, device)
        self._lost: ranks.LostRankError | None = None
        with self._giving(_Order.BUILD):
            ranks.broadcast_json([name, settings.model_dump(), dataclasses.asdict(spaces)], self.device)
        self._pass_on_state()

    def update(self) -> None:
        with self._giving(_Order.UPDATE, self.updates, self._seed, self._robot_steps, self._top_level):
            super().update()

    def metrics(self) -> dict[str, float]:
        with self._giving(_Order.METRICS):
            return super().metrics()

    def _load(self, saved: Mapping[str, Tensor], live: Mapping[str, Tensor]) -> None:
        super()._load(saved, live)
        self._pass_on_state()

    def _pass_on_state(self) -> None:
        with self._giving(_Order.COPY_STATE):
            self.copy_state()

    @contextlib.contextmanager
    def _giving(self, order: _Order, *numbers: int) -> Iterator[None]:
        if self._lost:  # the survivors are in the middle of something else, and would never answer
            raise self._lost
        try:
            _order(self.device, order, *numbers)
            yield
        except ranks.LostRankError as error:
            self._lost = error
            raise


class Follower(_Member):
    def __init__(self, device: torch.device) -> None:
        name, values, described = ranks.broadcast_json(None, device)
        values.pop("extra_loss", None)
        spaces = TypeAdapter(Spaces).validate_python(described)
        super().__init__(
            name, algorithms.configure(name, values | {"replay_size": 1}, spaces), spaces, 0, str(device)
        )
        # Its memory serves only to learn a batch's shapes.
        self.add(0, _blank_step(spaces))
        if getattr(self.settings, "clone_updates", 0) or getattr(self.settings, "imitation_weight", 0):
            self.algorithm.make_room_for_examples(1)
            self.algorithm.imitate(0, _blank_step(spaces))
        self._shapes = self.algorithm.sample()

    def update_as_told(self, updates: int, seed: int, steps: int, level: int) -> None:
        self.updates = updates
        self._seed = seed
        self._top_level = level
        self.at_step(steps)
        self._begin_once()
        self.algorithm.at_update(updates)
        self._report |= self.eager_update(updates % self.algorithm.period)

    def _whole_batch(self) -> Any:
        return self._shapes


def _blank_step(spaces: Spaces) -> Transitions:
    x, action = (np.zeros((1, size), np.float32) for size in (spaces.observation_size, spaces.action_size))
    frame = np.zeros((1, np.prod(spaces.frame or 0)), np.uint8)
    step = Transitions.plain(x, action, x[:, 0], x, np.zeros(1, bool), np.zeros(1, bool))
    return step._replace(frame=frame, next_frame=frame)


def follow(device: torch.device) -> Follower | None:
    """Until rank 0 says that it is over."""
    follower = None
    while True:
        order, *numbers = _order(device)
        if order == _Order.BUILD:
            follower = Follower(device)
        elif order == _Order.END or follower is None:
            return follower
        elif order == _Order.COPY_STATE:
            follower.copy_state()
        elif order == _Order.UPDATE:
            follower.update_as_told(*numbers)
        else:
            follower.metrics()


def dismiss(device: torch.device) -> None:
    _order(device, _Order.END)
