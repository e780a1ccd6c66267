"""Finding and checking the policies that a robot file's modes name, before any process starts."""

from pathlib import Path

from rtcontrol.catalog import find_policy
from rtcontrol.cli.printing import warn
from rtcontrol.cli.rehearsal import rehearse
from rtcontrol.config.contract import as_described, fit
from rtcontrol.config.description import Description
from rtcontrol.config.other_policies import as_a_mode
from rtcontrol.errors import UserError
from rtcontrol.launcher.graph import ModePolicy
from rtcontrol.policies.opening import load_mode_policy
from rtcontrol.policies.policy_file import is_torchscript, read_label


def mode_policies(robot: Description) -> dict[str, ModePolicy]:
    """By mode, and without the policy that is being deployed."""
    if robot.modes is None:
        return {}
    policies = {}
    descriptions = {robot.modes.own.name: robot}
    for name, policy in robot.modes.other_policies.items():
        try:
            path, other = _find(policy, robot)
            descriptions[name] = fitted = as_a_mode(other, robot)
            if not is_torchscript(
                path
            ):  # the policy node checks either kind, and torch is slow to load twice
                load_mode_policy(path, fitted)
            rehearse(fitted, simulated=False, view=False)
        except UserError as error:
            raise UserError(f"modes.{name}.policy: {error}") from None
        policies[name] = ModePolicy(robot=fitted.robot.to_values(), policy_file=str(path))
    for name, description in descriptions.items():
        if robot.modes.by_name[name].settings.then and not description.motion:
            raise UserError(f"modes.{name}.then: this policy has no `motion`, so it never ends")
    return policies


def _find(name: str, robot: Description) -> tuple[Path, Description]:
    """A policy file by itself is one more policy for the robot file that names it."""
    path = Path(name)
    if not (path.is_absolute() and path.is_file()) or path.suffix.lower() in (".yaml", ".yml"):
        return find_policy(name, None, {}, warn)
    label = read_label(path)
    return path, fit(robot, label.contract, name) if label else as_described(robot)
