# A Unitree Go2, through its own LowState and LowCmd. It has not met hardware: see docs/unitree.md.
# Make the pose, the observation, the scale and the gains those of your policy.
name: unitree-go2
rate_hz: 50
delay: 0
default_pose: [0, 0.8, -1.5, 0, 0.8, -1.5, 0, 0.8, -1.5, 0, 0.8, -1.5]
sensors:
  joints:
    topic: /lowstate
    type: unitree_go/LowState
    rate_hz: 500
    # In the order of the SDK's motors.
    joints: [FR_hip_joint, FR_thigh_joint, FR_calf_joint, FL_hip_joint, FL_thigh_joint, FL_calf_joint,
             RR_hip_joint, RR_thigh_joint, RR_calf_joint, RL_hip_joint, RL_thigh_joint, RL_calf_joint]
    fields: {position: "motor_state[0:12].q", velocity: "motor_state[0:12].dq"}
  imu:
    topic: /lowstate
    type: unitree_go/LowState
    rate_hz: 500
    fields:
      orientation: ["imu_state.quaternion[1:4]", "imu_state.quaternion[0]"]  # Unitree has w first
      angular_velocity: "imu_state.gyroscope[0:3]"
  wish: {topic: /cmd_vel, type: Twist}
observation:
  - {from: imu.angular_velocity, scale: 0.25}
  - {from: imu.orientation, as: projected_gravity}
  - {from: wish.planar}
  - {from: joints.position, offset: default_pose}
  - {from: joints.velocity, scale: 0.05}
  - {from: previous_action}
action:
  topic: /lowcmd
  type: unitree_go/LowCmd
  checksum: unitree
  interface: position
  joints: [FR_hip_joint, FR_thigh_joint, FR_calf_joint, FL_hip_joint, FL_thigh_joint, FL_calf_joint,
           RR_hip_joint, RR_thigh_joint, RR_calf_joint, RL_hip_joint, RL_thigh_joint, RL_calf_joint]
  fields: "motor_cmd[0:12].q"
  gains: {kp: 20, kd: 0.5, kp_fields: "motor_cmd[0:12].kp", kd_fields: "motor_cmd[0:12].kd"}
  constants:
    "head[0:2]": [254, 239]
    level_flag: 255  # low-level control
    "motor_cmd[0:20].mode": 1
  offset: default_pose
  scale: 0.25
  low: [-1.04, -1.57, -2.72, -1.04, -1.57, -2.72, -1.04, -0.52, -2.72, -1.04, -0.52, -2.72]
  high: [1.04, 3.49, -0.84, 1.04, 3.49, -0.84, 1.04, 4.53, -0.84, 1.04, 4.53, -0.84]
safety:
  stop: damp
  damping: 3
  blend_seconds: 2
  soft: {tilt: 1.0}
