"""Arms, and a way to play actions on them through the whole control loop."""

from pathlib import Path

import mujoco
import numpy as np
import pytest

from rtcontrol.catalog import find_robot
from rtcontrol.config.assets import locate
from rtcontrol.control.options import LoopOptions
from rtcontrol.control.recorder import Recorder
from rtcontrol.control.step import Session
from rtcontrol.lockstep import Lockstep
from rtcontrol.policies.runtime import FixedPolicy

SHARED_TOOLS = {"panda": "tcp", "so101": "gripperframe", "ur5e": "attachment_site", "ur5e_2f85": "pinch"}
LIFT = f"{Path(__file__).parents[2] / 'examples' / 'lift_demonstrator.py'}:lift"

_JOINTS = [
    ("pan", "0 0 0.1", "0 0 1"),
    ("shoulder", "0 0 0.12", "0 1 0"),
    ("elbow", "0 0 0.36", "0 1 0"),
    ("wrist_pitch", "0 0 0.34", "0 1 0"),
    ("wrist_roll", "0 0 0.04", "1 0 0"),
    ("wrist_yaw", "0 0 0.04", "0 0 1"),
]
URDF = "\n".join(
    [
        '<robot name="arm"><link name="link0"><visual><geometry><mesh filename="package://a/b.dae"/>',
        '</geometry></visual><collision><geometry><mesh filename="package://a/b.stl"/></geometry></collision></link>',
        *(
            f'<link name="link{number + 1}"/><joint name="{name}" type="revolute"><origin xyz="{origin}"/>'
            f'<parent link="link{number}"/><child link="link{number + 1}"/><axis xyz="{axis}"/>'
            '<limit lower="-2.8" upper="2.8" velocity="3" effort="40"/></joint>'
            for number, (name, origin, axis) in enumerate(_JOINTS)
        ),
        '<link name="tcp"/><joint name="mount" type="fixed"><origin xyz="0 0 0.1"/>',
        '<parent link="link6"/><child link="tcp"/></joint>',
        '<link name="left"/><joint name="finger" type="prismatic"><parent link="link6"/><child link="left"/>',
        '<axis xyz="0 1 0"/><limit lower="0" upper="0.04" velocity="0.2" effort="30"/></joint></robot>',
    ]
)
"""The built-in arm, with meshes that are not there."""


def shared_arm(name):
    path = Path(__file__).parents[3] / "shared" / "arms" / name / f"{name}.xml"
    if not path.exists():
        pytest.skip("../shared/arms is absent")
    return path


def arm(changes=None, robot="arm-reach"):
    return find_robot(str(robot), {"safety.blend_seconds": 0, "episode_seconds": 1000} | (changes or {}))


class Truth:
    """Where MuJoCo itself puts the tool, in the world."""

    def __init__(self, description):
        self._model = mujoco.MjModel.from_xml_path(str(locate(description.robot.sim.scene)))
        self._data = mujoco.MjData(self._model)
        self._part = description.actions.tools[0]

    def __call__(self, joints):
        for name, position in zip(self._part.joints, joints, strict=False):
            self._data.joint(name).qpos = position
        mujoco.mj_kinematics(self._model, self._data)
        site = self._data.site(self._part.arm.settings.site)
        return site.xpos.copy(), site.xmat.reshape(3, 3).copy()


class Played(FixedPolicy):
    def __init__(self, description, seed=0):
        self.description = description
        self.action = np.zeros(description.actions.size, np.float32)
        self.notices = []
        self.recorder = Recorder(Session.begin(description, 0, "arm"), 0, None)
        options = LoopOptions(training=True, time_limit=True, arm=True, simulated=True)
        self.lockstep = Lockstep(description, self, self.recorder, options, seed, self.notices.append)
        self.loop = self.lockstep.loop
        self.commands = []
        while not self.loop.in_episode:
            self.lockstep.advance()

    def reset(self):
        pass

    def act(self, observation, image=None):
        self.observation = observation
        return self.action.copy()

    def play(self, action, ticks=1):
        self.action[:] = 0
        self.action[: len(action)] = action
        for _ in range(ticks):
            self.lockstep.advance()
            self.commands.append(self.loop.machine.limiter.last_command.copy())

    def __getitem__(self, source):
        return self.loop.readings.values[self.description.layout.fields[source]].copy()
