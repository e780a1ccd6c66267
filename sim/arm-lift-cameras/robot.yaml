# arm-lift, where the policy has two cameras and its own joints, and is not told where the cube is.
extends: arm-lift
name: arm-lift-cameras
tick_sensor: wrist
sensors:
  cube: null
  side: {topic: side/image_raw, type: Image, camera: side}
  wrist: {topic: wrist/image_raw, type: Image, camera: wrist}
observation:
  - {from: tool.position, offset: [0.45, 0, 0.1], scale: 10}
  - {from: tool.linear_velocity, scale: 5}
  - {from: joints.position, joints: [finger], offset: 0.02, scale: 50}
  - {from: side.image, resize: [128, 128], encoder: default}
  - {from: wrist.image, resize: [128, 128], encoder: default}
