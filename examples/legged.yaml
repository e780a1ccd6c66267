# MuJoCo Playground's Go1 joystick policy, on a robot under ros2_control. The built-in `go1` has its terms.
extends: go1
name: legged
sensors:
  joints: {topic: /joint_states, rate_hz: 500}
  imu: {topic: /imu_sensor_broadcaster/imu, rate_hz: 500}
  odom: {topic: /odometry/filtered, rate_hz: 50}  # your state estimator's
  wish: {topic: /cmd_vel, type: Twist}  # silence reads as standing still
observation:
  - {from: odom.linear_velocity}
  - {from: imu.angular_velocity}
  - {from: imu.orientation, as: projected_gravity}
  - {from: joints.position, offset: default_pose}
  - {from: joints.velocity}
  - {from: previous_action}
  - {from: wish.planar}
action: {topic: /forward_position_controller/commands}
safety:
  blend_seconds: 2
  hard: {speed: 30}
