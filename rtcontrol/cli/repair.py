"""`rtcontrol repair`."""

from argparse import Namespace

from rtcontrol.catalog import robot_of_run
from rtcontrol.cli.printing import say, warn
from rtcontrol.errors import UserError
from rtcontrol.runs.folder import RunFolder
from rtcontrol.runs.repair import repair


def run(args: Namespace) -> None:
    for folder in [RunFolder.existing(path) for path in args.runs]:
        try:
            _repair(folder)
        except OSError as error:
            raise UserError(
                f"cannot write to {folder.path}: {error.strerror}. Nothing was lost: repair a copy elsewhere"
            ) from None
        finally:
            folder.unlock()


def _repair(folder: RunFolder) -> None:
    folder.lock("run")
    for robot in range(folder.settings().robots):
        folder.lock(f"logger-{robot}", wait=10)  # one whose command was killed takes a moment to end
        folder.lock(f"bag-{robot}", wait=10)
    has_changed = False
    for done in repair(folder, robot_of_run(folder, {}), warn):
        has_changed = True
        say(done)
    if not has_changed:
        say(f"{folder.path} has no log file that needs repair")
