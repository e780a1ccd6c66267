"""One of the robot file's `tools`, with the joints that move it."""

from functools import cached_property
from typing import TYPE_CHECKING

from rtcontrol.config.assets import locate
from rtcontrol.config.schema import Action, Robot
from rtcontrol.errors import UserError, unknown
from rtcontrol.extras import require

if TYPE_CHECKING:
    from rtcontrol.kinematics.chain import Chain


class Arm:
    """Its model is read when it is first needed, so a learner or a report needs neither the file nor MuJoCo."""

    def __init__(self, robot: Robot, name: str) -> None:
        self.name = name
        self.key = f"tools.{name}"
        self.settings = tool = (robot.tools or {})[name]
        moved = [part.joints for key, part in robot.parts.items() if moved_tool(robot, key, part) == name]
        joints = tool.joints or next(iter(moved), None)
        if not joints:
            raise ValueError(f"{self.key}.joints: no action moves this tool, so list the joints that do")
        if len(moved) > 1 or (moved and moved[0] != joints):
            raise ValueError(f"{self.key}: one action must have all of its joints, in the same order")
        self.joints = joints
        model = tool.model or robot.sim.scene
        if not model:
            raise ValueError(f"{self.key}.model: name the arm's URDF or MuJoCo scene")
        self._model = model

    def load(self) -> None:
        """Read the model now. Raises UserError."""
        _ = self.chain

    @cached_property
    def chain(self) -> "Chain":
        require("sim", "a tool's kinematics", only="mujoco")
        from rtcontrol.kinematics.chain import Chain
        from rtcontrol.kinematics.models import load_geometry

        path = locate(self._model)
        model = load_geometry(path, f"{self.key}.model")
        try:
            return Chain(model, self.settings.site, self.settings.base, self.joints)
        except ValueError as error:
            raise UserError(f"{self.key}: in {path}, {error}") from None


def moved_tool(robot: Robot, key: str, part: Action) -> str | None:
    """The name of the tool that this part of the action moves, if it moves one."""
    if part.tool is None:
        return None
    if not robot.tools:
        raise ValueError(f"{key}.tool: say where the tool is, as in `tools: {{tool: {{site: tcp}}}}`")
    if part.tool.name is None and len(robot.tools) > 1:
        raise ValueError(f"{key}.tool.name: say which of {', '.join(robot.tools)} it moves")
    name = part.tool.name or next(iter(robot.tools))
    if name not in robot.tools:
        raise ValueError(f"{key}.tool.name: {unknown('tool', name, robot.tools)}")
    return name
