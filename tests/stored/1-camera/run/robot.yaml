name: pendulum-pixels
rate_hz: 50.0
tick: sensor
tick_sensor: camera
use_sim_time: false
remap: {}
delay: 1
latency_ms: [0.0, 0.0]
episode_seconds: 5.0
sensors:
  joints: {topic: joint_states, type: JointState, events: false, keep_last: false}
  camera:
    topic: image_raw
    type: Image
    events: false
    keep_last: false
    camera: front
    resolution: [32, 32]
observation:
- from: camera.image
  as: gray
  offset: 0
  scale: 1
  resize: [24, 24]
  frames: 1
history: {length: 1, stack: frame, order: oldest_first, start: repeat}
action:
  topic: commands
  type: Float64MultiArray
  constants: {}
  interface: effort
  joints: [hinge]
  relative: false
  low: -2
  high: 2
safety:
  stop: zero
  blend_seconds: 1.0
  soft:
    position: {}
  hard:
    position: {}
  max_missed_deadlines: 25
  allow_other_publishers: false
  estop_topic: estop
task: swing_up
operator: {stale_after_ms: 250.0, handback_seconds: 0.5}
curriculum: {episodes: 20, promote_above: 0.8}
reset: {pause_seconds: 1.0, timeout_seconds: 30.0}
sim:
  scene: package://rtcontrol/sim/pendulum/scene.xml
  noise: {}
  dropped_readings: {}
  dropped_commands: 0.0
  randomize: {}
policy:
  state: {}
  state_shapes: []
realtime: {lock_memory: false, provider: CPUExecutionProvider, push_seconds: 0.5}
algo:
  lr: 0.001
  gamma: 0.98
  batch_size: 4
  updates_per_step: 1
  reward_scale: 50
  warmup_hold_seconds: 0.5
  dcac: {lr: 0.002, tau: 0.05, updates_per_step: 4, reward_scale: 5, n_step: 4, first_alpha: 0.02,
    alpha_lr: 0.002, noise_seconds: 0.2}
  crossq: {alpha: 0.2, n_step: 4}
  sac:
    alpha: 1
    n_step: 4
    conv_channels: 2
    conv_strides: [2, 2, 2]
  rtac: {alpha: 1}
  td3: {n_step: 4}
  hidden: [4]
  warmup: 100
