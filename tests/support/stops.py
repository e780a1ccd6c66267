"""Every way in which a deployment must come to a stop. Each takes the command and the stand-in robot."""

import math
import signal


def _signal_child(role, number):
    def prepare(command, robot):
        child = command.child(role)
        return lambda: child.send_signal(number)

    return prepare


def _signal_command(number):
    def prepare(command, robot):
        command.children()
        return lambda: command.process.send_signal(number)

    return prepare


# Each returns the act itself, so that a benchmark can time from just before it.
CAUSES = {
    "kill -9 of the policy node": _signal_child("policy", signal.SIGKILL),
    "SIGSTOP of the policy node": _signal_child("policy", signal.SIGSTOP),
    "kill -9 of the watchdog": _signal_child("watchdog", signal.SIGKILL),
    "kill -9 of rtcontrol deploy": _signal_command(signal.SIGKILL),
    "Ctrl-C": _signal_command(signal.SIGINT),
    "SIGTERM": _signal_command(signal.SIGTERM),
    "a silent sensor": lambda command, robot: lambda: setattr(robot, "silent", True),
    "a NaN from a sensor": lambda command, robot: lambda: robot.velocity.update(left=math.nan),
    "a NaN from the policy": lambda command, robot: lambda: robot.position.update(left=-3.0),
    "an e-stop": lambda command, robot: lambda: robot.estop(True),
}
