"""What a report needs of one run, from a single pass over its steps."""

import contextlib
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from rtcontrol.config.description import Description
from rtcontrol.control.step import Outcome, Records, Session
from rtcontrol.runs.folder import RunFolder
from rtcontrol.runs.gaps import split_at_gaps
from rtcontrol.runs.journal import Journal
from rtcontrol.runs.step_log import began_at
from rtcontrol.runs.stored_steps import StoredSteps
from rtcontrol.runs.timeline import read_timeline

LEAD_SECONDS = 5.0
STOPS_DRAWN = 12
_BLOCK_BYTES = 16 << 20
_STUCK_SECONDS = 3.0
_STUCK_STEPS = 40


@dataclass
class Stop:
    reason: str
    time: float
    """Unix time, to within half a second."""
    session: int | None = None
    step: int = 0
    minute: float | None = None
    """Of robot time."""
    lead: Records | None = None
    """The steps before it. Only the latest stops keep them."""


class Digest:
    def __init__(self, run: RunFolder, description: Description) -> None:
        self.run = run
        self.description = description
        self.robot = description.robot
        self.settings = run.settings()
        self.summary = run.summary()
        self.notices = list[str]()
        lines = read_timeline(run.timeline_file, self.notices.append)
        self.samples = [line for line in lines if "stop" not in line]
        self.stops = [_stop(line) for line in lines if "stop" in line]
        self.steps = 0
        self.largest_reward = 0.0
        """Of all that was learned from, demonstrations and offline data too."""
        self.episodes: list[tuple[float, float]] = []
        """The robot minute at which each one ended, and its return."""
        self.stuck: dict[str, tuple[float, float]] = {}
        """For values of x that froze: for how many seconds at most, and from which minute."""
        self._commands: list[np.ndarray] = []
        self._saturated: list[np.ndarray] = []
        self._times: list[np.ndarray] = []
        self._watched = _watched(description)
        self._lead = max(2, round(LEAD_SECONDS * self.robot.rate_hz))
        tails: dict[int, Records] = {}
        earned: dict[int, float] = {}
        for session, records in self._blocks():
            if (session.observation_size, session.command_size) != (
                description.observation.size,
                description.actions.command_size,
            ):
                self.notices.append(
                    f"The steps of session {session.id:016x} do not fit robot.yaml, and are left out"
                )
                continue
            tail = tails.get(session.id)
            if records["sequence"][0] > (0 if tail is None else tail["sequence"][-1] + 1):
                earned[session.id] = math.nan  # steps were lost, so this episode's return is unknown
                tails.pop(session.id, None)
            earned[session.id] = self._take(records, earned.get(session.id, 0.0))
            recent = np.concatenate((tails.get(session.id, records[:0]), records))
            tails[session.id] = recent[-self._lead :].copy()
            self._find_leads(session, recent)
        self.commands = np.concatenate(
            [np.empty((0, description.actions.command_size), np.float32), *self._commands]
        )
        self.saturated = np.concatenate(
            [np.empty((0, len(description.actions.continuous)), bool), *self._saturated]
        )
        self._weigh_data()
        if (self.settings.robots > 1 or self.settings.bind) and self.steps:
            self._interleave(np.argsort(np.concatenate(self._times), kind="stable"))
        if unlisted := _unlisted_stops(lines):
            self.notices.append(f"{unlisted:,} more stops came too quickly to be listed")

    def minutes(self, steps: Any) -> Any:
        return steps * self.robot.period / 60

    def _interleave(self, order: np.ndarray) -> None:
        """Several robots' logs were read end to end. Put their steps in this order instead."""
        places = np.argsort(order)

        def moved(minute: float) -> float:
            return float(self.minutes(places[max(0, round(minute / self.minutes(1)) - 1)] + 1))

        self.commands = self.commands[order]
        self.saturated = self.saturated[order]
        self.episodes = sorted((moved(minute), value) for minute, value in self.episodes)
        self.stuck = {name: (seconds, moved(minute)) for name, (seconds, minute) in self.stuck.items()}
        for stop in self.stops:
            stop.minute = stop.minute and moved(stop.minute)

    def _blocks(self) -> Iterator[tuple[Session, Records]]:
        """Each holds successive steps."""
        for session, records in StoredSteps(self.run, self.description, self.notices.append).blocks(
            _BLOCK_BYTES
        ):
            for piece in split_at_gaps(records):
                yield session, piece

    def _weigh_data(self) -> None:
        if self.run.data_file.is_file():
            like = Session.begin(self.description, 0, "data")
            with contextlib.closing(Journal(self.run.data_file, self.notices.append, False, like)) as data:
                for _, records in data.load():
                    self._weigh_rewards(records)

    def _weigh_rewards(self, records: Records) -> None:
        self.largest_reward = max(self.largest_reward, float(np.abs(records["reward"]).max()))

    def _take(self, records: Records, earned: float) -> float:
        """Returns what the episode that is still open has earned."""
        totals = np.cumsum(records["reward"], dtype=np.float64)
        ends = np.flatnonzero(records["terminated"] | records["truncated"])
        returns = np.diff(totals[ends], prepend=-earned)
        whole = (records["outcome"][ends] != Outcome.CUT) & ~np.isnan(returns)
        self.episodes += zip(
            self.minutes(self.steps + ends + 1)[whole].tolist(), returns[whole].tolist(), strict=True
        )
        self._times.append(records["time_ns"].copy())
        self._commands.append(records["command"].astype(np.float32))
        self._saturated.append(
            np.abs(records["action"][:, : len(self.description.actions.continuous)]) > 0.98
        )
        self._weigh_rewards(records)
        self._find_stuck(records)
        self.steps += len(records)
        return float(totals[-1] - (totals[ends[-1]] if len(ends) else -earned))

    def _find_stuck(self, records: Records) -> None:
        """A value that stays the same to the last bit, while the commands move."""
        least = max(_STUCK_STEPS, _STUCK_SECONDS * self.robot.rate_hz)
        commands = self.description.actions.normalized(records["command"])
        for name, place in self._watched.items():
            values = records["observation"][:, place]
            edges = np.concatenate(
                ([0], np.flatnonzero((values[1:] != values[:-1]).any(1)) + 1, [len(values)])
            )
            for index in np.flatnonzero(np.diff(edges) >= least):
                start, end = edges[index : index + 2]
                if np.ptp(commands[start:end], axis=0).max() > 0.2:
                    found = (end - start) * self.robot.period, self.minutes(self.steps + start)
                    self.stuck[name] = max(self.stuck.get(name, found), found)

    def _find_leads(self, session: Session, recent: Records) -> None:
        first = int(recent["sequence"][0])
        end = int(recent["sequence"][-1]) + 1
        for index, stop in enumerate(self.stops):
            failed = stop.session is None  # the run did, after its last step
            if failed and self.settings.lockstep:  # whose steps keep another time than the wall's
                if began_at(session.id) > stop.time:
                    continue
                count = len(recent)
            elif failed and recent["time_ns"][0] / 1e9 <= stop.time:
                count = int(np.searchsorted(recent["time_ns"], stop.time * 1e9))
            elif stop.session == session.id and first < stop.step <= end and stop.minute is None:
                count = stop.step - first
            else:
                continue
            stop.minute = self.minutes(self.steps - (len(recent) - count))
            if index >= len(self.stops) - STOPS_DRAWN:
                stop.lead = recent[max(0, count - self._lead) : count].copy()


