extends: arm-lift-cameras
episode_seconds: 0.4
observation:
  - {from: tool.position}
  - {from: side.image, resize: [24, 16], encoder: default, keypoints: 4}
  - {from: wrist.image, resize: [16, 16], as: gray, observed: false}
detector: {file: detector.onnx}
