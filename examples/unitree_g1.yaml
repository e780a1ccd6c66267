# A Unitree G1 with 29 motors, through its own LowState and LowCmd. It has not met hardware: see docs/unitree.md.
# Make the pose, the observation, the scale and the gains those of your policy.
name: unitree-g1
rate_hz: 50
delay: 0
default_pose: [-0.1, 0, 0, 0.3, -0.2, 0, -0.1, 0, 0, 0.3, -0.2, 0, 0, 0, 0,
               0.3, 0.25, 0, 1, 0, 0, 0, 0.3, -0.25, 0, 1, 0, 0, 0]
sensors:
  joints:
    topic: /lowstate
    type: unitree_hg/LowState
    rate_hz: 500
    # In the order of the SDK's motors.
    joints: [left_hip_pitch_joint, left_hip_roll_joint, left_hip_yaw_joint, left_knee_joint,
             left_ankle_pitch_joint, left_ankle_roll_joint,
             right_hip_pitch_joint, right_hip_roll_joint, right_hip_yaw_joint, right_knee_joint,
             right_ankle_pitch_joint, right_ankle_roll_joint,
             waist_yaw_joint, waist_roll_joint, waist_pitch_joint,
             left_shoulder_pitch_joint, left_shoulder_roll_joint, left_shoulder_yaw_joint, left_elbow_joint,
             left_wrist_roll_joint, left_wrist_pitch_joint, left_wrist_yaw_joint,
             right_shoulder_pitch_joint, right_shoulder_roll_joint, right_shoulder_yaw_joint, right_elbow_joint,
             right_wrist_roll_joint, right_wrist_pitch_joint, right_wrist_yaw_joint]
    fields: {position: "motor_state[0:29].q", velocity: "motor_state[0:29].dq"}
  imu:
    topic: /lowstate
    type: unitree_hg/LowState
    rate_hz: 500
    fields:
      orientation: ["imu_state.quaternion[1:4]", "imu_state.quaternion[0]"]  # Unitree has w first
      angular_velocity: "imu_state.gyroscope[0:3]"
  wish: {topic: /cmd_vel, type: Twist}
observation:
  - {from: imu.angular_velocity, scale: 0.2}
  - {from: imu.orientation, as: projected_gravity}
  - {from: wish.planar}
  - {from: joints.position, offset: default_pose}
  - {from: joints.velocity, scale: 0.05}
  - {from: previous_action}
action:
  topic: /lowcmd
  type: unitree_hg/LowCmd
  checksum: unitree
  interface: position
  joints: [left_hip_pitch_joint, left_hip_roll_joint, left_hip_yaw_joint, left_knee_joint,
           left_ankle_pitch_joint, left_ankle_roll_joint,
           right_hip_pitch_joint, right_hip_roll_joint, right_hip_yaw_joint, right_knee_joint,
           right_ankle_pitch_joint, right_ankle_roll_joint,
           waist_yaw_joint, waist_roll_joint, waist_pitch_joint,
           left_shoulder_pitch_joint, left_shoulder_roll_joint, left_shoulder_yaw_joint, left_elbow_joint,
           left_wrist_roll_joint, left_wrist_pitch_joint, left_wrist_yaw_joint,
           right_shoulder_pitch_joint, right_shoulder_roll_joint, right_shoulder_yaw_joint, right_elbow_joint,
           right_wrist_roll_joint, right_wrist_pitch_joint, right_wrist_yaw_joint]
  fields: "motor_cmd[0:29].q"
  gains:
    kp: [100, 100, 100, 150, 40, 40, 100, 100, 100, 150, 40, 40, 200, 200, 200,
         40, 40, 40, 40, 40, 40, 40, 40, 40, 40, 40, 40, 40, 40]
    kd: [2, 2, 2, 4, 2, 2, 2, 2, 2, 4, 2, 2, 5, 5, 5, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1]
    kp_fields: "motor_cmd[0:29].kp"
    kd_fields: "motor_cmd[0:29].kd"
  constants:
    mode_machine: 5  # must be your robot's own: ros2 topic echo --once --field mode_machine /lowstate
    mode_pr: 0  # the ankles and the waist by pitch and roll, and not by their motors
    "motor_cmd[0:29].mode": 1
  offset: default_pose
  scale: 0.25
  low: [-2.53, -0.52, -2.75, -0.08, -0.87, -0.26, -2.53, -2.96, -2.75, -0.08, -0.87, -0.26, -2.61, -0.52, -0.52,
        -3.08, -1.58, -2.61, -1.04, -1.97, -1.61, -1.61, -3.08, -2.25, -2.61, -1.04, -1.97, -1.61, -1.61]
  high: [2.87, 2.96, 2.75, 2.87, 0.52, 0.26, 2.87, 0.52, 2.75, 2.87, 0.52, 0.26, 2.61, 0.52, 0.52,
         2.67, 2.25, 2.61, 2.09, 1.97, 1.61, 1.61, 2.67, 1.58, 2.61, 2.09, 1.97, 1.61, 1.61]
safety:
  stop: damp
  damping: 3
  soft: {tilt: 1.0}
