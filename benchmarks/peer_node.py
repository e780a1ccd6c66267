"""The control nodes that latency.py compares ours with: `peer_node.py echo|sb3 NAMESPACE`."""

import math
import sys
from collections.abc import Callable

import numpy as np
import rclpy
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray


def stable_baselines3() -> Callable[[JointState], float]:
    import torch
    from stable_baselines3 import SAC

    torch.set_num_threads(1)
    model = SAC("MlpPolicy", "Pendulum-v1", buffer_size=1, device="cpu")

    def control(state: JointState) -> float:
        angle = state.position[0]
        observation = np.array([math.cos(angle), math.sin(angle), state.velocity[0] / 8], np.float32)
        return float(model.predict(observation, deterministic=True)[0][0])

    return control


def main() -> None:
    control = stable_baselines3() if sys.argv[1] == "sb3" else lambda state: state.position[0]
    rclpy.init(args=[])
    node, command = rclpy.create_node("peer", namespace=sys.argv[2]), Float64MultiArray()
    publisher = node.create_publisher(Float64MultiArray, "commands", 10)

    def answer(state: JointState) -> None:
        command.data = [control(state)]
        publisher.publish(command)

    node.create_subscription(
        JointState, "joint_states", answer, QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
    )
    try:
        rclpy.spin(node)
    except (rclpy.executors.ExternalShutdownException, RuntimeError):  # SIGTERM raises either
        node.destroy_node()


if __name__ == "__main__":
    main()
