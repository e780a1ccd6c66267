"""Runs the graph. A robot-side death stops the robots and ends the run; the learner's does not."""

import shutil
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from rtcontrol.errors import RunError, UserError
from rtcontrol.launcher.children import Child
from rtcontrol.launcher.graph import NodeConfig, environment
from rtcontrol.launcher.monitor import Monitor, MonitorConfig
from rtcontrol.launcher.pulse import Pulse
from rtcontrol.link.reports import Inbox
from rtcontrol.notices import Level, Notice
from rtcontrol.process import StopRequest

_PATIENCE_SECONDS = {
    "policy": 8.0,  # it may have a stop to hold for 4 s
    "watchdog": 8.0,
    "sim": 3.0,
    "camera": 3.0,
    "logger": 15.0,
    "bag": 15.0,
    "learner": 60.0,
}
_MOST_LEARNER_DEATHS = 5
_WITHIN_SECONDS = 120.0
_REPORT_SECONDS = 0.5
_LONGEST_HANG_SECONDS = 10.0
_HURRIED_SECONDS = 2.0
"""What the learner still gets after a second Ctrl-C. The steps are in the log, and a checkpoint is written whole."""

Statuses = dict[str, list[dict[str, Any]]]
"""For each role, what each of its processes last reported."""


class Supervisor:
    def __init__(
        self,
        robots: list[NodeConfig],
        device: str | None,
        notify: Callable[[str], None],
        monitor: MonitorConfig,
    ) -> None:
        """With a `device`, the run has its own learner."""
        self._robots = robots
        self._device = device
        self._show = notify
        self._monitor_config = monitor
        self._children: dict[str, Child] = {}
        self._teams: list[dict[str, Child]] = []
        self._learner: Child | None = None
        self._learner_deaths: list[float] = []
        self._statuses: dict[str, dict[str, Any]] = {}
        self._failure: UserError | RunError | None = None
        self._ending = False

    def run(self, stop: StopRequest, report: Callable[[Statuses], None], poll: Callable[[], None]) -> None:
        """Returns, or raises what went wrong, once every process has ended."""
        # In memory where possible: a page that is being written to a disk can block whoever touches it.
        self._folder = folder = Path(
            tempfile.mkdtemp(prefix="rtcontrol-", dir="/dev/shm" if Path("/dev/shm").is_dir() else "/tmp")
        )
        self._monitor = self._prepare_monitor(folder)
        inbox = Inbox(folder)
        next_report = 0.0
        try:
            self._start(folder)
            while self._step(inbox, stop, bool(stop)):
                poll()
                self._mind_monitor()
                if time.monotonic() >= next_report:
                    next_report = time.monotonic() + _REPORT_SECONDS
                    report(self._by_role())
        finally:
            while self._step(inbox, stop, stopping=True):
                pass
            self._read(inbox, 0.05)
            if self._failure:
                self._monitor.log(Notice(str(self._failure), Level.FATAL))
            self._monitor.close()
            inbox.close()
            shutil.rmtree(folder, ignore_errors=True)
            report(self._by_role())
        if self._failure:
            raise self._failure

    def press(self, key: str) -> None:
        """Pass a key on to the policy node. Call it from `run`'s `poll`."""
        robot = self._robots[0].model_copy(update={"private_folder": str(self._folder)})
        Pulse(robot.pulse_file, robot.description().actions.command_size).press(key)

    def _prepare_monitor(self, folder: Path) -> Monitor:
        robots = [robot.model_copy(update={"private_folder": str(folder)}) for robot in self._robots]
        config = self._monitor_config.model_copy(update={"robots": robots})
        return Monitor(config, folder / "monitor", environment(self._robots[0].simulated))

    def _start(self, folder: Path) -> None:
        # First: Fast DDS can hold a node's messages up for a third of a second when it meets a new process.
        if any("policy" in robot.roles for robot in self._robots):
            self._monitor.start()
        variables = environment(self._robots[0].simulated)
        changes: dict[str, Any] = {"private_folder": str(folder)}
        if self._device:
            changes |= {"learner": f"ipc://{folder}/learner", "learner_is_ours": True}
            config = {"run": self._robots[0].run, "address": changes["learner"], "device": self._device}
            self._learner = self._children["learner"] = Child("learner", "learner", config, folder, variables)
        for robot in self._robots:
            suffix = f"-{robot.index + 1}" if len(self._robots) > 1 else ""
            team: dict[str, Child] = {}
            self._teams.append(team)
            for role in robot.roles:
                child = Child(role, role + suffix, robot.model_dump() | changes, folder, variables)
                team[role] = self._children[child.name] = child
        for child in self._children.values():
            self._notify(Notice(f"{child.name} is process {child.pid}", Level.DEBUG))

    def _step(self, inbox: Inbox, stop: StopRequest, stopping: bool) -> bool:
        """False once all have ended."""
        self._read(inbox, 0.05)
        self._ending |= stopping
        ended = {name for name, child in self._children.items() if child.exit_status is not None}
        if ended:
            self._read(inbox, 0.02)  # a process's last words may trail its exit
        for team in self._teams:
            self._mind_robot(team, ended)
        robots_are_done = all(child.name in ended for team in self._teams for child in team.values())
        if self._learner:
            self._mind_learner(self._learner, "learner" in ended, robots_are_done)
            if stop.repeated and robots_are_done:
                self._learner.end(_HURRIED_SECONDS)
        return not robots_are_done or (self._learner is not None and "learner" not in ended)

    def _mind_robot(self, team: dict[str, Child], ended: set[str]) -> None:
        policy = team.get("policy")
        for child in team.values():
            has_a_natural_end = child.role in ("policy", "logger") and child.exit_status == 0
            if child.name in ended and (child.error or not (has_a_natural_end or child.asked_to_end)):
                self._fail(child)
        if policy and policy.name not in ended:
            if team["watchdog"].status.get("trip", {}).get("silent_seconds", 0) > _LONGEST_HANG_SECONDS:
                policy.error = (
                    f"the policy node has hung for over {_LONGEST_HANG_SECONDS:g} s, and the watchdog stopped "
                    "the robot. Look for an endless loop or a wait in the task"
                )
                self._fail(policy)
                policy.end(0.0)
            elif self._ending:
                policy.end(_PATIENCE_SECONDS["policy"])
            return
        if "camera" in team:
            team["camera"].end(_PATIENCE_SECONDS["camera"])
        # The watchdog has the last word to the robot, so the simulator and the bag outlast it.
        for role in ("watchdog", "sim", "bag"):
            if role in team and team[role].name not in ended:
                team[role].end(_PATIENCE_SECONDS[role])
                break
        if self._ending and "logger" in team:
            team["logger"].end(_PATIENCE_SECONDS["logger"])

    def _mind_monitor(self) -> None:
        if news := self._monitor.news_of_its_death():
            self._show(news)

    def _mind_learner(self, learner: Child, has_ended: bool, robots_are_done: bool) -> None:
        if not has_ended:
            if robots_are_done:
                learner.end(_PATIENCE_SECONDS["learner"])
            return
        if learner.asked_to_end and not learner.error:
            return
        now = time.monotonic()
        self._learner_deaths = [at for at in self._learner_deaths if now - at < _WITHIN_SECONDS] + [now]
        # One that gave a reason, or that failed by itself before it served, would only do so again.
        hopeless = learner.error or ((learner.exit_status or 0) > 0 and not learner.status)
        if hopeless or self._ending or robots_are_done or len(self._learner_deaths) > _MOST_LEARNER_DEATHS:
            self._fail(learner)
        else:
            self._notify(f"{learner.last_words()}: starting it again from its checkpoint")
            learner.start()

    def _fail(self, child: Child) -> None:
        self._ending = True
        if self._failure is None:
            # Only what goes wrong before the first step is the user's input being refused.
            has_begun = any(
                self._statuses.get(team["policy"].name, {}).get("steps")
                for team in self._teams
                if "policy" in team
            )
            refused = child.exit_status == 2 and child.error and not has_begun
            self._failure = (UserError if refused else RunError)(child.last_words())

    def _read(self, inbox: Inbox, timeout: float) -> None:
        for name, kind, content in inbox.take(timeout):
            if kind == "status":
                self._children[name].status = self._statuses[name] = content
            elif kind == "error":
                self._children[name].error = content
            else:
                text, level = content
                teams = (
                    index for index, team in enumerate(self._teams) if self._children[name] in team.values()
                )
                self._notify(Notice(f"{name}: {text}", Level(level)), next(teams, 0))

    def _notify(self, text: str, robot: int = 0) -> None:
        self._show(text)
        self._monitor.log(text, robot)

    def _by_role(self) -> Statuses:
        statuses: Statuses = {}
        for name, child in self._children.items():
            statuses.setdefault(child.role, []).append(self._statuses.get(name, {}))
        return statuses
