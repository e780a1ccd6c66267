# An arm under ros2_control's forward_position_controller. List your own joints, in the controller's order.
name: arm
rate_hz: 20
episode_seconds: 8
default_pose: {shoulder: 0.3, elbow: -0.4}
sensors:
  joints: {topic: joint_states, type: JointState, rate_hz: 100}
  # A node of yours, such as a camera's classifier, judges the episode.
  success: {topic: task/success, type: std_msgs/Bool, events: true}
observation:
  - {from: joints.position, offset: default_pose}
action:
  # For joint_trajectory_controller: topic joint_trajectory_controller/joint_trajectory, and `type: JointTrajectory`.
  topic: forward_position_controller/commands
  interface: position
  joints: [shoulder, elbow]
  relative: true
  scale: 0.02  # the largest step: 0.4 rad/s
  low: [-0.5, -1.2]
  high: [1.1, 0.4]
safety:
  max_following_error: 0.1
  hard: {position: {shoulder: [-0.6, 1.2], elbow: [-1.3, 0.5]}}
task: from_topics
reset:
  home: {pose: default_pose, speed: 0.3}
  still: {seconds: 0.3}
