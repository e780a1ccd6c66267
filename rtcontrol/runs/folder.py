"""The run folder."""

import contextlib
import json
import re
import secrets
import shutil
import time
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from pydantic import Field

from rtcontrol.config.description import Description
from rtcontrol.config.loading import Values, anchor_paths, file_settings, read_robot_file
from rtcontrol.config.relative import state_origins
from rtcontrol.config.schema.detector import SuccessDetector
from rtcontrol.config.yaml_text import dump_yaml
from rtcontrol.errors import UserError
from rtcontrol.runs.files import MIN_FREE_BYTES, write_atomically, write_json
from rtcontrol.runs.sources import Sources, task_identity
from rtcontrol.settings import Settings, validate
from rtcontrol.vision.detector import read_detector
from rtcontrol.vision.encoder import digest_of

FORMAT = 1
DEFAULT_PARENT = Path("runs")


class RunSettings(Settings):
    """All that a resume needs besides the robot file."""

    format: int = FORMAT
    known_robot: str = ""
    """The built-in's name or the Gymnasium id that the run was started with, if it was."""
    algorithm: str | None = None
    """None where no learner has run in this folder."""
    algo: dict[str, Any] = Field(default_factory=dict)
    seed: int = 0
    steps: int | None = None
    robots: int = 1
    init_from: str | None = None
    data: list[str] = Field(default_factory=list)
    """Demonstrations or, with `offline_updates`, all that is learned from."""
    offline_updates: int | None = None
    lockstep: bool = False
    simulated: bool = True
    namespace: str = ""
    learner: str | None = None
    """The address of a learner that runs apart."""
    bind: str | None = None
    """The address that `rtcontrol learn` listened on."""


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.robot_file = path / "robot.yaml"
        self.settings_file = path / "settings.json"
        self.summary_file = path / "summary.json"
        self.timeline_file = path / "timeline.jsonl"
        self.policy_file = path / "policy.onnx"
        self.torchscript_file = path / "policy.pt"
        """In place of `policy_file`, where such a policy was deployed."""
        self.kept_update_file = path / "last-weights.bin"
        self.journal_file = path / "received.journal"
        self.data_file = path / "data.journal"
        self.earlier_file = path / "earlier.journal"
        self.bags = path / "bags"
        self.checkpoints = path / "checkpoints"
        self.tensorboard = path / "tensorboard"
        self._replaced: dict[Path, bytes] = {}
        self._is_fresh = self._existed = False
        self._locks: list[Any] = []

    @classmethod
    def fresh(cls, path: Path | None, name: str, otherwise: str = "") -> "RunFolder":
        """A folder that holds nothing yet. It is not made until `save`. `otherwise` adds to a refusal."""
        try:
            if path is None:
                # Runs that start in the same second must differ before either has made its folder.
                stem = re.sub(r"[^\w-]+", "_", name)[:60] + time.strftime("-%Y%m%d-%H%M%S")
                path = DEFAULT_PARENT / f"{stem}-{secrets.token_hex(2)}"
            taken = path.exists() and (not path.is_dir() or any(path.iterdir()))
        except OSError as error:
            raise UserError(f"cannot write the run folder {path}: {error.strerror}. Choose another") from None
        if taken:
            raise UserError(
                f"{path} already exists, and is never overwritten: choose another folder{otherwise}"
            )
        run = cls(path)
        run._is_fresh = True
        run._existed = path.exists()
        return run

    @classmethod
    def existing(cls, path: Path) -> "RunFolder":
        run = cls(path)
        if not run.settings_file.is_file():
            problem = "has no settings.json" if path.is_dir() else "is no folder"
            raise UserError(
                f"{path} is not a run: it {problem}. Name the folder that `train` or `learn` printed"
            )
        return run

    def log_folder(self, robot: int = 0) -> Path:
        return self.path / "log" if robot == 0 else self.path / "log" / f"robot-{robot + 1}"

    def bag_file(self, session: int) -> Path:
        return self.bags / f"{session:016x}.mcap"

    def save(self, description: Description, settings: RunSettings) -> None:
        """Make the folder if need be, take it for this process, and write the settings and the files they name."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            if shutil.disk_usage(self.path).free < MIN_FREE_BYTES:
                raise UserError(f"the disk of {self.path} is full: make room, or choose another folder")
            self.lock("run")
            sources = Sources(self.path)
            described = self.robot_file, self.settings_file, sources.file
            self._replaced = {path: path.read_bytes() for path in described if path.exists()}
            if self.robot_file.exists():
                sources.adopt(self.stored_task())
            robot = description.robot.to_values()
            state_origins(robot, "target")
            values = settings.model_dump()
            for section, key in (*file_settings(robot), *file_settings(values)):
                section[key] = sources.keep(key, section[key])
            if "motion" in robot:
                robot["motion"]["file"] = sources.keep("motion", robot["motion"]["file"])
            if description.has_base and "policy" in robot["base"]:
                robot["base"]["policy"] = sources.keep("base", robot["base"]["policy"])
            for tool in robot.get("tools", {}).values():
                if "model" in tool:
                    tool["model"] = sources.keep("model", tool["model"])
            for view in description.images.views if description.images else ():
                if view.encoder:
                    robot["observation"][view.number]["encoder"] = self._keep("encoder", view.encoder.graph())
            if "detector" in robot:
                robot["detector"]["file"] = self._keep(
                    "detector", read_detector(Path(robot["detector"]["file"]))
                )
            policy = Path(robot["policy"].get("file", ""))
            if policy.parent == self.path.resolve():  # so that the folder can be moved
                robot["policy"]["file"] = policy.name
            sources.save()
            write_atomically(self.robot_file, dump_yaml(robot).encode())
            write_json(self.settings_file, values)
        except OSError as error:
            fix = "Choose another" if self._is_fresh else "Make it writable, or resume a copy of it"
            raise UserError(f"cannot write the run folder {self.path}: {error.strerror}. {fix}") from None

    def _keep(self, kind: str, graph: bytes) -> str:
        """An ONNX file, under a name that no other content has."""
        name = f"{kind}-{digest_of(graph)}.onnx"
        if not (self.path / name).exists():
            write_atomically(self.path / name, graph)
        return name

    def lock(self, role: str, wait: float = 0.0) -> None:
        """Held until this process ends, however it ends."""
        lock = FileLock(self.path / f".{role}.lock")
        try:
            lock.acquire(timeout=wait)
        except Timeout:
            raise UserError(f"{self.path} is in use by another rtcontrol: end that first") from None
        self._locks.append(lock)

    def unlock(self) -> None:
        while self._locks:
            self._locks.pop().release()

    def undo(self) -> None:
        """After a refusal, leave things as `save` found them. A folder that has got a step stays."""
        for path, data in self._replaced.items():
            with contextlib.suppress(OSError):  # the refusal is what the user needs to hear
                write_atomically(path, data)
        has_steps = any(self.log_folder().rglob("*.mcap"))
        if self._is_fresh and not has_steps and not self.summary().get("received"):
            self.unlock()
            for path in list(self.path.iterdir()) if self._existed else [self.path]:
                with contextlib.suppress(OSError):
                    shutil.rmtree(path) if path.is_dir() else path.unlink()

    def settings(self) -> RunSettings:
        try:
            values = json.loads(self.settings_file.read_text(encoding="utf-8-sig"))
        except (OSError, ValueError) as error:
            raise UserError(f"cannot read {self.settings_file}: {error}") from None
        if isinstance(values, dict) and values.get("format") != FORMAT:
            raise UserError(
                f"{self.path} has run format {values.get('format')}, not {FORMAT}: upgrade rtcontrol"
            )
        if isinstance(values, dict):
            anchor_paths(values, self.path.resolve())
            for section, key in file_settings(values):
                section[key] = Sources(self.path).extra_loss_to_use(section[key])
        return validate(RunSettings, values, str(self.settings_file))

    def robot_values(self) -> Values:
        values = read_robot_file(self.robot_file)
        state_origins(values, "pose")  # all that there was before runs stated it
        return values

    def stored_task(self) -> str | None:
        task = read_robot_file(self.robot_file).get("task")
        return task if isinstance(task, str) else None

    def task_identity(self) -> str | None:
        """Of the task that rewarded its steps. None if damage has taken that, which need not cost the steps."""
        try:
            task = self.stored_task()
            stated = read_robot_file(self.robot_file).get("detector")
            detector = validate(SuccessDetector, stated, str(self.robot_file)) if stated else None
            return task_identity(task and Sources(self.path).task_to_use(task), detector)
        except UserError:
            return None

    def summary(self) -> dict[str, Any]:
        try:
            values = dict(json.loads(self.summary_file.read_text(encoding="utf-8-sig")))
        except (OSError, ValueError, TypeError):
            return {}
        if values.get("format", FORMAT) != FORMAT:
            raise UserError(
                f"{self.summary_file} has summary format {values['format']!r:.40}, not {FORMAT}: upgrade rtcontrol"
            )
        return values

    def write_summary(self, values: dict[str, Any]) -> None:
        with contextlib.suppress(OSError):  # a full disk is reported by those who write what matters
            write_json(self.summary_file, {"format": FORMAT, **values}, durable=False)
