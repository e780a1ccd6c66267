"""What ROBOT and POLICY on the command line stand for."""

import re
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from rtcontrol.config.assets import builtin_models, builtin_robots, locate
from rtcontrol.config.contract import as_described, fit, latency_warning, refuse_keys_of_a_base
from rtcontrol.config.description import Description
from rtcontrol.config.loading import Values, read_robot_file, with_assignments
from rtcontrol.errors import UserError, unknown
from rtcontrol.extras import require
from rtcontrol.policies.policy_file import (
    DamagedPolicyError,
    Label,
    carried_base,
    read_label,
    with_its_encoders,
)
from rtcontrol.policies.server.address import ServerAddress, server_address
from rtcontrol.runs.folder import RunFolder
from rtcontrol.runs.sources import Sources

_GYMNASIUM_ID = re.compile(r"([\w.]+:)?([\w.-]+/)?[\w.-]+-v\d+|[\w.]+:[\w./-]+")
_OPTIONS = "gymnasium_options"


def find_robot(name: str, assignments: Values) -> Description:
    """A built-in's name, a robot file's path or its folder, or a Gymnasium id."""
    if file := robot_file_of(name):
        values = read_robot_file(file)
    elif _GYMNASIUM_ID.fullmatch(name) or _is_registered(name):
        values = _describe_gymnasium(name, assignments)
    elif Path(name).suffix in (".yaml", ".yml"):
        raise UserError(
            f"there is no robot file {name}. Built-in robots: {', '.join(sorted(builtin_robots()))}"
        )
    else:
        others = "a robot file's path, or a Gymnasium id such as Pendulum-v1"
        raise UserError(f"{unknown('robot', name, builtin_robots())}, {others}")
    return Description(with_assignments(values, assignments), name).without_base()


def robot_file_of(name: str) -> Path | None:
    if Path(name).is_file():
        return Path(name)
    in_folder = Path(name) / "robot.yaml"
    if builtin := builtin_robots().get(name):
        is_other = in_folder.is_file() and not in_folder.samefile(builtin)
        if is_other and not RunFolder(Path(name)).settings_file.exists():
            raise UserError(
                f"'{name}' is both a built-in robot and a folder here: name {in_folder} or {builtin}"
            )
        return builtin
    return in_folder if in_folder.is_file() else None


def known_name(name: str) -> str:
    """What a policy file may say of its robot: never a path."""
    return "" if Path(name).is_file() or (Path(name).exists() and name not in builtin_robots()) else name


def robot_of_run(run: RunFolder, assignments: Values) -> Description:
    values = run.robot_values()
    if isinstance(values.get("task"), str):
        values["task"] = Sources(run.path).task_to_use(values["task"])
    return Description(with_assignments(values, assignments), str(run.robot_file))


def find_policy_or_server(
    name: str, robot: str | None, assignments: Values, notify: Callable[[str], None]
) -> tuple[Path | ServerAddress, Description]:
    """As `find_policy`. A server has no contract, like any policy that others trained."""
    address = server_address(name)
    if address is None:
        return find_policy(name, robot, assignments, notify)
    if not robot:
        raise UserError(f"the server {address} does not say which robot it is for: name that with --robot")
    return address, as_described(find_robot(robot, assignments | {"policy.file": None}))


class LocatedPolicy(NamedTuple):
    path: Path
    label: Label | None
    run: RunFolder | None
    described: Description | None
    """Where a robot file named it."""

    def own_robot(self) -> Description | None:
        return self.described or (robot_of_run(self.run, {}) if self.run else None)


def locate_policy(name: str, assignments: Values) -> LocatedPolicy:
    """`assignments` are for the robot file that `name` may be."""
    path = Path(name)
    run = None
    described = None
    if robot_file := _robot_file_as_policy(name):
        described = find_robot(str(robot_file), assignments)
        path = _policy_named_in(described, robot_file)
    elif RunFolder(path).settings_file.is_file() or (path.is_dir() and name not in builtin_models()):
        run = RunFolder.existing(path)
        path = run.policy_file if run.policy_file.exists() else run.torchscript_file
        if not path.is_file():
            raise UserError(f"the run {name} has no policy.onnx: no weights ever reached it")
    elif not path.is_file():
        if re.match(r"\w+://|[\w.-]+:\d+$", name):
            raise UserError("a server's address begins with ws:// or wss://, as in ws://127.0.0.1:8000")
        if name not in builtin_models():
            absent = f"there is no file {name}: " * bool(path.suffix)
            raise UserError(
                f"{absent}{unknown('policy', name, builtin_models())}, a policy file's path, or a run folder, "
                "or the folder that `init --export` wrote"
            )
        path = builtin_models()[name]

    try:
        label = read_label(path)
    except DamagedPolicyError:
        if run and run.checkpoints.is_dir():
            raise UserError(
                f"{path} is cut or damaged (its checksum is wrong): "
                "resume the run, which writes it again from the checkpoint"
            ) from None
        raise
    return LocatedPolicy(path, label, run, described)


