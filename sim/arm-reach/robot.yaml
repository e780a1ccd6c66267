# An arm that moves its tool to a goal, which is drawn anew for each episode.
name: arm-reach
rate_hz: 10
delay: 1
episode_seconds: 4
default_pose: {pan: 0, shoulder: 0.4, elbow: 1.5, wrist_pitch: 1.2416, wrist_roll: 0, wrist_yaw: 0}
sensors:
  joints: {topic: joint_states, type: JointState}
  goal:
    topic: goal
    type: Goal
    achieved: tool.position
    tolerance: 0.02
    low: [0.32, -0.15, 0.05]
    high: [0.58, 0.15, 0.3]
tools:
  tool: {site: tcp, base: base}
observation:
  - {from: tool.position, offset: [0.45, 0, 0.15], scale: 10}
  - {from: tool.linear_velocity, scale: 5}
  - {from: goal.error, scale: 10}
actions:
  arm:
    topic: arm_controller/commands
    interface: position
    joints: [pan, shoulder, elbow, wrist_pitch, wrist_roll, wrist_yaw]
    low: [-2.7, -1.1, 0.1, -2.1, -1.6, -2.8]
    high: [2.7, 1.6, 2.6, 2.1, 1.6, 2.8]
    tool:
      step: 0.025
      box: {low: [0.3, -0.17, 0.015], high: [0.6, 0.17, 0.32]}
safety: {blend_seconds: 0}  # steps begin at the measured pose
task: approach_goal
reset:
  home: {pose: default_pose, speed: 0.5}
sim: {scene: "package://rtcontrol/sim/arm-reach/scene.xml", keyframe: home}
