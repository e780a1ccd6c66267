name: pendulum
rate_hz: 50.0
tick: sensor
use_sim_time: false
remap: {}
delay: 1
latency_ms: [0.0, 0.0]
action_history: 1
observe_last_command: false
episode_seconds: 0.4
sensors:
  joints: {topic: joint_states, type: JointState, events: false, keep_last: false}
observation:
- from: joints.position
  joints: [hinge]
  as: cos_sin
  offset: 0
  scale: 1
- from: joints.velocity
  joints: [hinge]
  offset: 0
  scale: 0.125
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
  blend_seconds: 0.0
  soft:
    position: {}
  hard:
    position: {}
  max_missed_deadlines: 25
  allow_other_publishers: false
  ask_controller_manager: true
  estop_topic: estop
  max_swings: 6
task: swing_up
operator: {stale_after_ms: 250.0, handback_seconds: 0.5}
curriculum: {episodes: 20, promote_above: 0.8}
reset: {pause_seconds: 1.0, timeout_seconds: 30.0}
sim:
  scene: package://rtcontrol/sim/pendulum/scene.xml
  gymnasium_options: {}
  noise: {}
  dropped_readings: {}
  dropped_commands: 0.0
  randomize: {}
policy:
  inputs: {}
  state: {}
  state_shapes: []
  prompt_name: prompt
  units: action
  latency_ms: 0.0
  timeout_seconds: 30.0
base: {policy: base/recurrent.onnx, bound: 0.3, action_history: 0, observe_last_command: false,
  digest: 25d0079d7f85d6b8d71ce795}
realtime: {lock_memory: false, spin: false, provider: CPUExecutionProvider, push_seconds: 0.5}
bag:
  record: false
  other_topics: [/tf, /tf_static, robot_description]
algo:
  sac: {lr: 0.001, gamma: 0.98, batch_size: 128, updates_per_step: 2, reward_scale: 50,
    warmup_hold_seconds: 0.5, alpha: 1, n_step: 4}
  crossq: {gamma: 0.98, batch_size: 128, updates_per_step: 2, reward_scale: 50, warmup_hold_seconds: 0.5,
    alpha: 0.2, n_step: 4}
  rtac: {lr: 0.001, gamma: 0.98, batch_size: 128, updates_per_step: 2, reward_scale: 50,
    warmup_hold_seconds: 0.5, alpha: 1}
  td3: {lr: 0.001, gamma: 0.98, batch_size: 128, updates_per_step: 2, warmup_hold_seconds: 0.5,
    n_step: 4}
