"""A learner that runs apart: its address, the keys, and whether it would take this robot."""

import time
from collections.abc import Iterator
from pathlib import Path

from rtcontrol.config.contract import contract_of
from rtcontrol.config.description import Description
from rtcontrol.control.step import Session
from rtcontrol.doctor.finding import Finding, error, ok, warning
from rtcontrol.errors import UserError
from rtcontrol.link.address import endpoint
from rtcontrol.link.keys import robot_keys
from rtcontrol.link.robot_end import RobotEnd
from rtcontrol.link.robot_link import NoSteps
from rtcontrol.runs.step_log import new_session_id

_PATIENCE_SECONDS = 4.0


def check_learner(
    description: Description, address: str, keys: Path | None, insecure: bool
) -> Iterator[Finding]:
    said: list[str] = []
    session = Session.begin(description, new_session_id(), description.robot.name)
    try:
        address = endpoint(address, bool(keys or insecure))
        link = RobotEnd(
            address,
            robot_keys(keys) if keys else None,
            session,
            contract_of(description),
            NoSteps(),
            said.append,
            steps_only=True,
        )
        try:
            give_up_at = time.monotonic() + _PATIENCE_SECONDS
            while not link.connected and time.monotonic() < give_up_at:
                link.socket.poll(20)
                link.pump(time.monotonic())
        finally:
            link.close()
    except UserError as refusal:
        yield error("learner", str(refusal), "mend that, on the robot or on the learner")
        return
    if not link.connected:
        fix = "start `rtcontrol learn` with this port in --bind, and open that in the firewall"
        yield error("learner", said[-1] if said else f"no learner answers at {address}", fix)
    elif link.learner_trouble:
        yield warning("learner", link.learner_trouble, "resume the learner")
    else:
        yield ok(
            "learner", f"the learner at {address} takes this robot, {'with' if keys else 'without'} keys"
        )
