"""A dry run of the robot file."""

import contextlib

from rtcontrol.config.description import Description
from rtcontrol.config.message_check import check_messages
from rtcontrol.policies.onnx_session import check_provider
from rtcontrol.sensing.readings import Readings
from rtcontrol.simulation.simulated_robot import SimulatedRobot
from rtcontrol.simulation.viewer import require_display
from rtcontrol.tasks.built_in import rehearse_task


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
