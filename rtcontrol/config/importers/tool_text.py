"""The robot file and the task of an arm whose action moves its tool."""

import numpy as np

from rtcontrol.config.importers.cautious import Caution
from rtcontrol.config.importers.draft import Draft
from rtcontrol.config.importers.robot_text import RobotText, flow

_REAL_STEP = 0.01
_TURN = 6.2832
"""The furthest that a joint without ends may go."""
_TASK = '''"""What the arm is to learn. docs/tasks.md explains goals, and lists every method."""

import math

from rtcontrol import GoalTask


class MyTask(GoalTask):
    # Each episode has a goal between the `low` and `high` of the robot file's sensor `goal`.
    # It has succeeded if it ends with the tool within that sensor's `tolerance`.

    def goal_reward(self, achieved, goal):
        # The first half leads to the goal from afar, and the second pays for the last centimetres.
        distance = math.dist(achieved, goal) / self.tolerance
        return (math.exp(-distance / 8) + math.exp(-distance)) / 2
'''
_START = """
    def start_pose(self, rng):
        # Where the simulator starts each episode.
        return self.robot.default_pose
"""


def tool_task_text(draft: Draft) -> str:
    assert draft.tool
    return _TASK + _START * bool(draft.sim and draft.tool.starts_elsewhere)


class ToolRobotText(RobotText):
    episode_seconds = 4
    blend = "blend_seconds: 0  # steps begin at the measured pose. A tool would stand still for this long"

    def __init__(self, name: str, draft: Draft, joints: list[Caution]) -> None:
        super().__init__(name, draft, joints)
        assert draft.tool
        self._tool = draft.tool
        self._middle = np.add(draft.tool.low, draft.tool.high) / 2
        self._sides = np.subtract(draft.tool.high, draft.tool.low)

    def _corners(self, share: float) -> dict[str, list[float]]:
        half = share * self._sides / 2
        return {
            "low": (self._middle - half).round(3).tolist(),
            "high": (self._middle + half).round(3).tolist(),
        }

    def _sensors(self) -> list[str]:
        goal = {"topic": "goal", "type": "Goal", "achieved": "tool.position", "tolerance": 0.02}
        tool = {"site": self._tool.site, "base": self._tool.base} | (
            {"model": self._tool.model} if self._tool.model else {}
        )
        return [
            *super()._sensors(),
            "  # The task draws a goal for each episode, until one comes on this topic.",
            f"  goal: {flow(goal | self._corners(0.9))}",
            "",
            "tools:  # each has a position, an orientation and their velocities, which follow from its joints",
            f"  tool: {flow(tool)}",
        ]

    def _observation(self) -> list[str]:
        has_velocities = self._draft.has_velocities
        fingers = [one.joint.name for one in self._joints if one not in self._arm]
        terms = [
            f"tool.position, offset: {flow(self._middle.round(3).tolist())}, scale: 10",
            *["tool.linear_velocity, scale: 5"] * has_velocities,
            "goal.error, scale: 10",
            *[f"joints.position, joints: {flow(fingers)}"] * bool(fingers),
        ]
        return [
            "observation:  # what the policy sees, besides its own last actions",
            *(f"  - {{from: {term}}}" for term in terms),
            *["history: {length: 2}  # the joints report no velocity, and two ticks show it"]
            * (not has_velocities),
            *["observe_last_command: false  # steps keep within the slew by themselves"] * self._is_real,
        ]

    def _motion(self, joints: list[Caution]) -> list[str]:
        step = round(float(self._sides.max()) / 12, 3)
        step = min(step, _REAL_STEP) if self._is_real else step
        return [
            "# The range is short of each joint's ends. It is the box that keeps the arm near its work.",
            f"low: {self._each(lambda one: max(one.inner[0], one.pose - _TURN), joints)}",
            f"high: {self._each(lambda one: min(one.inner[1], one.pose + _TURN), joints)}",
            "tool:  # an action is a step of the tool along x, y and z. It keeps its orientation",
            f"  step: {flow(step)}  # the largest, in metres",
            "  # turn: {z: 0.1}  # lets the policy turn it too, in radians",
            f"  box: {flow(self._corners(1))}  # in the frame of the tool's base. It avoids nothing inside",
            *self._force(),
        ]

    def _force(self) -> list[str]:
        if "wrench" not in self._draft.sensors:
            return []
        return [
            "  # force: {sensor: wrench, limit: 20}  # first check its `frame` and `reversed`: see docs/tools.md"
        ]

    def _safety(self) -> list[str]:
        # In the simulator, the tool's own max_joint_speed is limit enough.
        return [line for line in super()._safety() if self._is_real or not line.startswith("  slew:")]

    def _action(self) -> list[str]:
        return [
            *super()._action(),
            "",
            "# operator:  # a gamepad, to record demonstrations and to take over while button 4 is held",
            "#   joy: {button: 4, axes: {tool.x: 1, tool.y: 0, tool.z: 4}"
            + ", choices: {open: 0, shut: 1}" * (self._arm != self._joints)
            + "}",
        ]
