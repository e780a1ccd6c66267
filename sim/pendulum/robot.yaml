# A pendulum too heavy for its motor to lift: it has to swing up. Angle 0 is hanging down.
name: pendulum
rate_hz: 50
tick: sensor
delay: 1
episode_seconds: 5
sensors:
  joints: {topic: joint_states, type: JointState}
observation:
  - {from: joints.position, joints: [hinge], as: cos_sin}
  - {from: joints.velocity, joints: [hinge], scale: 0.125}
action: {topic: commands, interface: effort, joints: [hinge], low: -2, high: 2}
safety: {stop: zero}
task: swing_up
sim: {scene: "package://rtcontrol/sim/pendulum/scene.xml"}

# The default learner needs nothing here. For the others, rewards near the bottom are too small beside the entropy.
algo:
  sac: {lr: 1e-3, gamma: 0.98, batch_size: 128, updates_per_step: 2, reward_scale: 50, warmup_hold_seconds: 0.5, alpha: 1, n_step: 4}
  crossq: {gamma: 0.98, batch_size: 128, updates_per_step: 2, reward_scale: 50, warmup_hold_seconds: 0.5, alpha: 0.2, n_step: 4}
  rtac: {lr: 1e-3, gamma: 0.98, batch_size: 128, updates_per_step: 2, reward_scale: 50, warmup_hold_seconds: 0.5, alpha: 1}
  td3: {lr: 1e-3, gamma: 0.98, batch_size: 128, updates_per_step: 2, warmup_hold_seconds: 0.5, n_step: 4}
