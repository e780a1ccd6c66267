# The pendulum, seen through a camera alone. Its joint is read only for the reward and for safety.
extends: pendulum
name: pendulum-pixels
tick_sensor: camera
sensors:
  camera: {topic: image_raw, type: Image, camera: front, resolution: [128, 128]}
observation:
  - {from: camera.image, resize: [64, 64], as: gray, frames: 3}

algo:
  sac: {updates_per_step: 1, conv_channels: 16, conv_strides: [2, 2, 2]}
