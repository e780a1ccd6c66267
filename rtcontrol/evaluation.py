"""Scoring a policy in lockstep."""

import time
from collections.abc import Callable
from typing import NamedTuple

from rtcontrol.config.description import Description
from rtcontrol.config.values import Pixels
from rtcontrol.control.options import LoopOptions
from rtcontrol.control.recorder import Recorder
from rtcontrol.control.step import Session
from rtcontrol.errors import UserError
from rtcontrol.lockstep import Lockstep, Notify
from rtcontrol.policies.runtime import PolicyRuntime

_LONGEST_UNLIMITED_EPISODE = 100_000


class Score(NamedTuple):
    """Of one episode."""

    total: float
    success: bool
    level: str | None
    is_judged: bool
    """Whether the simulator reported a success or its lack."""


def evaluate(
    description: Description,
    policy: PolicyRuntime,
    episodes: int,
    seed: int,
    notify: Notify,
    recorder: Recorder | None = None,
    view: bool = False,
    film: Callable[[Callable[[], Pixels]], None] | None = None,
) -> list[Score]:
    """Episode k starts from the reset with `seed` + k, and does not blend in.

    A `view` keeps to real time. `film` is called each period, with what takes a picture.
    """
    robot = description.robot
    if robot.episode_seconds is None and not description.gymnasium_sensor:
        raise UserError(f"the episodes of '{robot.name}' have no time limit: add --set episode_seconds=10")
    description = description.changed({"safety.blend_seconds": 0})
    recorder = recorder or Recorder(Session.begin(description, 0, robot.name), 0, None)
    options = LoopOptions(time_limit=True, arm=True, simulated=True, clear_faults=True)
    lockstep = Lockstep(description, policy, recorder, options, seed, notify, view, bool(film))
    due = time.monotonic()
    scores: list[Score] = []
    try:
        for episode in range(episodes):
            level = lockstep.levels[lockstep.loop.curriculum.level] if lockstep.levels else None
            give_up_at = recorder.steps + (robot.episode_steps or _LONGEST_UNLIMITED_EPISODE)
            while recorder.episodes == episode:
                if recorder.steps > give_up_at:
                    raise UserError(
                        f"an episode of '{robot.name}' does not end: add --set episode_seconds=10"
                    )
                lockstep.advance()
                if film:
                    film(lockstep.simulator.picture)
                if view:
                    due = max(due + robot.period, time.monotonic())
                    time.sleep(max(0.0, due - time.monotonic()))
            scores.append(
                Score(recorder.last_return, recorder.last_success, level, lockstep.simulator.reports_success)
            )
    finally:
        lockstep.simulator.close()
    return scores
