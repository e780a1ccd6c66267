"""The functions of the public Python API. docs/python.md describes them."""

import json
import os
import subprocess
import sys
import warnings
from collections import deque
from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from rtcontrol import evaluation
from rtcontrol.actions.given_actions import in_parts
from rtcontrol.catalog import find_policy, find_policy_or_server, find_robot
from rtcontrol.config.description import Description
from rtcontrol.config.loading import TEXT_KEYS
from rtcontrol.errors import RunError, UserError
from rtcontrol.extras import require
from rtcontrol.faults import Fault
from rtcontrol.policies import policy_file
from rtcontrol.policies.corrected import CorrectedPolicy
from rtcontrol.policies.opening import find_base, open_policy
from rtcontrol.process import PARENT_VARIABLE
from rtcontrol.runs.folder import RunFolder

if TYPE_CHECKING:
    import gymnasium

Name = str | PathLike[str]
Changes = Mapping[str, Any] | None


class Policy:
    """A trained policy, as `load_policy` gives it. It acts without noise."""

    def __init__(self, path: Path, description: Description) -> None:
        self._policy = policy_file.load_policy(path, description)
        self._spaces = description.without_base().spaces
        if description.has_base and description.base:
            base = find_base(description)
            if not isinstance(base, Path):
                raise UserError(
                    f"{path} corrects a policy on a server: score it with `evaluate`, or deploy it"
                )
            self._policy = CorrectedPolicy(
                policy_file.load_policy(base, description.base), self._policy, description
            )
            if (seen := description.base.spaces).frame:
                self._spaces = replace(self._spaces, frame=seen.frame, frames=seen.frames)

    def reset(self) -> None:
        """Forget the last episode. Only a policy with memory needs it."""
        self._policy.reset()

    def __call__(self, observation: ArrayLike | Mapping[str, ArrayLike]) -> Any:
        """The action for one observation, both as `make_env` has them. Of a chunk, it is the first."""
        spaces = self._spaces
        parts = observation if isinstance(observation, Mapping) else {"observation": observation}
        wanted = {"observation": (spaces.observation_size,)} | (
            {"image": spaces.image_shape} if spaces.image_shape else {}
        )
        if (found := {name: np.shape(part) for name, part in parts.items()}) != wanted:
            raise UserError(f"the policy needs the shapes {wanted}, and was given {found}")
        image = np.asarray(parts["image"], np.uint8) if spaces.image_shape else None
        try:
            action = self._policy.act(np.asarray(parts["observation"], np.float32), image)
        except Fault as fault:
            raise RunError(str(fault)) from None
        return in_parts(spaces, action)


def train(
    robot: Name = "pendulum",
    *,
    algo: str | None = None,
    steps: int | None = None,
    seed: int | None = None,
    out: Name | None = None,
    lockstep: bool = False,
    settings: Changes = None,
    base: Name | None = None,
) -> Path:
    """Train in simulation, as `rtcontrol train` does, and return the run folder."""
    folder = RunFolder.fresh(None if out is None else Path(out), Path(robot).stem).path
    flags = {"algo": algo, "steps": steps, "seed": seed, "out": folder, "base": base}
    words = [f"--{name}={value}" for name, value in flags.items() if value is not None]
    if lockstep:
        words.append("--lockstep")
    for key, value in _plain(settings).items():
        words.append(f"--set={key}={value if key in TEXT_KEYS and value else json.dumps(value)}")
    # In a process of its own, because a run takes over signals, threads and the allocator.
    command = [sys.executable, "-m", "rtcontrol", "train", *words, "--", str(robot)]
    environment = os.environ | {PARENT_VARIABLE: str(os.getpid())}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as process:
        assert process.stderr
        said: deque[str] = deque(maxlen=200)
        try:
            for line in process.stderr:
                said.append(line)
                print(line, end="", file=sys.stderr)
        except BaseException:
            process.terminate()  # it stops its robot, and keeps its steps
            process.communicate()
            raise
    if process.returncode:
        cause = "".join(said).rpartition("rtcontrol train: ")[2].strip()
        raise (UserError if process.returncode == 2 else RunError)(cause)
    return folder


def load_policy(policy: Name, *, robot: Name | None = None, settings: Changes = None) -> Policy:
    """From a file, a run folder or a built-in's name."""
    return Policy(*find_policy(str(policy), _text(robot), _for_the_robot(settings), _warn))


def evaluate(
    policy: Name, *, robot: Name | None = None, episodes: int = 10, seed: int = 0, settings: Changes = None
) -> list[float]:
    """Each episode's return, as `rtcontrol eval` scores it."""
    for name, value, least in ("episodes", episodes, 1), ("seed", seed, 0):
        if not isinstance(value, Integral) or value < least:
            raise UserError(f"{name}: expected a whole number of {least} or more, not {value!r}")
    source, description = find_policy_or_server(str(policy), _text(robot), _for_the_robot(settings), _warn)
    with open_policy(source, description) as runtime:
        scores = evaluation.evaluate(description, runtime, int(episodes), int(seed), _warn)
    return [score.total for score in scores]


def make_env(
    robot: Name = "pendulum", *, settings: Changes = None, render_mode: str | None = None
) -> "gymnasium.Env[Any, Any]":
    """The simulated robot in lockstep, with its delay, limits and task."""
    require("sim", "make_env", only="gymnasium")
    from rtcontrol.environment import RobotEnv

    return RobotEnv(find_robot(str(robot), _for_the_robot(settings)), render_mode)


def _text(name: Name | None) -> str | None:
    return None if name is None else str(name)


def _for_the_robot(settings: Changes) -> dict[str, Any]:
    if keys := [key for key in settings or {} if key.startswith("algo.")]:
        raise UserError(f"{keys[0]}: no learner runs here. Give it to `train`")
    return _plain(settings)


def _plain(settings: Changes) -> dict[str, Any]:
    """As a robot file would hold them: tuples and arrays as lists, and paths as text."""
    return json.loads(
        json.dumps(
            dict(settings or {}),
            default=lambda value: value.tolist() if hasattr(value, "tolist") else str(value),
        )
    )


def _warn(text: str) -> None:
    warnings.warn(text, stacklevel=2)
