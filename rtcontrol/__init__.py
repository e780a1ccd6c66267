"""Real-time robot learning and control on ROS 2."""

import os

__version__ = "0.1.0"

# ONNX Runtime reads this on import, so it is set before any module of ours can import it.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
