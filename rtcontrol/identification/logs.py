"""From the names of runs and bags to their takes."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from rtcontrol.config.description import Description
from rtcontrol.errors import UserError
from rtcontrol.extras import require
from rtcontrol.identification.run_takes import run_takes
from rtcontrol.identification.take import Take
from rtcontrol.runs.datasets.bags import is_bag
from rtcontrol.runs.folder import RunFolder

_MOST_SECONDS_OF_A_LOG = 600


def read_takes(names: Sequence[str], description: Description, notify: Callable[[str], None]) -> list[Take]:
    takes = []
    # A log that is named twice would be held out and fitted at once.
    for path in {Path(name).expanduser().resolve(): Path(name).expanduser() for name in names}.values():
        seconds = 0.0
        for take in _takes_in(path, description, notify):
            if seconds >= _MOST_SECONDS_OF_A_LOG:
                notify(f"only the first {_MOST_SECONDS_OF_A_LOG // 60} minutes of {path} are read")
                break
            seconds += take.seconds
            takes.append(take)
        if not seconds:
            raise UserError(
                f"{path} holds no motion under commands that were sent. Record some with `rtcontrol record --excite`"
            )
    return takes


def _takes_in(path: Path, description: Description, notify: Callable[[str], None]) -> Iterator[Take]:
    if RunFolder(path).settings_file.is_file():
        return run_takes(RunFolder.existing(path), description, notify)
    if is_bag(path):
        require("bags", f"the bag {path}")
        from rtcontrol.identification.bag_takes import bag_takes

        return bag_takes(path, description, notify)
    problem = "is neither a run folder nor a ROS 2 bag" if path.exists() else "does not exist"
    raise UserError(f"{path} {problem}: name the folder that `rtcontrol record --excite` wrote, or a bag")
