# A 12 kg quadruped that learns to walk from scratch. A step's reward is its forward speed in m/s, lessened by turning.
name: quadruped
rate_hz: 20
tick: sensor
delay: 1
episode_seconds: 20
default_pose: [0, 0.8, -1.6, 0, 0.8, -1.6, 0, 0.8, -1.6, 0, 0.8, -1.6]
sensors:
  joints: {topic: joint_states, type: JointState}
  imu: {topic: imu, type: Imu, site: imu}
  odom: {topic: odom, type: Odometry, site: imu}
observation:
  - {from: odom.linear_velocity}
  - {from: imu.angular_velocity, scale: 0.25}
  - {from: imu.orientation, as: projected_gravity}
  - {from: joints.position, offset: default_pose}
  - {from: joints.velocity, scale: 0.1}
action:
  topic: commands
  interface: position
  joints: [front_left_roll, front_left_pitch, front_left_knee, front_right_roll, front_right_pitch, front_right_knee,
           rear_left_roll, rear_left_pitch, rear_left_knee, rear_right_roll, rear_right_pitch, rear_right_knee]
  # Close around the standing pose, so that random actions seldom throw it over.
  low: [-0.15, 0.4, -2, -0.15, 0.4, -2, -0.15, 0.4, -2, -0.15, 0.4, -2]
  high: [0.15, 1.2, -1.2, 0.15, 1.2, -1.2, 0.15, 1.2, -1.2, 0.15, 1.2, -1.2]
  smoothing_seconds: 0.04
safety:
  stop: hold
  blend_seconds: 0.5
  soft: {tilt: 0.8}  # a fall
task: walk_straight
sim: {scene: "package://rtcontrol/sim/quadruped/scene.xml", keyframe: standing}
