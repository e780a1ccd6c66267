"""How the benchmarks run rtcontrol: as a command, or in their own process, to see each policy on the way."""

import contextlib
import io
import subprocess
import sys
from pathlib import Path

import common  # noqa: F401

from rtcontrol.cli.parser import build_parser, typed
from rtcontrol.cli.run_setup import bring_in_data, prepare
from rtcontrol.lockstep_training import LockstepTraining, Watch
from rtcontrol.policies.freeze import freeze
from rtcontrol.policies.update import PolicyUpdate


def rtcontrol(*words: object) -> str:
    """What the command printed."""
    command = [sys.executable, "-m", "rtcontrol", *map(str, words)]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        raise RuntimeError(result.stderr)
    return result.stdout


def frozen(update: PolicyUpdate, file: Path) -> Path:
    """Writes a policy from the middle of a run as a policy file."""
    assert update.graph
    file.write_bytes(freeze(update.graph, update, "")[0])
    return file


class Stop:
    is_due = False

    def __bool__(self) -> bool:
        return self.is_due


class TrainingRun:
    """`rtcontrol train WORDS --lockstep --out FOLDER`."""

    def __init__(self, words: list[str], folder: Path) -> None:
        self._args = typed(build_parser().parse_args(["train", *words, f"--out={folder}"]))
        with contextlib.redirect_stdout(io.StringIO()):
            self.folder, self.description, self._settings = prepare(self._args, None, True)
        self.stop = Stop()

    def steps_in(self, minutes: float) -> int:
        return round(60 * minutes * self.description.robot.rate_hz)

    def train(self, steps: int, watch: Watch, device: str = "cpu") -> None:
        settings = self._settings.model_copy(update={"steps": steps, "lockstep": True})
        self.folder.save(self.description, settings)
        with contextlib.redirect_stdout(io.StringIO()):
            bring_in_data(self._args, self.folder, self.description, settings)
        training = LockstepTraining(self.folder, self.description, device, lambda text: None)
        training.run(self.stop, lambda status: None, watch)