def _stop(line: dict[str, Any]) -> Stop:
    stop = line["stop"]
    return Stop(str(stop["reason"]), line["time"], stop.get("session"), stop.get("step", 0))


def _unlisted_stops(lines: list[dict[str, Any]]) -> int:
    """Each session numbers its stops, and reports only the latest few."""
    numbered = [line["stop"] for line in lines if "number" in line.get("stop", {})]
    highest = {stop["session"]: stop["number"] for stop in numbered}
    return max(0, int(sum(highest.values())) - len(numbered))


def _watched(description: Description) -> dict[str, Any]:
    """The places in x of what should move: each commanded joint's position, and any other streaming term as a whole."""
    plan = description.observation
    robot = description.robot
    watched: dict[str, Any] = {}
    for number, term in enumerate(plan.terms):
        sensor = robot.sensors.get(term.name.partition(".")[0])
        if (
            sensor is None
            or sensor.keep_last
            or sensor.kind.optional
            or sensor.type in ("LaserScan", "PoseStamped", "Gymnasium")
        ):
            continue
        newest = plan.find(number)
        joints = term.contract.get("joints", [])
        if len(joints) == len(newest) and term.name.endswith(".position"):
            watched |= {
                f"{term.name}[{joint}]": newest[[i]]
                for i, joint in enumerate(joints)
                if joint in robot.joints and term.scale[i]
            }
        else:
            watched[term.name] = newest
    return watched
