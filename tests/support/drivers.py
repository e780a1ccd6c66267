"""Robots in plain rclpy with the habits of real drivers. They share no code with the product."""

import math
import random
import secrets
import threading
import time

import rclpy
from geometry_msgs.msg import TwistStamped
from nav_msgs.msg import Odometry
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import DurabilityPolicy, QoSProfile, qos_profile_sensor_data
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import JointState, LaserScan
from std_msgs.msg import Float64MultiArray
from std_srvs.srv import Trigger

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


class Driver:
    """One node, whose timers and subscriptions all run on one thread."""

    def __init__(self, name, namespace=None):
        self.namespace = namespace or f"/driver_{secrets.token_hex(4)}"
        self._context = rclpy.Context()
        rclpy.init(args=[], context=self._context)
        self.node = rclpy.create_node(name, namespace=self.namespace, context=self._context)
        self._executor = SingleThreadedExecutor(context=self._context)
        self._executor.add_node(self.node)
        self._jobs, self._running = [], True
        self._thread = threading.Thread(target=self._spin)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *error):
        self._running = False
        self._thread.join()
        self._executor.shutdown()
        self.node.destroy_node()
        rclpy.shutdown(context=self._context)

    def soon(self, job):
        self._jobs.append(job)

    def stream(self, kind, topic, rate_hz, make, qos=qos_profile_sensor_data):
        """`make` gives a message, or None to send nothing."""
        publisher = self.node.create_publisher(kind, topic, qos)
        self.node.create_timer(1 / rate_hz, lambda: (message := make()) is None or publisher.publish(message))

    def latch(self, topic, message):
        publisher = self.node.create_publisher(type(message), topic, LATCHED)
        publisher.publish(message)
        return publisher

    def call(self, service):
        client = self.node.create_client(Trigger, service)
        assert client.wait_for_service(20), f"no service {service}"
        time.sleep(0.2)
        future, answered = client.call_async(Trigger.Request()), threading.Event()
        future.add_done_callback(lambda _: answered.set())
        assert answered.wait(10), f"{service} did not answer"
        return future.result()

    def _spin(self):
        while self._running:
            while self._jobs:
                self._jobs.pop(0)()
            self._executor.spin_once(0.05)


class Arm(Driver):
    """As under ros2_control: shuffled best-effort joint states, and a controller that keeps its last command."""

    def __init__(
        self,
        rate_hz=100,
        kind=Float64MultiArray,
        topic="forward_position_controller/commands",
        velocities=True,
        **options,
    ):
        super().__init__("forward_position_controller", **options)
        self.position = {"shoulder": 0.3, "elbow": -0.4, "finger": 0.01}
        self.node.declare_parameter("joints", ["shoulder", "elbow"])
        self.node.declare_parameter("interface_name", "position")
        self.commands, self.is_active, self._velocities = [], True, velocities
        self._kind, self._topic, self._random = kind, topic, random.Random(0)
        self.stream(JointState, "joint_states", rate_hz, self._state)
        self.load_controller()

    def load_controller(self):
        self._controller = self.node.create_subscription(self._kind, self._topic, self._on_command, 10)

    def unload_controller(self):
        self.node.destroy_subscription(self._controller)

    def _on_command(self, message):
        self.commands.append(message)
        if isinstance(message, Float64MultiArray):
            target = dict(zip(["shoulder", "elbow"], message.data, strict=True))
        elif isinstance(message, JointState):
            target = dict(zip(message.name, message.position, strict=True))
        else:
            target = dict(zip(message.joint_names, message.points[0].positions, strict=True))
        if self.is_active:  # an inactive controller stays subscribed
            self.position.update(target)

    def _state(self):
        names = self._random.sample(list(self.position), len(self.position))
        return JointState(
            name=names,
            position=[self.position[n] for n in names],
            velocity=[0.0] * len(names) * self._velocities,
        )


