"""The states of the state machine, and the four modes under which users see them."""

from enum import Enum, auto


class Mode(Enum):
    """As the services, the diagnostics and the summary name it."""

    DISARMED = "disarmed"
    BLENDING = "blending"
    RUNNING = "running"
    STOPPED = "stopped"


class State(Enum):
    DISARMED = auto()
    PAUSED = auto()
    ARMING = auto()
    """Disarmed, but it arms by itself once nothing stands in the way."""

    IDLE = auto()
    """Armed, with no episode and no reset begun."""
    HOMING = auto()
    HOLDING = auto()
    """The stop is still being repeated, and would fight a reset service that moved the robot."""
    SERVICE = auto()
    PROMPT = auto()
    STILLNESS = auto()
    STARTING = auto()
    BLENDING = auto()
    RUNNING = auto()

    STOPPED = auto()
    RECOVERING = auto()
    """Stopped, but the robot is the run's own simulator, so it is cleared after a period."""


# Tuples, because `in` finds an enum there by identity, and a set would call Python code to hash it.
IN_EPISODE = (State.RUNNING, State.BLENDING)
DRIVING = (*IN_EPISODE, State.HOMING)
"""The only states in which a command other than a stop is sent."""
ARMED = (*DRIVING, State.IDLE, State.HOLDING, State.SERVICE, State.PROMPT, State.STILLNESS, State.STARTING)
LATCHED = (State.STOPPED, State.RECOVERING)