def find_policy(
    name: str, robot: str | None, assignments: Values, notify: Callable[[str], None]
) -> tuple[Path, Description]:
    """The policy's file, and the robot fitted to it."""
    if server_address(name):
        raise UserError("a server cannot serve here: name a policy file or a run folder")
    # With --robot, the assignments are for that one.
    path, label, run, described = locate_policy(name, {} if robot else assignments)
    if robot:
        description = find_robot(robot, assignments)
    elif described:
        description = described
    elif run:
        description = robot_of_run(run, assignments)
        for key, edit in Sources(run.path).edits(run.stored_task()):
            if (setting := {"task": "task", "scene": "sim.scene"}.get(key)) and setting not in assignments:
                notify(f"{edit}. --robot names another")
    else:
        description = _robot_named_in(label, path, assignments)
    if label is None:
        description = as_described(description)
        refuse_keys_of_a_base(assignments, description)
        return path, description
    description = fit(with_its_encoders(description, path, label), label.contract, str(path))
    refuse_keys_of_a_base(assignments, description)
    if description.has_base and "base.policy" not in assignments:
        description = _with_its_own_base(description, path)
    if warning := latency_warning(description):
        notify(warning)
    return path, description


def _with_its_own_base(description: Description, correction: Path) -> Description:
    """The one that the file carries, or that its run has. Failing both, the robot file's stands."""
    own: object = carried_base(correction)
    if own is None and (run := RunFolder(correction.parent)).settings_file.is_file():
        own = run.robot_values().get("base", {}).get("policy")
    return description.changed({"base.policy": str(own)}) if own else description


def _robot_file_as_policy(name: str) -> Path | None:
    """The robot file that POLICY stands for, if it is one or the folder of one. A run has its own policy."""
    path = Path(name)
    if path.suffix.lower() in (".yaml", ".yml") and path.is_file():
        return path
    in_folder = path / "robot.yaml"
    if not in_folder.is_file() or RunFolder(path).settings_file.is_file():
        return None
    if name not in builtin_models():
        return in_folder
    if find_robot(str(in_folder), {}).robot.policy.file:
        raise UserError(
            f"'{name}' is both a built-in policy and a folder here: name {in_folder} or {builtin_models()[name]}"
        )
    return None


def _policy_named_in(description: Description, robot_file: Path) -> Path:
    file = description.robot.policy.file
    if file is None:
        raise UserError(
            f"{robot_file} names no policy, and its folder is not a run: it has no settings.json. "
            f"Give it `policy.file`, or name the policy and add --robot {robot_file}"
        )
    if not locate(file).is_file():
        raise UserError(f"{robot_file}: policy.file: there is no file {file}")
    return locate(file)


def _robot_named_in(label: Label | None, path: Path, assignments: Values) -> Description:
    """The name is only looked up. A file from anywhere must not make us open a path or import a module."""
    if label and label.robot in builtin_robots():
        values = read_robot_file(builtin_robots()[label.robot])
    elif label and ":" not in label.robot and _is_registered(label.robot):
        inputs = label.contract.get("observation_size")
        values = _describe_gymnasium(label.robot, assignments, inputs if isinstance(inputs, int) else 0)
    else:
        raise UserError(
            f"{path} is not for a built-in robot or a registered Gymnasium id: name its robot with --robot"
        )
    timing = {key: label.contract.get(key) for key in ("delay", "rate_hz")}
    return Description(with_assignments(values, timing | assignments), label.robot)


def _is_registered(name: str) -> bool:
    if not name or find_spec("gymnasium") is None:
        return False
    from rtcontrol.simulation.gymnasium_backend import is_registered

    return is_registered(name)


def _describe_gymnasium(name: str, assignments: Values, policy_inputs: int = 0) -> Values:
    """Its options apply already, since they can change its spaces."""
    require("sim", f"the Gymnasium environment '{name}'", only="gymnasium")
    from rtcontrol.simulation.gymnasium_backend import describe

    own = {key: value for key, value in assignments.items() if key.split(".")[:2] == ["sim", _OPTIONS]}
    options = with_assignments({"sim": {}}, own)["sim"].get(_OPTIONS, {})
    if not isinstance(options, dict):
        raise UserError(f"sim.{_OPTIONS}: expected keys and values, as in --set sim.{_OPTIONS}.KEY=VALUE")
    return describe(name, policy_inputs, options)
