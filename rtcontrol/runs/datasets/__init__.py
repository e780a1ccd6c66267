"""Steps from elsewhere: other runs, bags, LeRobot and Minari datasets, and arrays. All become step records."""

import contextlib
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from rtcontrol.config.description import Description
from rtcontrol.control.step import Session
from rtcontrol.errors import UserError
from rtcontrol.extras import require
from rtcontrol.runs.datasets.array_files import read_arrays
from rtcontrol.runs.datasets.bags import is_bag
from rtcontrol.runs.datasets.base_actions import with_base_actions
from rtcontrol.runs.datasets.blocks import Blocks
from rtcontrol.runs.datasets.lerobot import is_lerobot
from rtcontrol.runs.datasets.rewards import with_rewards_for
from rtcontrol.runs.datasets.run_folders import read_run, with_usual_actions
from rtcontrol.runs.folder import RunFolder
from rtcontrol.runs.journal import Journal

Progress = Callable[[str, float], None]
"""Is told the name that is being read, and the share of it that is done."""


def read_dataset(name: str, description: Description, notify: Callable[[str], None]) -> Blocks:
    """It raises UserError, as it goes, for whatever does not fit the robot."""
    if description.has_base:
        plain = _read(name, description.without_base(), notify, for_a_correction=True)
        return with_base_actions(plain, description, name)
    return _read(name, description, notify, for_a_correction=False)


def _read(
    name: str, description: Description, notify: Callable[[str], None], for_a_correction: bool
) -> Blocks:
    path = Path(name).expanduser()
    if RunFolder(path).settings_file.is_file():
        run = RunFolder(path)
        blocks = read_run(run, description, notify)
        if not for_a_correction:  # whose action may lie anywhere
            blocks = with_usual_actions(blocks, run, description)
        return with_rewards_for(description, blocks, run.task_identity(), path, notify)
    if is_lerobot(path):
        require("lerobot", f"the LeRobot dataset {name}")
        from rtcontrol.runs.datasets.lerobot.reading import read_lerobot

        return read_lerobot(path, description, notify)
    if is_bag(path):
        require("bags", f"the bag {name}")
        from rtcontrol.runs.datasets.bags.reading import read_bag

        return read_bag(path, description, notify)
    if path.suffix == ".bag":
        raise UserError(f"{name} is a ROS 1 bag: convert it with `rosbags-convert --src {name} --dst FOLDER`")
    if path.is_file():
        return read_arrays(path, description)
    if not (path.is_dir() or re.fullmatch(r"[\w/-]+-v\d+", name)):
        raise UserError(
            f"there is no {name}: name a run folder, a ROS 2 bag, a LeRobot or Minari dataset, or an HDF5 or .npz file"
        )
    require("data", f"{name} is no run folder, and a Minari dataset")
    from rtcontrol.runs.datasets.minari_files import read_minari

    return read_minari(name, description)


def gather(
    names: Sequence[str],
    description: Description,
    file: Path,
    notify: Callable[[str], None],
    progress: Progress,
) -> int:
    """Check every step, and copy them into one journal, so that a run outlives its sources. Returns their number."""
    partial = file.with_suffix(".partial")
    partial.unlink(missing_ok=True)
    try:
        with contextlib.closing(Journal(partial, notify)) as journal:
            list(journal.load())
            for name in names:
                _copy(name, read_dataset(name, description, notify), journal, progress)
        partial.replace(file)
    finally:
        partial.unlink(missing_ok=True)
    return sum(journal.counts.values())


def _copy(name: str, blocks: Blocks, journal: Journal, progress: Progress) -> None:
    """Its sessions are numbered anew, as two sources may share one."""
    renumbered: dict[int, Session] = {}
    usable = 0
    for session, records, share in blocks:
        if session.id not in renumbered:
            renumbered[session.id] = session.model_copy(update={"id": len(journal.sessions) + 1})
        journal.copy_in(renumbered[session.id], records)
        usable += int(records["learnable"].sum())
        progress(name, share)
    if not usable:
        raise UserError(f"{name} holds no step that can be learned from")
