"""What ROS's own tools ask of a node, in plain rclpy."""

import threading

from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState, GetState
from rcl_interfaces.msg import Log
from rcl_interfaces.srv import GetParameters, ListParameters
from rclpy.parameter import parameter_value_to_python
from rclpy.qos import DurabilityPolicy, QoSProfile


class Tools:
    def __init__(self, node, name):
        """`node` is being spun by another thread, and `name` is the whole name of the node to ask."""
        self._node = node
        self._name = name
        self._clients = {}

    def call(self, kind, service, **fields):
        if service not in self._clients:
            self._clients[service] = self._node.create_client(kind, f"{self._name}/{service}")
        client = self._clients[service]
        assert client.wait_for_service(30), f"no service {service}"
        answered = threading.Event()
        future = client.call_async(kind.Request(**fields))
        future.add_done_callback(lambda _: answered.set())
        assert answered.wait(20), f"{service} did not answer"
        return future.result()

    def parameters(self):
        names = self.call(ListParameters, "list_parameters").result.names
        values = self.call(GetParameters, "get_parameters", names=names).values
        return dict(zip(names, map(parameter_value_to_python, values), strict=True))

    def state(self):
        return self.call(GetState, "get_state").current_state.label

    def change(self, **transition):
        return self.call(ChangeState, "change_state", transition=Transition(**transition)).success

    def listen(self, kind, topic):
        messages = []
        self._node.create_subscription(kind, f"{self._name}/{topic}", messages.append, 1000)
        return messages

    def rosout(self):
        """The node's messages as (level, text), in a list that grows."""
        lines = []

        def note(message):
            if message.name == self._name[1:].replace("/", "."):
                lines.append((message.level, message.msg))

        qos = QoSProfile(depth=1000, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self._node.create_subscription(Log, "/rosout", note, qos)
        return lines
