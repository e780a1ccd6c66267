"""Follows one sensor's joints from reading to reading: unwraps their angles, and holds back one that jumps."""

import math
from collections import deque
from dataclasses import dataclass
from operator import add, sub
from typing import NamedTuple

from rtcontrol.config.values import Vector
from rtcontrol.sensing.turn_count import LEAP, Recount

_USUAL_SPEED = math.tau
"""In radians a second. A joint may always move this fast, and faster where something explains it."""
_SMALLEST_JUMP = 0.1
"""In radians. Noise and a coarse encoder's counts stay below it."""
_MOST_VOUCHED = 0.5
"""In radians. A reading's own velocity explains no more, as a driver may have derived it from the jump."""
_LARGEST_WRAPPED_ANGLE = math.tau + _SMALLEST_JUMP
_MOST_GLITCHES = 3
_GLITCH_SECONDS = 2.0
_DISTRUST_SECONDS = 0.5
_READINGS_BEFORE_TRUST = 3


@dataclass(frozen=True)
class TrackedJoint:
    label: str
    is_checked: bool
    """False where neither its units nor its speed are known."""
    radian: float
    """About one radian, in its own units."""
    max_speed: float | None
    """As the robot file states it."""
    unwraps: bool
    """Whether its readings are made continuous. Otherwise a wrap is only excused."""
    position_command: int | None
    speed_command: int | None
    """Its place in a command, if it is commanded in this way."""


class _Move(NamedTuple):
    """From one reading to the next."""

    start: list[float]
    end: list[float]
    seconds: float
    ended_at: float


