# A Franka arm and a Robotiq 2F-85 under ros2_control, for openpi's DROID policies. It has not met hardware or a
# real checkpoint: put in your own topics, joints and limits, and watch `deploy --shadow` first.
#   rtcontrol deploy ws://GPU_HOST:8000 --robot openpi_droid.yaml
name: droid
rate_hz: 15
tick: timer
delay: 0
sensors:
  joints: {topic: joint_states, type: JointState}
  exterior: {topic: exterior/image_raw, type: Image}
  wrist: {topic: wrist/image_raw, type: Image}
observation:
  - from: joints.position
    name: arm
    joints: &arm [panda_joint1, panda_joint2, panda_joint3, panda_joint4, panda_joint5, panda_joint6, panda_joint7]
  # The policy's gripper goes from 0, open, to 1, shut. This one shuts at 0.8 rad.
  - {from: joints.position, name: gripper, joints: [finger_joint], scale: 1.25}
  # For 16:9 cameras. `pad_to` below makes the pictures square without stretching them.
  - {from: exterior.image, resize: [224, 126]}
  - {from: wrist.image, resize: [224, 126]}
actions:
  arm:
    topic: forward_velocity_controller/commands
    interface: velocity
    joints: *arm
    # The policy's speeds lie within ±1. This is a cautious start for what 1 stands for, in rad/s.
    low: -0.5
    high: 0.5
  gripper:
    topic: gripper_controller/commands
    interface: position
    joints: [finger_joint]
    scale: 0.8
    low: 0
    high: 0.8
policy:
  prompt: put the cup on the plate
  inputs:
    observation/joint_position: {terms: [arm]}
    observation/gripper_position: {terms: [gripper]}
    observation/exterior_image_1_left: {image: exterior.image, pad_to: [224, 224]}
    observation/wrist_image_left: {image: wrist.image, pad_to: [224, 224]}
