"""A robot in plain rclpy that shares no code with the product. As under ros2_control, its last command stands."""

import secrets
import threading
import time

import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import JointState
from std_msgs.msg import Bool, Float64MultiArray
from std_srvs.srv import Trigger


class StandIn:
    def __init__(self, rate_hz=50, messages=(("left", "right"),), namespace=None):
        """`messages`: the joints that each of its JointState publishers sends."""
        self.namespace = namespace or f"/standin_{secrets.token_hex(4)}"
        self.messages = messages
        self.position = {"left": 0.25, "right": -0.5}
        self.velocity = {"left": 0.0, "right": 0.0}
        self.silent = False
        self.commands = []
        """(arrival time, values)"""
        self.diagnostics = []
        self._context = rclpy.Context()
        rclpy.init(args=[], context=self._context)
        self.node = node = rclpy.create_node("standin", namespace=self.namespace, context=self._context)
        self._publishers = [
            node.create_publisher(JointState, "joint_states", qos_profile_sensor_data) for _ in range(2)
        ]
        self._estop = node.create_publisher(Bool, "estop", 1)
        node.create_subscription(Float64MultiArray, "commands", self._on_command, 100)
        node.create_subscription(
            DiagnosticArray, "/diagnostics", lambda m: self.diagnostics.extend(m.status), 10
        )
        node.create_timer(1 / rate_hz, self._publish)
        self._executor = SingleThreadedExecutor(context=self._context)
        self._executor.add_node(node)
        self._running = True
        self._thread = threading.Thread(target=self._spin)
        self._thread.start()

    @property
    def last_command(self):
        return self.commands[-1][1] if self.commands else None

    def estop(self, pressed):
        self._estop.publish(Bool(data=pressed))

    def call(self, service):
        client = self.node.create_client(Trigger, service)
        assert client.wait_for_service(20), f"no service {service}"
        for _ in range(10):
            future, answered = client.call_async(Trigger.Request()), threading.Event()
            future.add_done_callback(lambda _, answered=answered: answered.set())
            if answered.wait(2):
                return future.result()
        raise AssertionError(f"{service} did not answer")

    def close(self):
        self._running = False
        self._thread.join()
        self._executor.shutdown()
        self.node.destroy_node()
        rclpy.shutdown(context=self._context)

    def _spin(self):
        while self._running:
            self._executor.spin_once(0.05)

    def _on_command(self, message):
        self.commands.append((time.monotonic(), list(message.data)))

    def _publish(self):
        for publisher, joints in zip(self._publishers, () if self.silent else self.messages, strict=False):
            position = [self.position.get(joint, 9.0) for joint in joints]
            velocity = [self.velocity.get(joint, 9.0) for joint in joints]
            publisher.publish(JointState(name=list(joints), position=position, velocity=velocity))
