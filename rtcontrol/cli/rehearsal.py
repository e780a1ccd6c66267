"""A dry run of the robot file."""

import contextlib
import os

from rtcontrol.cli.printing import warn
from rtcontrol.config.description import Description
from rtcontrol.config.message_check import check_messages
from rtcontrol.config.schema import Robot
from rtcontrol.errors import RunError, UserError
from rtcontrol.launcher.confinement import refuse_unconfinable, visibility_warning
from rtcontrol.onnx_session import check_provider
from rtcontrol.sensing.readings import Readings
from rtcontrol.sensing.sight import Sight
from rtcontrol.simulation.simulated_robot import SimulatedRobot
from rtcontrol.simulation.viewer import require_display
from rtcontrol.tasks.built_in import load_task, rehearse_task


def rehearse(description: Description, simulated: bool, view: bool, over_ros: bool = False) -> None:
    """Meet the mistakes in a task or a scene now, before any process starts or any folder is made."""
    if simulated and over_ros:
        refuse_unconfinable(os.environ)
        if warning := visibility_warning(os.environ):
            warn(warning)
    if description.motion:
        description.motion.load()
    for arm in description.layout.arms.values():
        arm.load()
    if description.images:
        Sight(description.robot, description.images)
    if over_ros and not simulated:
        _refuse_the_scene(description.robot)
    rehearse_task(description)
    if over_ros:
        check_messages(description, own_simulator=simulated)
    check_provider(description.robot.realtime.provider)
    if simulated:
        with contextlib.closing(SimulatedRobot(description, 0)) as simulator:
            readings = Readings(description.robot, description.layout, description.images)
            for sensor, sensed in simulator.advance(0).items():
                readings.store_simulated(sensor, sensed, 0.0)
            if description.robot.sim.scene:
                _rehearse_levels(description, simulator)
    if view:
        require_display()


def _refuse_the_scene(robot: Robot) -> None:
    for name in robot.sensors_of_type("Scene"):
        raise UserError(
            f"sensors.{name} reads the simulator's scene, which a real robot does not have. Leave it out with "
            f"--set sensors.{name}=null, and give a task that does not read it, or none with --set task=null"
        )


def _rehearse_levels(description: Description, simulator: SimulatedRobot) -> None:
    """Training may take an hour to reach the level whose scenery is wrong."""
    for level, name in enumerate(load_task(description.robot).levels):
        try:
            if description.robot.curriculum.level in (None, name):
                simulator.reset(level)
        except RunError as error:
            raise UserError(f"at the level '{name}': {error}") from None
