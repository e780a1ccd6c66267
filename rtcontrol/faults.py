"""Exceptions that stop the robot. The control loop turns each into a latch of its state machine."""


class Fault(Exception):
    """The robot must stop and stay stopped. The message is the reason."""


class CodeFault(Fault):
    """The task or the policy failed, and not the robot."""
