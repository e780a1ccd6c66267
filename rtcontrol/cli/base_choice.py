"""From `--base POLICY` to a robot whose x serves both that policy and a correction to it."""

from itertools import count, takewhile
from pathlib import Path
from typing import Any

from rtcontrol.catalog import locate_policy
from rtcontrol.cli.printing import warn
from rtcontrol.config.base_view import as_base_terms
from rtcontrol.config.contract import Contract, as_described, contract_of, differences, fit
from rtcontrol.config.description import Description
from rtcontrol.config.loading import Values
from rtcontrol.config.relative import origins_in
from rtcontrol.config.schema import Term
from rtcontrol.config.schema.base import DEFAULT_BOUND
from rtcontrol.config.schema.running import CALLING_KEYS
from rtcontrol.errors import UserError
from rtcontrol.policies.opening import as_source, digest_of_base, find_base, open_base
from rtcontrol.policies.server.address import ServerAddress, server_address

_TERM_KEYS = {field.alias or name for name, field in Term.model_fields.items()}


def with_base(description: Description, name: str) -> Description:
    """The base keeps the observation that its contract or its own robot file states, or else has this robot's."""
    source: Path | ServerAddress
    contract = own = None
    if address := server_address(name):
        source = address
    else:
        found = locate_policy(name, {})
        source = found.path
        contract = found.label and found.label.contract
        own = None if contract else found.own_robot()
    if contract and "base.digest" in contract:
        raise UserError(
            f"--base: {name} is itself a correction, and is not merged with its base. Go on with its run by "
            "--init-from or --resume"
        )

    changes: Values = {"base.policy": str(source), "base.digest": digest_of_base(source), "policy.file": None}
    if own:
        own = as_described(own)
        contract = contract_of(own) | {
            "delay": description.robot.delay
        }  # it was not trained for the one stated
        changes |= _view_in(contract) | {"base.observation": as_base_terms(own.robot)}
        interface = own.robot.to_values()["policy"]
        changes |= {f"policy.{key}": interface.get(key) for key in CALLING_KEYS}
    elif contract:
        changes |= _view_in(contract)
    else:
        changes |= _stated_memory(description)
    robot = description.robot
    if robot.base.bound is None:
        changes["base.bound"] = DEFAULT_BOUND
    changes["action_history"] = max(robot.past_actions, changes["base.action_history"])
    changes["observe_last_command"] = robot.reads_last_command or changes["base.observe_last_command"]
    try:
        description = description.changed(changes | origins_in(contract or {}, description))
    except UserError as error:
        raise UserError(f"with --base {name}, {error}") from None
    if contract:
        _check(contract, description, name)
    if robot.base.observation not in (None, description.robot.base.observation):
        warn(f"base.observation is not used, since {name} says itself what it reads")
    return description


def with_base_of(
    run_robot: Description, description: Description, name: str | None, run: Path
) -> Description:
    """The robot as this run saw it. `name` may say where the run's base is now."""
    description = fit(description, contract_of(run_robot), f"the run {run}")
    if not run_robot.has_base:
        if name:
            raise UserError(
                f"--base: {run} corrects no policy. To correct its own, use --base {run} in a new run"
            )
        return description
    where = run_robot.robot.base.policy
    if name:
        where = name if server_address(name) else str(locate_policy(name, {}).path)
    description = description.changed({"base.policy": where})
    find_base(description)
    return description


def prove_base(description: Description) -> None:
    """Before a run folder is made, or anything moves."""
    assert description.base
    with open_base(description) as base:
        as_source(base, description.base)


def _stated_memory(description: Description) -> Values:
    """For a policy that says nothing of itself, x holds only what the robot file spells out."""
    robot = description.robot
    base = robot.base
    past_actions = robot.action_history if base.action_history is None else base.action_history
    reads_command = (
        robot.observe_last_command if base.observe_last_command is None else base.observe_last_command
    )
    return {"base.action_history": past_actions or 0, "base.observe_last_command": bool(reads_command)}


def _view_in(contract: Contract) -> Values:
    """The keys of `base` that give it the observation of this contract."""
    terms = [
        {key: value for key, value in term.items() if key in _TERM_KEYS}
        for term in _numbered(contract, "observation")
    ]
    terms = [
        {"from": term["from"]} if str(term.get("from")).endswith(".features") else term for term in terms
    ]
    for image in _numbered(contract, "images"):
        if "encoder" not in image and image.get("observed") is not False:
            terms.append({"from": image.get("from"), "frames": contract.get("images.frames")})
    return {
        "base.observation": terms,
        "base.history": _section(contract, "history"),
        "base.action_history": contract.get("action_history") or 0,
        "base.observe_last_command": bool(contract.get("observe_last_command")),
    }


def _section(contract: Contract, name: str) -> dict[str, Any]:
    return {
        key.removeprefix(f"{name}."): value for key, value in contract.items() if key.startswith(f"{name}.")
    }


def _numbered(contract: Contract, name: str) -> list[dict[str, Any]]:
    return list(takewhile(bool, (_section(contract, f"{name}.{number}") for number in count())))


def _check(contract: Contract, description: Description, name: str) -> None:
    """A base that sees no picture does not mind which ones are taken."""
    assert description.base
    is_blind = not any("encoder" in one or "observed" not in one for one in _numbered(contract, "images"))
    ignored = ("base.", "images.") if is_blind else ("base.",)
    wanted, found = (
        {key: value for key, value in one.items() if not key.startswith(ignored)}
        for one in (contract, contract_of(description.base))
    )
    if table := differences(wanted, found, ("base", "robot")):
        raise UserError(f"--base: {name} does not fit the robot '{description.robot.name}':\n{table}")
