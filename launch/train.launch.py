"""Train in real time: simulator, policy node, watchdog, logger and learner.

`ros2 launch rtcontrol train.launch.py --show-args` lists the arguments.
"""

from launch import LaunchDescription

from rtcontrol.ros.launching import describe


def generate_launch_description() -> LaunchDescription:
    return describe("train")
