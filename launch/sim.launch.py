"""The simulator alone, on the robot's own topics.

`ros2 launch rtcontrol sim.launch.py --show-args` lists the arguments.
"""

from launch import LaunchDescription

from rtcontrol.ros.launching import describe


def generate_launch_description() -> LaunchDescription:
    return describe("sim")
