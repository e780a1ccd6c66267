"""Run a policy on a robot: policy node and watchdog.

`ros2 launch rtcontrol deploy.launch.py --show-args` lists the arguments.
"""

from launch import LaunchDescription

from rtcontrol.ros.launching import describe


def generate_launch_description() -> LaunchDescription:
    return describe("deploy")
