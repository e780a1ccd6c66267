"""Stand-ins for real robots: the built-in ones with other masses, friction and latency, and with backlash.

`identify` has no parameter for backlash. The changes follow from the seed, and a quadruped that stands has the same
ones as one that hangs.
"""

from pathlib import Path
from typing import Any, NamedTuple

import common  # noqa: F401

import mujoco
import numpy as np
from training_runs import rtcontrol

from rtcontrol.catalog import find_robot
from rtcontrol.config.assets import locate
from rtcontrol.config.yaml_text import dump_yaml

Range = tuple[float, float]


class Changes(NamedTuple):
    """Each value of each joint is drawn from its range."""

    latency_ms: Range
    mass: Range
    """A factor, for the link of each joint."""
    damping: Range
    friction: Range
    armature: Range
    """These three are added to the scene's own."""
    strength: Range
    backlash: float
    """In radians, to either side."""
    offset: float
    """Of the encoders, at most."""
    position_noise: float
    velocity_noise: float


CHANGES = {
    "pendulum": Changes(
        latency_ms=(60, 80),
        mass=(1.15, 1.35),
        damping=(0.01, 0.04),
        friction=(0.03, 0.08),
        armature=(0.01, 0.02),
        strength=(0.9, 1),
        backlash=0.005,
        offset=0.02,
        position_noise=0.002,
        velocity_noise=0.02,
    ),
    "arm-reach": Changes(
        latency_ms=(20, 50),
        mass=(1.1, 1.5),
        damping=(1, 4),
        friction=(0.3, 1),
        armature=(0.02, 0.1),
        strength=(0.8, 1.1),
        backlash=0.001,
        offset=0.01,
        position_noise=0.0002,
        velocity_noise=0.002,
    ),
    "quadruped": Changes(
        latency_ms=(20, 45),
        mass=(1.1, 1.5),
        damping=(0.1, 0.5),
        friction=(0.1, 0.4),
        armature=(0.005, 0.02),
        strength=(0.8, 1),
        backlash=0.005,
        offset=0.02,
        position_noise=0.001,
        velocity_noise=0.02,
    ),
}
LOG_SECONDS = 60


def write_real(name: str, seed: int, folder: Path, more_latency_ms: float = 0) -> Path:
    """The robot file of the "real" robot, which has the built-in's contract. A quadruped stands on the ground."""
    changes = CHANGES[name]
    random = np.random.default_rng([seed, 7])
    robot = find_robot(name, {}).robot
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "scene.xml").write_text(_real_scene(locate(robot.sim.scene), robot.joints, changes, random))
    values = {
        "extends": name,
        "latency_ms": round(random.uniform(*changes.latency_ms) + more_latency_ms, 1),
        "action_history": robot.past_actions,
        "sim": {
            "scene": "scene.xml",
            "motor_strength": {joint: round(random.uniform(*changes.strength), 3) for joint in robot.joints},
            "noise": {"joints": {"position": changes.position_noise, "velocity": changes.velocity_noise}},
        },
    }
    if robot.tools:  # nobody knows the real geometry
        values["tools"] = {tool: {"model": robot.sim.scene} for tool in robot.tools}
    (folder / "robot.yaml").write_text(dump_yaml(values))
    return folder / "robot.yaml"


def record(name: str, real: Path, seed: int, run: Path, seconds: float = LOG_SECONDS) -> Path:
    """Test motions, for which a quadruped is hung."""
    steps = round(seconds * find_robot(name, {}).robot.rate_hz)
    hang = ["--set=sim.hang=true"] if name == "quadruped" else []
    rtcontrol("record", real, "--excite", "--lockstep", "--steps", steps, "--seed", seed, "--out", run, *hang)
    return run


def write_fitted(name: str, real: Path, seed: int, folder: Path, seconds: float = LOG_SECONDS) -> Path:
    """Record the "real" robot, and fit the built-in to that. A quadruped's fitted file stands on the ground."""
    run = record(name, real, seed, folder / "test-motions", seconds)
    rtcontrol("identify", run, "--robot", name, "--out", folder / "fitted")
    return folder / "fitted" / "robot.yaml"


def _real_scene(path: Path, joints: list[str], changes: Changes, random: np.random.Generator) -> str:
    spec = mujoco.MjSpec.from_file(str(path))
    model = spec.compile()
    unit = np.degrees(1) if spec.compiler.degree else 1.0
    for name in joints:
        joint = spec.joint(name)
        factor = random.uniform(*changes.mass)
        for geom in joint.parent.geoms:
            geom.mass *= factor
        joint.damping[0] += random.uniform(*changes.damping)
        joint.frictionloss += random.uniform(*changes.friction)
        joint.armature += random.uniform(*changes.armature)
        joint.ref = unit * random.uniform(-changes.offset, changes.offset)
        _add_backlash(joint, unit * changes.backlash)
    # In a keyframe, each joint's play comes right after it.
    after = [model.joint(name).qposadr[0] + 1 for name in joints]
    for key, pose in zip(spec.keys, model.key_qpos, strict=True):
        key.qpos = np.insert(pose, after, 0.0)
    spec.compile()
    return spec.to_xml()


def _add_backlash(joint: Any, play: float) -> None:
    """As MuJoCo's manual has it: a second hinge with a small range. The encoder is on the motor's side."""
    hinge = joint.parent.add_joint(
        name=f"{joint.name}_backlash", axis=joint.axis, pos=joint.pos, range=[-play, play]
    )
    hinge.limited = mujoco.mjtLimited.mjLIMITED_TRUE
    hinge.damping[0] = 0.1 * joint.damping[0]
    hinge.armature = 0.1 * joint.armature
    hinge.solref_limit = [0.01, 1]
    hinge.solimp_limit[:2] = 0.99  # or a leg's load would press it far past its range
