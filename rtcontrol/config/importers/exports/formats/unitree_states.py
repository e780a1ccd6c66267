"""The `config.yaml` of Unitree's deployer, in a folder above a policy: how to go limp, stand up and dance."""

from itertools import pairwise
from pathlib import Path

from rtcontrol.config.importers.exports.export import ByJoint, Export, by_joint
from rtcontrol.config.importers.exports.source import Keys, Period, read_source
from rtcontrol.config.loading import Values
from rtcontrol.settings import validate


class _State(Keys):
    kp: list[float] = []
    kd: list[float] = []
    ts: list[float] = []
    qs: list[list[float]] = []
    policy_dir: str | None = None
    motion_file: str | None = None
    fps: Period | None = None
    time_start: float | None = None
    time_end: float | None = None


class _Config(Keys):
    FSM: dict[str, _State]


def by_motor(values: list[float], motors: dict[int, str], key: str) -> ByJoint:
    """From a list in the SDK's order, which has a place for each motor or else for each that is used."""
    if len(values) > max(motors):
        return {joint: values[motor] for motor, joint in motors.items()}
    return by_joint(values, list(motors.values()), key)


class States:
    def __init__(self, deploy_file: Path) -> None:
        self._params = deploy_file.resolve().parent
        self._states: dict[str, _State] = {}
        self._project = self._params
        for folder in self._params.parents[:5]:
            path = folder / "config.yaml"
            if path.is_file() and "FSM" in (values := read_source(path).values):
                self._states = validate(_Config, values, str(path)).FSM
                self._project = folder.parent
                break

    def add_to(self, export: Export, motors: dict[int, str]) -> None:
        passive = self._states.get("Passive")
        if passive and passive.kd:
            export.damping = by_motor(passive.kd, motors, "config.yaml: FSM.Passive.kd")
        stand = self._states.get("FixStand")
        if not stand:
            return
        key = "config.yaml: FSM.FixStand"
        if len(stand.ts) != len(stand.qs):
            raise ValueError(f"{key}: ts and qs should be equally long")
        export.standing_gains = {
            "kp": by_motor(stand.kp, motors, f"{key}.kp"),
            "kd": by_motor(stand.kd, motors, f"{key}.kd"),
        }
        # The first pose is where the robot happens to be, and the times count from there.
        export.keyframes = [
            {"pose": by_motor(pose, motors, f"{key}.qs"), "seconds": end - start}
            for pose, (start, end) in zip(stand.qs[1:], pairwise(stand.ts), strict=True)
        ]

    def motion(self, export: Export, joints: list[str]) -> Values:
        """`joints`: in the order of training, which an .npz has. A .csv has the SDK's."""
        state = next((state for state in self._states.values() if self._is_ours(state)), _State())
        beside = [path for path in self._params.iterdir() if path.suffix in (".npz", ".csv")]
        file = self._project / state.motion_file if state.motion_file else None
        if file is None and len(beside) == 1:
            file = beside[0]
        motion: Values = {"file": str(file)} if file else {}
        if file and file.suffix == ".csv":
            motion["joints"] = export.joints
            if not state.fps:
                export.notes.missing["motion.rate_hz"] = f"the frames a second of {file.name}"
        else:
            motion |= {"joints": joints, "body": 0}
        if not file:
            export.notes.missing["motion.file"] = "the .npz file of the reference motion"
        stated = {"rate_hz": state.fps, "start_seconds": state.time_start, "end_seconds": state.time_end}
        return motion | {key: value for key, value in stated.items() if value}

    def _is_ours(self, state: _State) -> bool:
        return (
            bool(state.policy_dir)
            and (self._project / str(state.policy_dir)).resolve() in self._params.parents
        )
