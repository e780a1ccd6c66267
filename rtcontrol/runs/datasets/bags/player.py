"""A bag's messages, given to the control loop as the policy node and the camera node would give them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from rtcontrol.actions.command_types import AsJointState, AsTrajectory, Channel
from rtcontrol.config.description import Description
from rtcontrol.config.schema import Robot
from rtcontrol.config.schema.dataset import Dataset
from rtcontrol.control.ticks import ticks_for
from rtcontrol.errors import UserError
from rtcontrol.runs.datasets.playback import Playback
from rtcontrol.sensing.image_messages import read_compressed, read_image

_COMMAND_GAP_SECONDS = 0.5


def command_gap(robot: Robot) -> float:
    """After so many seconds without a command, nobody is driving."""
    return (robot.dataset or Dataset()).command_gap_seconds or max(_COMMAND_GAP_SECONDS, 3 * robot.period)


@dataclass(slots=True)
class Message:
    """It is decoded only if it is used, which most images are not."""

    path: Path
    topic: str
    number: int
    """On its topic, from 0."""
    now: float
    """In seconds since the recording began."""
    data: bytes
    decode: Callable[[bytes], Any]

    def decoded(self) -> Any:
        try:
            return self.decode(self.data)
        except Exception as error:  # the library raises whatever the bytes lead it to
            raise self.refusal(
                f"it cannot be decoded ({error!s:.200}). If each message is compressed, name the bag's folder, "
                "with its metadata.yaml"
            ) from None

    def place(self) -> str:
        return f"{self.path}, message {self.number} of {self.topic} (at {self.now:.3f} s)"

    def refusal(self, problem: str) -> UserError:
        return UserError(f"{self.place()}: {problem}")


class Player:
    def __init__(self, description: Description, playback: Playback) -> None:
        self._description = description
        self._robot = robot = description.robot
        self._playback = playback
        self._loop = playback.loop
        self._readings = playback.loop.readings
        self._ticks = ticks_for(description, self._readings)
        self._used = np.array(sorted(description.layout.used), np.intp)
        self._ticking_sensor = robot.ticking_sensor
        self._longest_silence = {
            name: math.inf if sensor.kind.optional else robot.stale_after(name)
            for name, sensor in robot.sensors.items()
        }
        self._command_gap = command_gap(robot)
        self._commanded_at = -math.inf
        self._newest: dict[str, Message] = {}
        self._unseen_images: dict[str, Message] = {}
        self._is_fresh = False
        self.is_paused = False
        """While it is, messages are heard and no step is made."""

    def before(self, message: Message) -> None:
        """Make the ticks of a timer that are due before this message."""
        while self._loop.in_episode and self._ticks.deadline() < message.now:
            self._poll(self._ticks.deadline(), message)

    def after(self, message: Message) -> None:
        self._poll(message.now, message)

    def hear_sensor(self, name: str, message: Message) -> None:
        if self._description.images and name in self._description.images.channels:
            self._unseen_images[name] = message
        elif not self._receive(name, message):
            return
        silence = message.now - self._newest.get(name, message).now
        if silence > self._longest_silence[name]:
            self._cut(message.now, message, f"sensor '{name}' was silent for {silence:.3g} s")
        self._newest[name] = message
        self._is_fresh |= name == self._ticking_sensor

    def hear_command(self, channel: Channel, message: Message) -> None:
        try:
            values = self._playback.listener.hear_message(channel, message.decoded(), message.now)
        except (AttributeError, TypeError) as error:
            raise message.refusal(f"the action's `fields` do not fit it ({error})") from None
        if len(values) != len(channel.joints):
            raise message.refusal(
                f"'data' has {len(values)} values, but the robot commands {len(channel.joints)} joints"
            )
        lacked = [
            joint for joint, value in zip(channel.joints, values, strict=True) if not math.isfinite(value)
        ]
        # A message that names none of the joints is a stop, as an empty trajectory is.
        if isinstance(channel, AsJointState | AsTrajectory) and lacked == channel.joints:
            self._playback.cut(message.now)
        elif lacked:
            raise message.refusal(f"the command for '{lacked[0]}' is NaN, infinite or absent")
        self._commanded_at = message.now

    def _receive(self, name: str, message: Message) -> bool:
        try:
            return self._readings.receive(name, message.decoded(), message.now)
        except (AttributeError, TypeError, ValueError) as error:
            raise message.refusal(f"sensors.{name}.fields do not fit it ({error})") from None

    def _poll(self, now: float, message: Message) -> None:
        if not self._loop.in_episode:
            self._ticks.restart()
        is_due = self._ticks.poll(now, self._is_fresh)
        self._is_fresh = False
        if not is_due or self.is_paused:
            return
        if self._robot.goal_sensor not in (None, *self._newest):
            return  # the goal is not known yet
        if now - self._commanded_at > self._command_gap:
            self._cut(now, message, f"no command came for {self._command_gap:g} s")
            return
        while self._unseen_images:
            self._see(*self._unseen_images.popitem())
        if self._loop.in_episode:  # a driver may well start with NaN
            self._refuse_bad_readings(message)
        self._playback.tick(now, self._ticks.take_missed(), message.place)

    def _see(self, camera: str, message: Message) -> None:
        assert self._description.images
        image = message.decoded()
        try:
            picture = read_image(image) if hasattr(image, "encoding") else read_compressed(image)
            pixels = self._description.images.process(camera, picture)
        except ValueError as error:
            raise message.refusal(f"cannot use the image of '{camera}': {error}") from None
        self._readings.store_frame(camera, pixels.ravel(), message.now)

    def _refuse_bad_readings(self, latest: Message) -> None:
        is_finite = np.isfinite(self._readings.values[self._used])
        if not is_finite.all():
            label = self._description.layout.labels[self._used[is_finite.argmin()]]
            message = self._newest.get(label.partition(".")[0], latest)
            raise message.refusal(f"{label} is NaN, infinite or absent")

    def _cut(self, now: float, message: Message, reason: str) -> None:
        if self._loop.in_episode:
            self._playback.note_stop(f"{message.place()}: {reason}")
        self._playback.cut(now)
