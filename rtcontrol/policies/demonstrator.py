"""A user's Python function as the source of actions, for `record`."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from rtcontrol.actions.given_actions import as_vector
from rtcontrol.config.description import Description
from rtcontrol.config.values import Vector
from rtcontrol.errors import UserError
from rtcontrol.faults import CodeFault
from rtcontrol.policies.action_source import ActionSource, Proposal, Situation
from rtcontrol.tasks.guard import guarded
from rtcontrol.tasks.user_code import load_function

_WHO = "the demonstrator"


def names_a_demonstrator(policy: str) -> bool:
    return ".py:" in policy or policy.endswith(".py")


def load_demonstrator(name: str) -> Callable[..., Any]:
    """From `FILE.py:NAME`."""
    file, colon, function = name.rpartition(".py:")
    if not colon:
        raise UserError(f"--policy: name a function in that file, as in {name}:demonstrate")
    return load_function(f"{file}.py", function, "--policy")


class Demonstrator(ActionSource):
    """`function(state, rng)` gives the action. A class is made anew for each episode, and its instance is called."""

    def __init__(self, name: str, description: Description, seed: int) -> None:
        self._named = load_demonstrator(name)
        self._function: Any = self._named
        self._description = description
        self._spaces = description.spaces
        self._choices = [list(part.choices) for part in description.actions.parts if part.choices]
        self._random = np.random.default_rng([seed, 5])

    def reset(self, standing_still: Vector) -> None:
        if inspect.isclass(self._named):
            self._function = guarded(_WHO, self._named)

    def propose(self, situation: Situation) -> Proposal:
        answer = guarded(_WHO, self._function, situation.sensors, self._random)
        action = as_vector(self._spaces, self._with_numbered_choices(answer))
        if action is None:
            raise CodeFault(f"{_WHO} should return {self._expected()}, not {answer!r:.80}")
        return Proposal(action)

    def _with_numbered_choices(self, answer: Any) -> Any:
        if isinstance(answer, dict) and "choices" in answer:
            return answer | {"choices": self._with_numbered_choices(answer["choices"])}
        picks = [answer] if isinstance(answer, str) else answer
        if not isinstance(picks, list | tuple) or len(picks) != len(self._choices):
            return answer
        return [
            names.index(pick) if isinstance(pick, str) and pick in names else pick
            for pick, names in zip(picks, self._choices, strict=True)
        ]

    def _expected(self) -> str:
        values = f"[{', '.join(self._description.actions.continuous_names)}]"
        picks = ", ".join(" or ".join(map(repr, names)) for names in self._choices)
        picks = f"[{picks}]" if len(self._choices) > 1 else picks
        if not self._choices:
            return f"the numbers {values}"
        return f"{{'continuous': {values}, 'choices': {picks}}}" if self._spaces.continuous_size else picks
