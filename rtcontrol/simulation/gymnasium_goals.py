"""The goal of a Gymnasium goal environment, as it stands in x."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from rtcontrol.config.description import Description
from rtcontrol.config.values import Indices, Vector
from rtcontrol.errors import UserError
from rtcontrol.simulation.gymnasium_making import explain, inspected
from rtcontrol.simulation.gymnasium_observations import FlatObservations
from rtcontrol.tasks.user_code import FAILURES

_ACHIEVED = "achieved_goal"
_DESIRED = "desired_goal"

Judge = Callable[[Any, Any, dict[str, Any]], Any]


class _Places(NamedTuple):
    """x[in_x] = scale · (goal[in_goal] − offset)"""

    in_x: Indices
    in_goal: Indices
    scale: Vector
    offset: Vector


class GymnasiumGoalView:
    def __init__(
        self, achieved: _Places, desired: _Places, space: spaces.Box, reward: Judge, terminated: Judge | None
    ) -> None:
        self._achieved = achieved
        self._desired = desired
        self._space = space
        self._reward = reward
        self._terminated = terminated

    def achieved(self, x: np.ndarray) -> np.ndarray:
        places = self._achieved
        goals = np.empty((len(x), spaces.flatdim(self._space)))
        goals[:, places.in_goal] = x[:, places.in_x] / places.scale + places.offset
        return goals

    def with_goal(self, x: np.ndarray, goal: np.ndarray) -> np.ndarray:
        places = self._desired
        changed = x.copy()
        changed[:, places.in_x] = places.scale * (goal[places.in_goal] - places.offset)
        return changed

    def judge(self, achieved: np.ndarray, goal: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """One step a call, since not every environment takes a batch."""
        wanted = self._as_the_environments(goal)
        rewards = np.zeros(len(achieved), np.float32)
        terminated = np.zeros(len(achieved), bool)
        try:
            for row, reached in enumerate(map(self._as_the_environments, achieved)):
                rewards[row] = np.asarray(self._reward(reached, wanted, {})).item()
                if self._terminated:
                    terminated[row] = np.asarray(self._terminated(reached, wanted, {})).item()
        except FAILURES as error:
            raise UserError(
                "the environment's compute_reward and compute_terminated must each give one value from two "
                f"goals and an empty info: {explain(error)}"
            ) from None
        return rewards, terminated

    def _as_the_environments(self, goal: np.ndarray) -> np.ndarray:
        is_whole = np.issubdtype(self._space.dtype, np.integer)
        return (goal.round() if is_whole else goal).astype(self._space.dtype).reshape(self._space.shape)


def gymnasium_goal_view(description: Description) -> GymnasiumGoalView | None:
    """None unless it is a goal environment. UserError where it is one whose steps cannot be retold."""
    sim = description.robot.sim
    with inspected(sim.gymnasium or "", sim.gymnasium_options) as env:
        space = env.observation_space
        if not isinstance(space, spaces.Dict) or not {_ACHIEVED, _DESIRED} <= set(space.keys()):
            return None
        reward = _method(env, "compute_reward")
        terminated = _method(env, "compute_terminated")
    goal_space = space[_DESIRED]
    if reward is None:
        raise UserError("the environment has a desired_goal, but no compute_reward")
    if not isinstance(goal_space, spaces.Box) or space[_ACHIEVED].shape != goal_space.shape:
        raise UserError("the environment's achieved_goal and desired_goal are not Boxes of one shape")
    flat = FlatObservations(space)
    achieved = _places(description, flat.places(_ACHIEVED), _ACHIEVED, newest_only=True)
    desired = _places(description, flat.places(_DESIRED), _DESIRED, newest_only=False)
    view = GymnasiumGoalView(achieved, desired, goal_space, reward, terminated)
    somewhere = np.clip(0.0, goal_space.low, goal_space.high).ravel()
    view.judge(somewhere[None], somewhere)
    return view


def _method(env: Any, name: str) -> Judge | None:
    try:
        return env.get_wrapper_attr(name)
    except AttributeError:
        return None


def _places(description: Description, values: range, name: str, newest_only: bool) -> _Places:
    """Where x holds these values of the environment's flat observation."""
    layout = description.observation
    source = f"{description.gymnasium_sensor}.observation"
    found = []
    for number, term in enumerate(layout.terms):
        if term.name != source:
            continue
        selected = term.contract.get("select") or range(len(term.scale))
        own = [(column, value) for column, value in enumerate(selected) if value in values]
        is_plain = set(term.contract) <= {"from", "select", "offset", "scale", "history"} and term.scale.all()
        has_blank_past = not term.ticks.repeats and max(term.ticks.ages) > 0
        if own and (not is_plain or has_blank_past):
            raise UserError(f"observation.{number} does more to the {name} than select, shift and scale it")
        for age in {0} & set(term.ticks.ages) if newest_only else term.ticks.ages:
            in_x = layout.find(number, age)
            for column, value in own:
                found.append((in_x[column], value - values.start, term.scale[column], term.offset[column]))
    if not values or len({in_goal for _, in_goal, _, _ in found}) < len(values):
        raise UserError(f"the observation does not hold the whole {name} as numbers")
    return _Places(*map(np.array, zip(*found, strict=True)))
