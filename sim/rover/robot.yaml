# A differential-drive robot with a lidar, which drives to a goal through worlds of rising difficulty.
name: rover
rate_hz: 5
tick: sensor
delay: 1
episode_seconds: 30
sensors:
  scan:
    topic: scan
    type: LaserScan
    site: lidar
    beams: 120
    max_range: 3
    sectors: [-3.142, -2.3, -1.57, -1.1, -0.7, -0.4, -0.15, 0.15, 0.4, 0.7, 1.1, 1.57, 2.3, 3.142]  # finer ahead
  odom: {topic: odom, type: Odometry}
  goal: {topic: goal_pose, type: PoseStamped, site: goal, keep_last: true}  # in the odometry's frame
observation:
  - {from: scan.nearest, offset: 1}
  - {from: goal.position, as: distance_bearing, seen_from: odom, scale: 0.5}
action:
  topic: cmd_vel
  type: Twist
  interface: velocity
  joints: [linear.x, angular.z]
  low: [0, -1.5]
  high: [0.6, 1.5]
safety: {stop: zero}
task: drive_to_goal
sim:
  scene: "package://rtcontrol/sim/rover/scene.xml"
  wheels: {left: left_wheel, right: right_wheel, radius: 0.05, separation: 0.22}

algo:
  name: history-sac
  lr: 1e-3
  gamma: 0.98
  batch_size: 128
  hidden: [128, 128]
  warmup_hold_seconds: 0.6
  history-sac: {n_step: 3}
  sac: {n_step: 3}
