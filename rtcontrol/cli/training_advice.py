"""What would waste a run, or surprise whoever stands beside the robot."""

from collections.abc import Iterator

from rtcontrol.config.description import Description
from rtcontrol.runs.folder import RunSettings


def reward_warnings(description: Description) -> Iterator[str]:
    robot = description.robot
    if robot.task is None and robot.detector is None and not description.gymnasium_sensor:
        yield "the robot file has no `task`, so the only reward is for an episode that a person marks as a success"


def training_warnings(description: Description, settings: RunSettings) -> Iterator[str]:
    robot = description.robot
    yield from reward_warnings(description)

    frozen_steps = settings.algo.get("critic_first_steps", 0)
    if settings.steps and settings.steps <= frozen_steps:
        yield (
            f"only the critics learn in the first {frozen_steps:,} steps, so {settings.steps:,} steps leave the "
            "policy as it is. Raise --steps"
        )

    read = {term.source.partition(".")[0] for term in robot.observation}
    wishes = [name for name in robot.twist_sensors if name in read]
    if wishes and settings.lockstep:
        yield (
            f"lockstep has no topics, so the wish on '{wishes[0]}' is always zero. To practise other wishes, "
            "train in real time and publish them"
        )

    is_put_back = robot.reset.prompt or robot.reset.service
    if description.command_limits.damps and not settings.simulated and not is_put_back:
        yield (
            "each episode ends with the stop, which is `damp`: the robot goes limp, and starts again from where "
            "it fell. Support it, and add `reset.prompt` or `reset.service`"
        )
