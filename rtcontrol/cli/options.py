"""Arguments that several commands share."""

import contextlib
from argparse import Namespace

from rtcontrol.control.onnx_session import check_provider
from rtcontrol.errors import UserError
from rtcontrol.robot.description import Description
from rtcontrol.robot.loading import Values, parse_assignments
from rtcontrol.robot.message_check import check_messages
from rtcontrol.robot.readings import Readings
from rtcontrol.robot.tasks import rehearse_task
from rtcontrol.simulation.simulated_robot import SimulatedRobot
from rtcontrol.simulation.viewer import require_display


def assignments(args: Namespace, learns: bool = False) -> tuple[Values, Values]:
    """`--set` and `--delay`, as changes to the robot and changes to the algorithm."""
    changes = parse_assignments(args.set) | ({} if args.delay is None else {"delay": args.delay})
    if rules := getattr(args, "remap", None):
        changes |= {f"remap.{old}": new for old, new in rules}
    algo = {key.removeprefix("algo."): changes.pop(key) for key in list(changes) if key.startswith("algo.")}
    if algo and not learns:
        raise UserError(
            f"--set algo.{next(iter(algo))}: no learner runs here. Give it to the command that learns"
        )
    return changes, algo


def refuse(args: Namespace, reason: str, *flags: str) -> None:
    """Refuse flags that would otherwise be ignored without a word."""
    for flag in flags:
        if getattr(args, flag.removeprefix("--").replace("-", "_")):
            raise UserError(f"{flag} has no meaning {reason}: leave one of them out")


def rehearse(description: Description, simulated: bool, view: bool, over_ros: bool = False) -> None:
    """Meet the mistakes in a task or a scene now, before any process starts or any folder is made."""
    rehearse_task(description)
    if over_ros:
        check_messages(description)
    check_provider(description.robot.realtime.provider)
    if simulated:
        with contextlib.closing(SimulatedRobot(description, 0)) as simulator:
            readings = Readings(description.robot, description.layout, description.images)
            for sensor, sensed in simulator.advance(0).items():
                readings.store_simulated(sensor, sensed, 0.0)
    if view:
        require_display()
