"""What `record --excite` does that other recordings do not."""

import contextlib

import numpy as np

from rtcontrol.cli.printing import warn
from rtcontrol.config.description import Description
from rtcontrol.control.options import LoopOptions
from rtcontrol.control.recorder import Recorder
from rtcontrol.errors import UserError
from rtcontrol.lockstep import Lockstep
from rtcontrol.policies.runtime import NoPolicy
from rtcontrol.runs.datasets.logged_readings import readings_in

DEFAULT_SECONDS = 60


def default_steps(description: Description) -> int:
    return max(1, round(DEFAULT_SECONDS * description.robot.rate_hz))


def with_joints_observed(description: Description) -> Description:
    """A log holds only what the observation does, so this adds any of the joints' readings that it lacks."""
    robot = description.robot
    layout = description.layout
    for part in description.actions.parts:
        blind = [joint for joint in part.joints if layout.find_joint("position", joint) is None]
        if blind and part.spec.interface == "effort" and not part.spec.is_gripper:
            raise UserError(
                f"--excite: no sensor gives the position of '{blind[0]}', and efforts cannot be steered without it"
            )
    logged = readings_in(description, np.zeros((1, description.observation.size), np.float32))[0]
    # Some drivers report no speeds, and a term that reads them would then be a fault.
    speeds = [f"{name}.velocity" for name in layout.joints]
    speeds += [f"{tool}.{kind}_velocity" for tool in layout.arms for kind in ("linear", "angular")]
    reads_speeds = any(layout.labels[place].partition("[")[0] in speeds for place in layout.used)
    commanded = [joint for part in robot.parts.values() if not part.is_gripper for joint in part.joints]
    terms = []
    for sensor, joints in layout.joints.items():
        for field in ("position", "velocity") if reads_speeds else ("position",):
            source = f"{sensor}.{field}"
            wanted = [joint for joint in joints if joint in commanded] if source in layout.fields else []
            if lacked := [joint for joint in wanted if np.isnan(logged[layout.places[f"{source}[{joint}]"]])]:
                terms.append({"from": source, "joints": lacked})
    return description.changed({"observation": robot.to_values()["observation"] + terms})


def excite_in_lockstep(description: Description, steps: int, seed: int, recorder: Recorder) -> None:
    options = LoopOptions(
        max_steps=steps, records="excitation", arm=True, simulated=True, clear_faults=True, seed=seed
    )
    lockstep = Lockstep(description, NoPolicy(description.actions.size), recorder, options, seed, warn)
    with contextlib.closing(lockstep.simulator):
        while not lockstep.loop.finished and recorder.steps < steps:
            lockstep.advance()
