"""The robot file's JSON Schema, with which editors complete and check its keys."""

from typing import Any

from rtcontrol.config.schema import Robot


def robot_json_schema() -> dict[str, Any]:
    return Robot.model_json_schema()
