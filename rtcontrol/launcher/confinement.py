"""Keeping a simulated run's ROS traffic on this computer."""

from collections.abc import Mapping

from rtcontrol.errors import UserError

_RANGE = "ROS_AUTOMATIC_DISCOVERY_RANGE"
_LOCALHOST_ONLY = "ROS_LOCALHOST_ONLY"
_DISCOVERY_SERVERS = ("ROS_DISCOVERY_SERVER", "ROS2_EASY_MODE")
# Each of these can name other computers, which are then called whatever the range.
_PEER_SETTINGS = (
    "ROS_STATIC_PEERS",
    *_DISCOVERY_SERVERS,
    "FASTRTPS_DEFAULT_PROFILES_FILE",
    "FASTDDS_DEFAULT_PROFILES_FILE",
    "FASTDDS_ENVIRONMENT_FILE",
    "CYCLONEDDS_URI",
)


def refuse_unconfinable(variables: Mapping[str, str]) -> None:
    if _uses_zenoh(variables):
        raise UserError(
            "a simulated run must stay on this computer, but rmw_zenoh joins a router that may reach the "
            "robot. For this command, set RMW_IMPLEMENTATION=rmw_fastrtps_cpp"
        )


def confined(variables: Mapping[str, str]) -> dict[str, str]:
    """An open range is overridden: sourcing ROS sets one, so it does not show that the user wants it."""
    refuse_unconfinable(variables)
    kept = {name: value for name, value in variables.items() if name not in _PEER_SETTINGS}
    kept[_RANGE] = "LOCALHOST"
    kept[_LOCALHOST_ONLY] = "1"  # all that Humble reads
    kept["SKIP_DEFAULT_XML_FILE"] = "1"  # or Fast DDS reads a profile from the working folder
    if variables.get("ROS_DISTRO") == "jazzy":  # it would warn of the old name in every process
        del kept[_LOCALHOST_ONLY]
    return kept


def visibility_warning(variables: Mapping[str, str]) -> str | None:
    """What the user's other programs need in order to see a confined run, where they lack it."""
    changes = [f"unset {name}" for name in _DISCOVERY_SERVERS if variables.get(name)]
    if variables.get("ROS_DISTRO") == "humble" and variables.get(_LOCALHOST_ONLY) != "1":
        changes.append(f"set {_LOCALHOST_ONLY}=1")
    if not changes:
        return None
    return (
        f"the simulated robot stays on this computer. For other commands to see it, {' and '.join(changes)}"
    )


def is_confined(variables: Mapping[str, str]) -> bool:
    """Whether these settings, as they are, surely keep discovery on this computer."""
    if _uses_zenoh(variables) or any(map(variables.get, _PEER_SETTINGS)):
        return False
    distribution = variables.get("ROS_DISTRO")
    by_old_name = distribution in ("humble", "jazzy") and variables.get(_LOCALHOST_ONLY) == "1"
    by_range = distribution != "humble" and variables.get(_RANGE) in ("LOCALHOST", "OFF")
    return by_old_name or by_range


def _uses_zenoh(variables: Mapping[str, str]) -> bool:
    return variables.get("RMW_IMPLEMENTATION", "").startswith("rmw_zenoh")
