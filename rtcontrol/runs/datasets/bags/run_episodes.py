"""When a run's own bag shows its episodes. Its messages do not tell them from resets, homing and stops."""

import math
from bisect import bisect_right
from collections.abc import Callable
from pathlib import Path

from rtcontrol.config.description import Description
from rtcontrol.runs.datasets.blocks import unbroken
from rtcontrol.runs.datasets.run_folders import read_run
from rtcontrol.runs.folder import RunFolder


class RunEpisodes:
    """Any other bag is one stretch from its start to its end."""

    def __init__(self, bag: Path, notify: Callable[[str], None]) -> None:
        self._edges: list[float] = [-math.inf]
        """Each stretch's start and end, in nanoseconds."""
        bag = bag.resolve()
        run = RunFolder(bag.parent.parent)
        if bag.parent != run.bags or not run.settings_file.is_file():
            return
        description = Description(run.robot_values())
        if description.robot.use_sim_time and not run.settings().simulated:
            return  # its steps are not timed by the bag's clock
        self._edges = []
        half_period = round(description.robot.period * 0.5e9)
        for session, records, _ in read_run(run, description, notify):
            for steps in unbroken(records) if run.bag_file(session.id) == bag else ():
                end = int(steps["time_ns"][-1]) + round(steps["duration"][-1] * 1e9)
                self._edges += [int(steps["time_ns"][0]) - half_period, end + half_period]
        self._edges.sort()

    def at(self, time_ns: int) -> int | None:
        """The number of the stretch that this time lies in."""
        passed = bisect_right(self._edges, time_ns)
        return passed if passed % 2 else None
