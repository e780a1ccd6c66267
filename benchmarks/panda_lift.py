"""Writes `arm-lift` for Menagerie's Panda, with its own servos and tendon gripper, and prints the robot file's path.

python benchmarks/panda_lift.py ../shared/arms/panda/panda.xml FOLDER
"""

import sys
from pathlib import Path
from xml.sax.saxutils import quoteattr

_SCENE = """<mujoco>
  <include file={panda}/>
  <worldbody>
    <geom type="plane" size="1 1 0.1"/>
    <body name="cube" pos="0.45 0 0.02">
      <freejoint/>
      <geom type="box" size="0.02 0.02 0.02" mass="0.05" rgba="0.85 0.15 0.12 1"/>
      <site name="cube" size="0.004" group="4"/>
    </body>
  </worldbody>
  <keyframe>
    <key name="ready" qpos="0 -0.1 0 -2.42 0 2.32 0.7853 0.04 0.04  0.45 0 0.02 1 0 0 0"/>
  </keyframe>
</mujoco>
"""
_ROBOT = """extends: arm-lift
name: panda-lift
default_pose: null
tools:
  tool: {base: link0}
observation:
  - {from: tool.position, offset: [0.45, 0, 0.1], scale: 10}
  - {from: tool.linear_velocity, scale: 5}
  - {from: joints.position, joints: [finger_joint1], offset: 0.02, scale: 50}
  - {from: cube.position, as: difference, seen_from: tool, scale: 10}
actions:
  arm:
    joints: [joint1, joint2, joint3, joint4, joint5, joint6, joint7]
    low: [-2.8, -1.7, -2.8, -3.0, -2.8, 0.05, -2.8]
    high: [2.8, 1.7, 2.8, -0.15, 2.8, 3.7, 2.8]
    tool:
      box: {high: [0.58, 0.13, 0.27]}
  gripper:
    joints: [finger_joint1]
reset: null
sim: {scene: scene.xml, keyframe: ready}
"""


def write_panda_lift(panda: Path, folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "scene.xml").write_text(_SCENE.format(panda=quoteattr(str(panda.resolve()))), encoding="utf-8")
    (folder / "robot.yaml").write_text(_ROBOT, encoding="utf-8")
    return folder / "robot.yaml"


if __name__ == "__main__":
    print(write_panda_lift(*map(Path, sys.argv[1:3])))
