# A base under diff_drive_controller, with a lidar. It is rewarded for driving forwards.
name: wheeled-base
rate_hz: 10
episode_seconds: 30
sensors:
  odom: {topic: diff_drive_controller/odom, type: Odometry, rate_hz: 50, stale_after_ms: 300}
  scan: {topic: scan, type: LaserScan, rate_hz: 10, stale_after_ms: 500, max_range: 4, sectors: [-1.6, -0.6, -0.2, 0.2, 0.6, 1.6]}
observation:
  - {from: scan.nearest, scale: 0.5}
  - {from: odom.linear_velocity, select: [0]}
  - {from: odom.angular_velocity, select: [2]}
action:
  topic: diff_drive_controller/cmd_vel
  type: TwistStamped
  interface: velocity
  joints: [linear.x, angular.z]
  low: [0, -0.8]
  high: [0.3, 0.8]
safety: {slew: [0.5, 2]}
task: walk_forward
reset:
  prompt: Put the robot back on its mark.
