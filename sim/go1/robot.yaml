# A Unitree Go1, as the joystick policy of Google DeepMind's MuJoCo Playground sees it.
# The policy and the scene are not shipped: give the scene with `--set sim.scene=PATH`.
name: go1
rate_hz: 50
tick: sensor
delay: 0
episode_seconds: 10
default_pose: [0.1, 0.9, -1.8, -0.1, 0.9, -1.8, 0.1, 0.9, -1.8, -0.1, 0.9, -1.8]
sensors:
  joints: {topic: joint_states, type: JointState}
  imu: {topic: imu, type: Imu, site: imu}
  odom: {topic: odom, type: Odometry, site: imu}
observation:
  - {from: odom.linear_velocity}
  - {from: imu.angular_velocity}
  - {from: imu.orientation, as: projected_gravity}
  - {from: joints.position, offset: default_pose}
  - {from: joints.velocity}
  - {from: previous_action}
  - {from: constant, value: [1, 0, 0]}  # wanted forward speed, sideways speed and yaw rate
action:
  topic: commands
  interface: position
  joints: [FR_hip_joint, FR_thigh_joint, FR_calf_joint, FL_hip_joint, FL_thigh_joint, FL_calf_joint,
           RR_hip_joint, RR_thigh_joint, RR_calf_joint, RL_hip_joint, RL_thigh_joint, RL_calf_joint]
  offset: default_pose
  scale: 0.5
  low: [-0.863, -0.686, -2.818, -0.863, -0.686, -2.818, -0.863, -0.686, -2.818, -0.863, -0.686, -2.818]
  high: [0.863, 4.501, -0.888, 0.863, 4.501, -0.888, 0.863, 4.501, -0.888, 0.863, 4.501, -0.888]
safety:
  stop: hold
  blend_seconds: 0.5
  soft: {tilt: 1.0}  # a fall
task: walk_forward
sim: {keyframe: home}
