"""The text of a task to fill in. It runs as it stands."""

from rtcontrol.config.importers.cautious import Caution
from rtcontrol.config.importers.draft import Draft

_HEAD = '''"""What the robot is to learn. docs/tasks.md lists every method."""

{imports}from rtcontrol import Task
{constants}

class MyTask(Task):
    # `before` and `after` are the sensors at the two ends of a step, and `command` is what the robot was sent.

    def reward(self, before, command, after):
        # Put your own here. Where an episode can end early, keep it above 0, or ending it will pay.
{reward}

    def terminated(self, before, command, after):
        # True ends the episode, by success or failure. The time limit and safety.soft are applied for you.
        return False
'''
_REACH = """        errors = [after.joint("joints.position", joint) - goal for joint, goal in GOAL.items()]
        return math.exp(-5 * math.hypot(*errors) / math.sqrt(len(errors)))"""


def task_text(draft: Draft, joints: list[Caution]) -> str:
    if "odom" in draft.sensors:
        return _HEAD.format(
            imports="",
            constants="",
            reward='        return after["odom.linear_velocity"][0]  # forward speed',
        )
    if not joints:
        return _HEAD.format(imports="", constants="", reward="        return 0.0")
    goal = "".join(f"    {one.joint.name!r}: {one.goal:.4g},\n" for one in joints)
    return _HEAD.format(
        imports="import math\n\n",
        constants=f"\n# A pose to reach, as an example.\nGOAL = {{\n{goal}}}\n",
        reward=_REACH,
    )
