"""What a `relative` step is added to, where the robot file does not say. Whatever was trained or recorded decides."""

from rtcontrol.config.description import Description
from rtcontrol.config.loading import Values


def state_origins(values: Values, origin: str) -> None:
    """Give this `relative_to` to each relative part of a robot file's values that has none."""
    named = values.get("actions")
    for part in values.get("action"), *(named.values() if isinstance(named, dict) else ()):
        if isinstance(part, dict) and part.get("relative"):
            part.setdefault("relative_to", origin)


def origins_in(contract: Values, description: Description) -> Values:
    """The assignments that take them from a contract. One that names none counts from the pose."""
    return {
        f"{key}.relative_to": contract.get(f"{key}.relative_to", "pose")
        for key, part in description.robot.parts.items()
        if part.relative and part.relative_to is None
    }
