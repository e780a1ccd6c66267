# Two arms of six joints and a gripper under ros2_control, for openpi's ALOHA policies. It has not met hardware or a
# real checkpoint: put in your own topics, joints and limits, and watch `deploy --shadow` first.
#   rtcontrol deploy ws://GPU_HOST:8000 --robot openpi_aloha.yaml
name: aloha
rate_hz: 50
delay: 0
sensors:
  joints: {topic: joint_states, type: JointState}
  high: {topic: cam_high/image_raw, type: Image, rate_hz: 30}
  left_wrist: {topic: cam_left_wrist/image_raw, type: Image, rate_hz: 30}
  right_wrist: {topic: cam_right_wrist/image_raw, type: Image, rate_hz: 30}
observation:
  # The policy reads the arms in radians, and a finger from 0 at 0.01844 m to 1 at 0.058 m.
  - from: joints.position
    joints: [left_waist, left_shoulder, left_elbow, left_forearm_roll, left_wrist_angle, left_wrist_rotate]
  - {from: joints.position, joints: [left_finger], offset: 0.01844, scale: 25.28}
  - from: joints.position
    joints: [right_waist, right_shoulder, right_elbow, right_forearm_roll, right_wrist_angle, right_wrist_rotate]
  - {from: joints.position, joints: [right_finger], offset: 0.01844, scale: 25.28}
  # For 4:3 cameras. `pad_to` below makes the pictures square without stretching them.
  - {from: high.image, resize: [224, 168]}
  - {from: left_wrist.image, resize: [224, 168]}
  - {from: right_wrist.image, resize: [224, 168]}
# It gives the arms in radians, and a gripper's motor from 0 at -0.6213 rad to 1 at 1.491 rad.
actions:
  left:
    topic: left_arm_controller/commands
    interface: position
    joints: [left_waist, left_shoulder, left_elbow, left_forearm_roll, left_wrist_angle, left_wrist_rotate, left_gripper]
    scale: [1, 1, 1, 1, 1, 1, 2.1123]
    offset: [0, 0, 0, 0, 0, 0, -0.6213]
    low: [-3.1, -1.8, -1.7, -3.1, -1.8, -3.1, -0.6213]
    high: [3.1, 1.2, 1.6, 3.1, 2.2, 3.1, 1.491]
  right:
    topic: right_arm_controller/commands
    interface: position
    joints: [right_waist, right_shoulder, right_elbow, right_forearm_roll, right_wrist_angle, right_wrist_rotate, right_gripper]
    scale: [1, 1, 1, 1, 1, 1, 2.1123]
    offset: [0, 0, 0, 0, 0, 0, -0.6213]
    low: [-3.1, -1.8, -1.7, -3.1, -1.8, -3.1, -0.6213]
    high: [3.1, 1.2, 1.6, 3.1, 2.2, 3.1, 1.491]
safety:
  slew: 3
policy:
  prompt: fold the towel
  inputs:
    state: {}
    cam_high: {image: high.image, path: [images, cam_high], channels: first, pad_to: [224, 224]}
    cam_left_wrist: {image: left_wrist.image, path: [images, cam_left_wrist], channels: first, pad_to: [224, 224]}
    cam_right_wrist: {image: right_wrist.image, path: [images, cam_right_wrist], channels: first, pad_to: [224, 224]}
