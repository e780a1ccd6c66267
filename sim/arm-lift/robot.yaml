# The arm of arm-reach with its gripper. The only reward is for lifting a cube, so it needs demonstrations.
extends: arm-reach
name: arm-lift
episode_seconds: 6
default_pose: {finger: 0.04}
sensors:
  goal: null
  cube: {topic: cube_pose, type: PoseStamped, site: cube}  # as a camera would track it
  scene: {topic: scene, type: Scene, bodies: [cube], contacts: {grip: [hand, cube]}}  # for the task alone
observation:
  - {from: tool.position, offset: [0.45, 0, 0.1], scale: 10}
  - {from: tool.linear_velocity, scale: 5}
  - {from: joints.position, joints: [finger], offset: 0.02, scale: 50}
  - {from: cube.position, as: difference, seen_from: tool, scale: 10}
actions:
  arm:
    tool:
      box: {low: [0.32, -0.13, 0.015], high: [0.58, 0.13, 0.22]}
  gripper:
    topic: gripper_controller/commands
    interface: position
    joints: [finger]
    choices: {open: 0.04, shut: 0}
task: lift_cube
sim: {scene: "package://rtcontrol/sim/arm-lift/scene.xml"}