class JointTracker:
    def __init__(
        self, joints: list[TrackedJoint], period: float, stale_after: float, commands: deque[Vector]
    ) -> None:
        """`commands` are the latest that were sent. The caller keeps them current."""
        self._joints = joints
        self._period = period
        self._stale_after = stale_after
        self._commands = commands
        self._smallest_jump = min(_SMALLEST_JUMP * joint.radian for joint in joints)
        self._distrust_seconds = max(_DISTRUST_SECONDS, 3 * period)
        self.trusts_everything = False
        """For a robot that someone else commands, so that nothing tells how it should move."""
        self.commanded_until = -math.inf
        self.teleports_until = -math.inf
        """Until when a reset service may put the joints anywhere at once."""
        self.restart()

    def restart(self) -> None:
        """Forget where the joints were."""
        self._last: list[float] = []
        self._before_last: list[float] = []
        self._velocities: list[float] = []
        self._heard_at = self._heard_before = -math.inf
        self._last_trusted_move = self._last_move()
        self._turns = [0.0] * len(self._joints)
        """What unwrapping adds to each angle."""
        self._recounts: dict[int, Recount] = {}
        self._suspect: tuple[TrackedJoint, str] | None = None
        self._glitches: deque[float] = deque(maxlen=_MOST_GLITCHES)
        self._accepted = 0
        self._problem = ""
        self._problem_until = -math.inf

    def take(self, reported: list[float], velocities: list[float], now: float) -> list[float] | None:
        """The positions to act on, or None for a reading that is held back until the next shows what it was."""
        positions = list(map(add, reported, self._turns))
        if self._last and not max(map(abs, map(sub, positions, self._last))) <= self._smallest_jump:
            turns, jump = self._examine(reported, velocities, now)
            if jump and not self.trusts_everything:
                if self._suspect is None:
                    self._suspect = jump
                    return None
                self._suspect = None
                self._note_lasting_jump(*jump, now)
            if not self.trusts_everything:
                self._recount(reported, turns, jump is not None, now)
            self._turns = turns
            positions = list(map(add, reported, turns))
        if self._recounts:
            self._recounts = {
                index: recount
                for index, recount in self._recounts.items()
                if not recount.is_over(reported[index], now)
            }
        if self._suspect:
            self._note_glitch(self._suspect[1], now)
            self._suspect = None
        self._before_last = self._last or positions
        self._last = positions
        self._velocities = velocities
        self._heard_before = self._heard_at
        self._heard_at = now
        self._accepted += 1
        return positions

    def problem(self, now: float) -> str | None:
        if now <= self._problem_until:
            return self._problem
        return self._lost_count() if self._recounts else None

    def doubt(self, now: float) -> str | None:
        """Why the pose is not yet sure enough to start from. Of two publishers, either may have been heard first."""
        joint = next((joint for joint in self._joints if joint.position_command is not None), None)
        if joint is None or self.trusts_everything:
            return None
        has_glitched = bool(self._glitches) and now - self._glitches[-1] <= self._distrust_seconds
        if self._suspect or has_glitched or self._accepted < _READINGS_BEFORE_TRUST:
            return f"waiting for steady readings of {joint.label}"
        return None

    def reckon(self, now: float, unseen_for: float) -> dict[int, float]:
        """Where its last speed has taken each joint, by its place in a command, if it has been unseen for so long."""
        move = self._last_trusted_move if now <= self._problem_until else self._last_move()
        age = now - move.ended_at
        if age <= unseen_for:
            return {}
        return {
            joint.position_command: end + _or_zero((end - start) / move.seconds) * age
            for joint, start, end in zip(self._joints, move.start, move.end, strict=False)
            if joint.position_command is not None and math.isfinite(end)
        }

    def _last_move(self) -> _Move:
        seconds = max(self._period, self._heard_at - self._heard_before)
        return _Move(self._before_last, self._last, seconds, self._heard_at)

    def _examine(
        self, reported: list[float], velocities: list[float], now: float
    ) -> tuple[list[float], tuple[TrackedJoint, str] | None]:
        """The turns that make this reading continuous, and a joint that jumped all the same, if one did."""
        elapsed = now - self._heard_at
        turns = list(self._turns)
        jump = None
        for index, joint in enumerate(self._joints):
            last = self._last[index]
            position = reported[index] + turns[index]
            if not (joint.is_checked and _SMALLEST_JUMP * joint.radian < abs(position - last) < math.inf):
                continue
            low, high = self._expected(index, elapsed)
            reach = self._reach(index, _or_zero(velocities[index]), elapsed)
            miss = max(low - position, position - high)
            if miss > 0 and elapsed <= self._stale_after and self._are_wrapped_angles(index, reported[index]):
                wrap = math.tau * round((last - position) / math.tau)
                wrapped_miss = max(low - position - wrap, position + wrap - high)
                if wrapped_miss < miss and wrapped_miss <= min(reach, LEAP):
                    turns[index] += wrap * joint.unwraps
                    continue
            if joint.max_speed:  # nothing explains more than the robot file allows
                miss = abs(position - last)
            if miss > reach and (jump is None or joint.position_command is not None):
                jump = joint, f"{joint.label} jumped from {last:.3g} to {position:.3g}"
        return turns, jump

    def _recount(self, reported: list[float], turns: list[float], has_jumped: bool, now: float) -> None:
        """Correct the `turns` of the joints that have leapt, and that a command on the wrong turn would throw."""
        for index, joint in enumerate(self._joints):
            last = self._last[index]
            position = reported[index] + turns[index]
            if joint.position_command is None or not LEAP < abs(position - last) < math.inf:
                continue
            if index not in self._recounts:
                is_explained = not has_jumped and self._follows_commands(index, position, now)
                is_put_there = now <= self.teleports_until and not self._turns[index]
                if is_explained or is_put_there or not self._are_wrapped_angles(index, reported[index]):
                    continue
                speed = joint.max_speed or _USUAL_SPEED
                self._recounts[index] = Recount(last, self._turns[index], self._heard_at, speed)
            turns[index] = self._recounts[index].turns_after_leap(reported[index], now)

    def _follows_commands(self, index: int, position: float, now: float) -> bool:
        """Old commands explain no leap, and nor does a silence."""
        elapsed = now - self._heard_at
        if now > self.commanded_until or elapsed > self._stale_after:
            return False
        low, high = self._expected(index, elapsed)
        return low - _MOST_VOUCHED <= position <= high + _MOST_VOUCHED

    def _lost_count(self) -> str | None:
        for index, recount in self._recounts.items():
            if recount.is_lost:
                return (
                    f"{self._joints[index].label} went unseen from {recount.origin:.3g} to {self._last[index]:.3g}, "
                    "and may have wrapped, so a command could be a whole turn off. Restart its driver, and this run"
                )
        return None

    def _expected(self, index: int, elapsed: float) -> tuple[float, float]:
        """Between where it was, where it was heading, and where it was lately told to be."""
        joint = self._joints[index]
        last = self._last[index]
        places = [last, last + _or_zero(self._velocities[index]) * elapsed]
        if joint.position_command is not None:
            places += [command.item(joint.position_command) for command in self._commands]
        return min(places), max(places)

    def _reach(self, index: int, velocity: float, elapsed: float) -> float:
        """How far past the expected it can have moved."""
        joint = self._joints[index]
        longest = elapsed + self._period  # messages that arrive together were still taken a period apart
        if joint.max_speed:
            return max(_SMALLEST_JUMP * joint.radian, joint.max_speed * longest)
        speeds = [_or_zero(self._velocities[index])]
        if joint.speed_command is not None:
            speeds += [command.item(joint.speed_command) for command in self._commands]
        last_step = _or_zero(self._last[index] - self._before_last[index])
        return (
            max(_SMALLEST_JUMP, _USUAL_SPEED * elapsed) * joint.radian
            + max(max(map(abs, speeds)) * longest, 2 * abs(last_step))
            + min(abs(velocity) * longest, _MOST_VOUCHED * joint.radian)
        )

    def _are_wrapped_angles(self, index: int, reported: float) -> bool:
        reported_before = self._last[index] - self._turns[index]
        largest = max(abs(reported), abs(reported_before))
        return largest <= _LARGEST_WRAPPED_ANGLE and self._joints[index].radian == 1

    def _note_glitch(self, jump: str, now: float) -> None:
        self._glitches.append(now)
        if len(self._glitches) == _MOST_GLITCHES and now - self._glitches[0] <= _GLITCH_SECONDS:
            self._distrust(
                f"{jump} and back, again and again: two publishers may disagree about it, "
                "which `rtcontrol doctor` shows",
                now,
            )

    def _note_lasting_jump(self, joint: TrackedJoint, jump: str, now: float) -> None:
        """Where no pose is commanded and no speed stated, two readings that agree are taken for a fast joint."""
        if joint.position_command is not None or joint.max_speed:
            self._distrust(f"{jump}, faster than it can move. If it can, set safety.max_joint_speed", now)

    def _distrust(self, problem: str, now: float) -> None:
        if now > self._problem_until:
            self._last_trusted_move = self._last_move()
        self._problem = problem
        self._problem_until = now + self._distrust_seconds


def _or_zero(value: float) -> float:
    return value if math.isfinite(value) else 0.0
