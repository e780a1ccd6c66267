"""The robot as a base policy sees it: the same sensors and actions, with the base's own observation."""

from typing import Any

from rtcontrol.config.loading import Values
from rtcontrol.config.schema import Robot, Term
from rtcontrol.config.schema.base import VIEW_KEYS
from rtcontrol.sensing.images import cameras

_HOW_IT_IS_SEEN = ("encoder", "stage", "keypoints", "history", "frames", "observed")


def values_for_base(robot: Robot) -> Values:
    """Raises ValueError."""
    values = robot.to_values()
    section = values.pop("base")
    values |= {key: section[key] for key in VIEW_KEYS if key in section}
    if robot.base.observation:
        values["observation"] = _with_the_robots_pictures(robot.base.observation, robot)
    return values


def as_base_terms(robot: Robot) -> list[Values]:
    """A robot's observation in the form of `base.observation`, which names no encoder's file."""
    terms = []
    for term in robot.observation:
        camera = _camera(term, robot)
        if camera is None:
            terms.append(_values(term))
        elif term.encoder:
            terms.append({"from": f"{camera}.features"})
        elif term.observed is not False:
            terms.append({"from": term.source, "frames": term.frames})
    return terms


def _with_the_robots_pictures(terms: list[Term], robot: Robot) -> list[Values]:
    """There is one frame for both policies, so the base has every image term, and only logs those it does not read."""
    unread = [term for term in robot.observation if _camera(term, robot)]
    resolved = []
    for number, term in enumerate(terms):
        camera = _camera(term, robot)
        if camera is None:
            resolved.append(_values(term))
            continue
        own = next((one for one in unread if _camera(one, robot) == camera), None)
        wants_features = term.source == f"{camera}.features"
        if own is None or (wants_features and not own.encoder):
            raise ValueError(
                f"base.observation.{number}: the base reads {term.source}, so the robot's own observation "
                f"needs a term for that camera{', with the same `encoder`' * wants_features}"
            )
        if term.model_dump(exclude_defaults=True, warnings=False).keys() - {"source", "frames"}:
            raise ValueError(
                f"base.observation.{number}: a camera's term takes its keys from the robot's own term for that "
                "camera. State only `from`, and any `frames`"
            )
        unread.remove(own)
        resolved.append(_values(own) if wants_features else _picture(own) | {"frames": term.frames})
    return resolved + [_picture(term) | {"observed": False} for term in unread]


def _camera(term: Term, robot: Robot) -> str | None:
    name = term.source.partition(".")[0]
    return name if name in cameras(robot) else None


def _values(term: Term) -> dict[str, Any]:
    return term.model_dump(by_alias=True, exclude_none=True, warnings=False)


def _picture(term: Term) -> Values:
    return {key: value for key, value in _values(term).items() if key not in _HOW_IT_IS_SEEN}
