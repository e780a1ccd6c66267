"""Any Gymnasium environment as a robot."""

import math
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np

from rtcontrol.config.description import Description
from rtcontrol.config.values import Pixels, Vector
from rtcontrol.errors import RunError, UserError
from rtcontrol.sensing.images import cameras
from rtcontrol.sensing.message_types import GYMNASIUM_OUTCOME
from rtcontrol.simulation.gymnasium_actions import FlatActions
from rtcontrol.simulation.gymnasium_making import WrongInterfaceError, close, explain, inspected, make
from rtcontrol.simulation.gymnasium_observations import FlatObservations
from rtcontrol.simulation.viewer import require_display
from rtcontrol.tasks.built_in import load_task
from rtcontrol.tasks.user_code import FAILURES

_DEFAULT_RATE_HZ = 50
_LARGEST_VALUE = float(np.finfo(np.float32).max)


def is_registered(name: str) -> bool:
    return name in gymnasium.registry


def describe(name: str, policy_inputs: int = 0, options: dict[str, Any] | None = None) -> dict[str, Any]:
    """The robot file that an environment's spaces imply. `policy_inputs` is the size of a trained policy's x."""
    with inspected(name, options or {}) as env:
        actions = FlatActions(env.action_space)
        dt = getattr(env.unwrapped, "dt", None)
        rate_hz = round(1 / float(dt), 9) if dt else _DEFAULT_RATE_HZ
        observations = FlatObservations(env.observation_space)
        if observations.size < observations.size_with_stacks <= policy_inputs:  # it took a stack as numbers
            observations = FlatObservations(env.observation_space, unstack=False)
    parts = actions.parts()
    sensors: dict[str, Any] = {"env": {"topic": "env_steps", "type": "Gymnasium", "size": observations.size}}
    sensors |= {camera: {"topic": camera, "type": "Image"} for camera in observations.cameras}
    return {
        "name": name,
        "rate_hz": rate_hz,
        "delay": 1,
        "tick_sensor": list(sensors)[
            -1
        ],  # an image has the longer way to go, so the rest is there when it comes
        "sensors": sensors,
        "observation": [{"from": "env.observation"}] * bool(observations.size) + observations.image_terms(),
        **({"actions": parts} if len(parts) > 1 else {"action": next(iter(parts.values()))}),
        "safety": {"stop": np.clip(0.0, actions.low, actions.high).tolist(), "blend_seconds": 0},
        "task": "gymnasium",
        "sim": {"gymnasium": name},
    }


class GymnasiumBackend:
    """Once an episode has ended it stands still, and reads as its last step until it is reset."""

    substeps = 1
    reports_success = False

    def __init__(self, description: Description, view: bool = False, films: bool = False) -> None:
        if view:
            require_display()
        if description.robot.sim.randomize.model_dump(exclude_none=True):
            raise UserError(
                "sim.randomize needs a MuJoCo scene: a Gymnasium environment does its own physics"
            )
        name = description.robot.sim.gymnasium or ""
        sensor = description.gymnasium_sensor
        self._env = make(
            name, description.robot.sim.gymnasium_options, "human" if view else "rgb_array" if films else None
        )
        self._actions = FlatActions(self._env.action_space)
        self._observations = FlatObservations(self._env.observation_space)
        if sensor and (description.robot.sensors[sensor].size or 0) > self._observations.size:
            # The robot file takes a stack of pictures as numbers.
            self._observations = FlatObservations(self._env.observation_space, unstack=False)
        self._pictures: dict[str, Pixels] = {}
        sizes = self._observations.size, len(self._actions.low)
        stop = description.command_limits.stop
        if (
            description.stance.holds
            or not sensor
            or set(cameras(description.robot)) - set(self._observations.cameras)
            or sizes != (description.robot.sensors[sensor].size, description.actions.command_size)
        ):
            raise UserError(
                f"the robot does not fit '{name}', which needs a Gymnasium sensor of size {sizes[0]}, "
                f"has the cameras {list(self._observations.cameras)}, "
                f"and takes an effort action of {sizes[1]} joints"
            )
        self._standing_still = self._command = stop
        self._reading = np.zeros(sizes[0] + len(GYMNASIUM_OUTCOME))
        first = description.layout.sensors[sensor].start
        self._observed = np.flatnonzero([first + at in description.layout.used for at in range(sizes[0])])
        self._steps = 0
        self._has_stepped = False
        self._ended = True
        self._levels = load_task(description.robot).levels

    def reset(self, seed: int, level: int) -> Vector:
        options = {"level": self._levels[level]} if self._levels else None
        self._command = self._standing_still
        self._steps = 0
        self._take(lambda: (self._env.reset(seed=seed, options=options)[0], 0.0, False, False, {}))
        return self._standing_still

    def command(self, values: Vector) -> None:
        self._command = values

    def step(self) -> None:
        if not self._ended:
            self._steps += 1
            self._take(lambda: self._env.step(self._actions.action(self._command)))
            self._has_stepped = True

    def read(self, sensor: str) -> Any:
        return self._pictures.get(sensor, self._reading)

    def base_state(self) -> None:
        return None

    def picture(self) -> Pixels:
        try:
            picture: Any = self._env.render()
        except FAILURES as error:
            raise UserError(f"the Gymnasium environment cannot draw itself: {explain(error)}") from None
        if np.shape(picture)[2:] != (3,):
            raise UserError(
                'the Gymnasium environment cannot draw itself: with render_mode="rgb_array", '
                "its render() should return an array of (height, width, 3) bytes"
            )
        return np.asarray(picture, np.uint8)

    def close(self) -> None:
        close(self._env)

    def _take(self, call: Callable[[], tuple[Any, ...]]) -> None:
        try:
            observation, reward, terminated, truncated, info = call()
            flat = self._observations.vector(observation)
            self._pictures = self._observations.pictures(observation)
            duration, success = info.get("duration", 1), info.get("is_success", info.get("success", False))
            self.reports_success |= "is_success" in info or "success" in info
            outcome = (reward, terminated, truncated, self._steps, duration, np.all(success))
            numbers = [np.asarray(value, float).item() for value in outcome]
            if not 0 < duration < math.inf:
                raise ValueError(f'info["duration"] is {duration}, and should be a number of periods above 0')
            self._reading = np.concatenate((flat, numbers), dtype=np.float64)
        except FAILURES as error:
            is_mistake = isinstance(error, WrongInterfaceError) and not self._has_stepped
            failure = UserError if is_mistake else RunError
            raise failure(f"the Gymnasium environment failed: {explain(error)}") from None
        self._check_stability()
        self._ended = bool(terminated or truncated)

    def _check_stability(self) -> None:
        """A reset would hide a blow-up, and the run would seem to have gone well."""
        is_finite = np.abs(self._reading[self._observed]) <= _LARGEST_VALUE
        if not is_finite.all():
            place = self._observed[is_finite.argmin()]
            raise RunError(
                f"the Gymnasium environment is unstable: value {place} of its observation is "
                f"{self._reading[place]:g} after {self._steps} steps of an episode. Mend it, or have it return "
                "a finite observation with terminated=True there"
            )
