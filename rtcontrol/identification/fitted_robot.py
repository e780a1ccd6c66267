"""The fitted robot file."""

import os
from pathlib import Path

from rtcontrol.config.assets import builtin_robots
from rtcontrol.config.description import Description
from rtcontrol.config.loading import Values, read_robot_file, with_assignments
from rtcontrol.config.yaml_text import dump_yaml
from rtcontrol.identification.plant import Kind
from rtcontrol.identification.result import Estimate, Fit

_HEAD = "# Written by `rtcontrol identify`. report.html shows how well it predicts the robot.\n"
_LEAST_NOISE = 1e-6
"""Less is the rounding of a log."""
_DEVIATIONS = 2
_WIDEST_FACTORS = 0.1, 3.0
_MOST_OF_A_STEP = 0.99


def fitted_robot(fit: Fit, given: Path, assignments: Values, folder: Path, scene: str) -> str:
    """The text of a file in `folder` that extends the given one. `scene` is relative to that folder."""
    parent = read_robot_file(given)
    wanted = with_assignments(parent, assignments)
    robot = fit.plant.description.robot
    if fit.latency.is_determined:
        wanted["latency_ms"] = latency_ms(fit)
    if Description(wanted).robot.past_actions != robot.past_actions:
        wanted["action_history"] = robot.past_actions  # or the latency would change the contract
    for tool in wanted.get("tools", {}).values():
        tool.setdefault(
            "model", robot.sim.scene
        )  # the real robot works out its tools' poses without the offsets

    sim = wanted["sim"]
    sim["scene"] = scene
    for source, deviation in fit.noise.items():
        sensor, _, field = source.partition(".")
        if deviation > _LEAST_NOISE or field in robot.sim.noise.get(sensor, {}):
            sim.setdefault("noise", {}).setdefault(sensor, {})[field] = float(f"{round(deviation, 9):.2g}")
    for joint, own in fit.joints.items():
        if Kind.STRENGTH in own and own[Kind.STRENGTH].is_determined:
            sim.setdefault("motor_strength", {})[fit.name_of(joint)] = round(own[Kind.STRENGTH].value, 4)
    sim.setdefault("randomize", {})["joints"] = {
        fit.name_of(joint): _ranges(fit, joint) for joint in fit.joints
    }

    names = [name for name, path in builtin_robots().items() if path == given]
    extends = names[0] if names else os.path.relpath(given.resolve(), folder.resolve())
    return _HEAD + dump_yaml({"extends": extends} | _changes(parent, wanted), width=110)


def latency_ms(fit: Fit) -> float | list[float]:
    """The simulator rounds down to whole steps, so a range runs up to the end of its last one."""
    low, high = fit.latency_steps
    step_ms = fit.plant.step_seconds * 1000
    lowest = round(low * step_ms + 4.9e-7, 6)
    return lowest if low == high else [lowest, round((high + _MOST_OF_A_STEP) * step_ms, 3)]


def _ranges(fit: Fit, joint: int) -> dict[str, list[float]]:
    ranges = {}
    for kind, estimate in fit.joints[joint].items():
        value = estimate.value
        if kind is Kind.DAMPING:  # the factor is on the joint's own, without its servo's
            strength = fit.joints[joint].get(Kind.STRENGTH, Estimate(1, 1, 0, False)).value
            value -= strength * fit.plant.servo_damping(joint)
        if kind is not Kind.OFFSET and value > 0:
            share = _DEVIATIONS * estimate.deviation / value
            low, high = _WIDEST_FACTORS
            ranges[kind.value] = [round(max(1 - share, low), 3), round(min(1 + share, high), 3)]
    return ranges


def _changes(parent: Values, wanted: Values) -> Values:
    """What a file that extends `parent` must say to be `wanted`."""
    changes: Values = dict.fromkeys(key for key in parent if key not in wanted)
    for key, value in wanted.items():
        if value != parent.get(key):
            is_section = isinstance(value, dict) and isinstance(parent.get(key), dict)
            changes[key] = _changes(parent[key], value) if is_section else value
    return changes
