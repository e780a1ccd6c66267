"""POLICY for the commands that take a server as well as a file."""

from collections.abc import Callable
from pathlib import Path

from rtcontrol.catalog import find_policy, find_robot
from rtcontrol.config.contract import as_described
from rtcontrol.config.description import Description
from rtcontrol.config.loading import Values
from rtcontrol.errors import UserError
from rtcontrol.policies.server.address import ServerAddress, server_address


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
