import os

# Set before rclpy or ONNX Runtime is imported; the processes that tests start inherit them.
os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
os.environ["ROS_LOCALHOST_ONLY"] = "1" if os.environ.get("ROS_DISTRO") == "humble" else "0"
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["ROS_PYTHON_CHECK_FIELDS"] = "1"
os.environ["OMP_NUM_THREADS"] = "1"
