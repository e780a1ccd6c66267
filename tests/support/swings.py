"""A robot of two links, whose every value can be set, and logs of its test motions."""

from pathlib import Path

import numpy as np
from support.robots import TWO_JOINTS

from rtcontrol.cli.excite import excite_in_lockstep
from rtcontrol.config.loading import with_assignments
from rtcontrol.config.yaml_text import dump_yaml
from rtcontrol.control.recorder import Recorder
from rtcontrol.control.step import Session

_SCENE = """<mujoco><option timestep="0.005" integrator="implicitfast" gravity="0 0 {gravity}"/>
  <default><joint axis="0 1 0" damping="{damping}" frictionloss="{friction}" armature="{armature}"/></default>
  <worldbody>{scenery}
    <body name="upper" pos="0 0 1"><joint name="left" ref="{offset_degrees}"/>
      <geom type="capsule" fromto="0 0 0 0 0 -0.3" size="0.02" mass="{mass}"/>
      <body name="lower" pos="0 0 -0.3"><joint name="right"/>
        <geom type="capsule" fromto="0 0 0 0 0 -0.3" size="0.02" mass="{mass}"/>
      </body>
    </body>
  </worldbody>
  <actuator>{actuators}</actuator>
</mujoco>"""
_NOMINAL = {
    "gravity": -9.81,
    "damping": 0.05,
    "friction": 0,
    "armature": 0.01,
    "mass": 0.5,
    "offset_degrees": 0,
}
_ACTUATORS = {
    "effort": "",
    "position": '<position joint="{}" kp="20" kv="1"/>',
    "velocity": '<velocity joint="{}" kv="2"/>',
}


def write_swing(name, changes=None, scenery="", **values):
    """`changes` are to the robot file, and `values` to the scene."""
    robot = with_assignments(TWO_JOINTS, changes or {})
    actuators = "".join(_ACTUATORS[robot["action"]["interface"]].format(joint) for joint in ("left", "right"))
    Path(f"{name}.xml").write_text(_SCENE.format(**_NOMINAL | values, actuators=actuators, scenery=scenery))
    robot.setdefault("sim", {})["scene"] = f"{name}.xml"
    Path(f"{name}.yaml").write_text(dump_yaml(robot))
    return f"{name}.yaml"


def excited(description, seconds, seed=0):
    """The steps."""
    session = Session.begin(description, 0, "test")
    data = bytearray()
    excite_in_lockstep(
        description, round(seconds * description.robot.rate_hz), seed, Recorder(session, 0, data.extend)
    )
    return np.frombuffer(data, session.dtype)