class Base(Driver):
    """As diff_drive_controller, it drops old stamps. Its lidar has NaN, infinities and zeros, and no fixed length."""

    def __init__(self, speed_of_time=None, **options):
        """With `speed_of_time` it is a simulator, whose clock starts at 100 s and is published on `clock`."""
        super().__init__("diff_drive_controller", **options)
        self.commands, self.dropped, self._random = [], 0, random.Random(0)
        self._sim_ns = speed_of_time and 100 * 10**9
        self.is_paused = False
        self.node.create_subscription(TwistStamped, "diff_drive_controller/cmd_vel", self._on_command, 10)
        self._clock = speed_of_time and self.node.create_publisher(Clock, "clock", 1)
        self.stream(Odometry, "diff_drive_controller/odom", 50 * (speed_of_time or 1), self._odometry)
        self.stream(LaserScan, "scan", 10 * (speed_of_time or 1), self._scan)

    def _now_ns(self):
        return self._sim_ns or time.time_ns()

    def _on_command(self, message):
        age = self._now_ns() - (message.header.stamp.sec * 10**9 + message.header.stamp.nanosec)
        if abs(age) > 5e8:
            self.dropped += 1
        else:
            self.commands.append((self._now_ns() / 1e9, message.twist.linear.x, message.twist.angular.z))

    def _odometry(self):
        if self.is_paused:
            return None
        message = Odometry()
        message.pose.pose.orientation.w = 1.0
        message.twist.twist.linear.x = self.commands[-1][1] if self.commands else 0.0
        self._sim_ns = self._sim_ns and self._sim_ns + 20_000_000
        message.header.stamp.sec, message.header.stamp.nanosec = divmod(self._now_ns(), 10**9)
        if self._clock:
            self._clock.publish(Clock(clock=message.header.stamp))
        return message

    def _scan(self):
        count = self._random.randint(355, 365)
        ranges = [self._random.choice([2.0, 2.0, 2.0, math.nan, math.inf, 0.0]) for _ in range(count)]
        scan = LaserScan(
            angle_min=self._random.uniform(-0.1, 0.1),
            angle_increment=math.tau / count,
            range_min=0.1,
            range_max=8.0,
            ranges=ranges,
        )
        scan.header.stamp.sec = 12  # by a clock of its own
        scan.header.stamp.nanosec = time.monotonic_ns() % 10**9
        return scan


class Joints(Driver):
    """Two joints that follow their commands, behind a best-effort subscription that keeps the last one."""

    def __init__(self, interface, position=(0.0, 0.0), wraps=False, **options):
        super().__init__("joint_driver", **options)
        self.interface, self.wraps = interface, wraps
        self.position, self.velocity = list(position), [0.0, 0.0]
        self.kept = list(position) if interface == "position" else [0.0, 0.0]
        self.commands, self.deaf_until, self.is_frozen, self._reading = [], 0.0, False, None
        self.after_each = None
        """Another publisher's message, which follows each of ours."""
        self.node.create_subscription(
            Float64MultiArray, "commands", self._on_command, qos_profile_sensor_data
        )
        self._publisher = self.node.create_publisher(JointState, "joint_states", qos_profile_sensor_data)
        self.node.create_timer(0.02, self._move)

    def lose_commands(self, seconds):
        self.deaf_until = time.monotonic() + seconds

    def largest_step(self):
        steps = zip(self.commands, self.commands[1:], strict=False)
        return max(abs(a - b) for one, following in steps for a, b in zip(one, following, strict=True))

    def _on_command(self, message):
        if time.monotonic() >= self.deaf_until:
            self.kept = list(message.data)
            self.commands.append(self.kept)

    def _move(self):
        self.velocity = self.kept
        if self.interface == "position":
            errors = (target - position for target, position in zip(self.kept, self.position, strict=True))
            self.velocity = [max(-3.0, min(3.0, error / 0.02)) for error in errors]
        self.position = [p + 0.02 * v for p, v in zip(self.position, self.velocity, strict=True)]
        if not self.is_frozen:
            angles = [math.remainder(p, math.tau) if self.wraps else p for p in self.position]
            self._reading = JointState(name=["left", "right"], position=angles, velocity=self.velocity)
        self._publisher.publish(self._reading)
        if self.after_each:
            self.after_each()
