"""The contract: what a policy or a set of steps must share with a robot to mean the same there."""

from typing import Any

import numpy as np

from rtcontrol.config.description import Description
from rtcontrol.config.loading import Values
from rtcontrol.config.relative import origins_in
from rtcontrol.config.schema.base import VIEW_KEYS
from rtcontrol.config.schema.running import CALLING_KEYS
from rtcontrol.config.values import compact
from rtcontrol.errors import UserError

Contract = dict[str, Any]
"""Robot-file keys, such as `observation.1.scale`, and their values as plain data."""

_KEPT_BY_POLICY = ("action_history", "observe_last_command")
_OF_A_BASE = tuple(f"base.{key}" for key in ("digest", *VIEW_KEYS))


def contract_of(description: Description) -> Contract:
    robot = description.robot
    actions = description.actions
    plan = description.observation
    contract: Contract = {
        "rate_hz": robot.rate_hz,
        "delay": robot.delay,
        "action_history": plan.past_actions,
        "observe_last_command": plan.reads_last_command,
        "observation_size": plan.size,
    }
    for number, term in enumerate(plan.terms):
        contract |= {f"observation.{number}.{key}": value for key, value in term.contract.items()}
    if description.images:
        contract |= description.images.contract()
    if robot.history.length > 1 or robot.history.ages:
        history = robot.history.model_dump(exclude_none=True)
        contract |= {f"history.{key}": value for key, value in history.items()}
    if robot.max_action_ticks > 1:
        contract["max_action_seconds"] = robot.max_action_seconds
    if robot.actions:
        contract["actions"] = list(robot.actions)
    if robot.moved_joints != robot.joints:
        contract["policy_joints"] = robot.moved_joints
    for part in actions.parts:
        contract |= part.contract()
    if description.has_base or description.added_terms:
        stated = robot.base.model_dump(
            by_alias=True, exclude_none=True, include=set(VIEW_KEYS), warnings=False
        )
        contract |= {f"base.{key}": value for key, value in stated.items()}
    if base := description.spaces.base:
        contract |= {"base.digest": robot.base.digest, "base.bound": compact(np.array(base.bound))}
        called = robot.policy.model_dump(exclude_defaults=True, include=set(CALLING_KEYS), warnings=False)
        contract |= {f"policy.{key}": value for key, value in called.items()}
    return contract


def differences(left: Contract, right: Contract, titles: tuple[str, str]) -> str | None:
    """The keys that differ, side by side, or None if the contracts agree."""
    keys = [key for key in {**left, **right} if left.get(key) != right.get(key)]
    if not keys:
        return None
    rows = [("", *titles)] + [(str(key), _shown(left, key), _shown(right, key)) for key in keys]
    widths = [max(len(row[column]) for row in rows) for column in (0, 1)]
    return "\n".join(f"  {key:{widths[0]}}  {one:{widths[1]}}  {other}" for key, one, other in rows)


def _shown(contract: Contract, key: str) -> str:
    part, _, name = str(key).rpartition(".")
    counts_from_pose = name == "relative_to" and contract.get(f"{part}.relative")
    text = str(contract.get(key, "pose" if counts_from_pose else "-"))
    return f"{text:.60}" if key == "base.observation" else text


def memory_advice(robot: Contract, learner: Contract) -> str:
    """Latency and slew may differ between robots, but they set the defaults of two keys that may not."""
    flags = [
        f"--set {key}={str(learner[key]).lower()}"
        for key in _KEPT_BY_POLICY
        if robot.get(key) != learner[key]
    ]
    return (
        f"\nWhere latency_ms or safety.slew is the cause, give the robot {' '.join(flags)}" if flags else ""
    )


def fit(description: Description, contract: Contract, source: str) -> Description:
    """The robot as a trained policy sees it, with the policy's own memory of actions and commands, and its base."""
    kept = {key: contract.get(key) for key in (*_KEPT_BY_POLICY, *_OF_A_BASE)}
    if "base.digest" in contract:
        kept |= {f"policy.{key}": contract.get(f"policy.{key}") for key in CALLING_KEYS}
        if description.robot.base.bound is None:
            kept["base.bound"] = contract.get("base.bound")
    fitted = description.changed(kept | origins_in(contract, description))
    found = contract_of(fitted)
    table = differences(contract, found, ("policy", "robot"))
    if table:
        has_another_bound = contract.get("base.bound") != found.get("base.bound")
        advice = "\nA correction keeps the bound that it was learned with" * has_another_bound
        raise UserError(f"{source} does not fit the robot '{description.robot.name}':\n{table}{advice}")
    return fitted


def refuse_keys_of_a_base(assignments: Values, description: Description) -> None:
    """A bound that was set and did nothing would be relied on."""
    keys = [key for key in assignments if key.split(".")[0] == "base"]
    if keys and not description.has_base:
        raise UserError(
            f"--set {keys[0]}: there is no base here. `train` gets one by --base, and an export that has "
            "merged its base keeps what it was learned with"
        )


def as_described(description: Description) -> Description:
    """The robot for a policy without a contract: x holds only what the file spells out."""
    robot = description.robot
    return description.changed(
        {
            "action_history": robot.action_history or 0,
            "observe_last_command": bool(robot.observe_last_command),
        }
        | dict.fromkeys(_OF_A_BASE)
        | origins_in({}, description)
    )


def latency_warning(description: Description) -> str | None:
    robot = description.robot
    if robot.past_actions >= robot.actions_in_flight:
        return None
    return (
        f"the policy sees its last {robot.past_actions} actions, but delay and latency_ms "
        f"keep up to {robot.actions_in_flight} in flight: it may act worse than it did in training"
    )
