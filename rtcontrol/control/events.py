"""All that can happen to the state machine. An event that means nothing in the present state is ignored."""

from dataclasses import dataclass

from rtcontrol.config.values import Vector
from rtcontrol.control.states import State


class Event:
    __slots__ = ()


class Time(Event):
    """Nothing has happened, but it is later."""


@dataclass(slots=True)
class Measured(Event):
    """Readings that passed every check. Only these move the pose that `hold` keeps."""

    readings: Vector


@dataclass(slots=True)
class Drive(Event):
    """Asks for the command that aims at this absolute target."""

    target: Vector
    readings: Vector
    gains: Vector | None = None
    """Every kp and then every kd, in place of the robot file's."""


@dataclass(slots=True)
class BetweenTicks(Event):
    """Asks for the stream's next point, and for efforts from the joints' newest readings."""

    readings: Vector
    read_at: float
    """When the joints were last read and believed."""


@dataclass
class Arm(Event):
    not_ready: str | None
    """Why the robot, the policy or their surroundings forbid it, if they do."""


@dataclass
class Disarm(Event):
    reason: str


@dataclass
class Switch(Event):
    """Asks for another of the robot file's modes."""

    name: str
    not_ready: str | None = None
    """Why the robot's state forbids every mode but damping, if it does."""


class ModeEnded(Event):
    """The mode's pose is reached, or its motion is over."""


class Pause(Event):
    pass


@dataclass
class Suspend(Event):
    """Disarm until the reason has gone."""

    reason: str


@dataclass
class Latch(Event):
    """A fault."""

    reason: str
    by_operator: bool = False
    held_seconds: float = 0.0
    """For how long the watchdog has already been sending the stop."""


@dataclass
class Estop(Event):
    pressed: bool


class Clear(Event):
    pass


class ChangeOfHands(Event):
    """A person has taken over, or let go, before the blend was done."""


class Finish(Event):
    """The run ends."""


@dataclass
class EndEpisode(Event):
    reason: str


@dataclass
class Reset(Event):
    """Get ready for the next episode."""

    by_simulator: bool
    """Whether a simulator of ours would answer, so that no one need put the robot back."""


@dataclass
class Waiting(Event):
    """Why the present stage of a reset is not done."""

    reason: str
    quiet_seconds: float = 0.0
    """It will not be done for this long yet, even if the reason goes at once."""
    for_a_person: bool = False
    """A person may take their time, so the stage's time limit starts anew."""


@dataclass
class Done(Event):
    """Nothing more stands in the way of this stage of a reset."""

    stage: State
