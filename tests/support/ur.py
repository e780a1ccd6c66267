"""A Universal Robots arm with a gripper under ros2_control, in plain rclpy. It shares no code with the product.

It follows the source of the controller manager, its controllers, and the UR's driver and control script. It is kinder
in one way: it queues forward commands and takes each in a cycle of its own, since a Python thread cannot keep
a 2 ms cycle. It needs controller_manager_msgs and control_msgs, which `support.interfaces` builds.
"""

import sys
import time
from dataclasses import dataclass, field

import numpy as np
import rclpy
from control_msgs.action import GripperCommand, ParallelGripperCommand
from controller_manager_msgs.msg import ChainConnection, ControllerState
from controller_manager_msgs.srv import ListControllers, SwitchController
from rclpy.action import ActionServer, GoalResponse
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import JointState
from std_msgs.msg import Bool, Float64MultiArray, String
from support.drivers import Driver
from trajectory_msgs.msg import JointTrajectory

JOINTS = [
    f"{name}_joint" for name in ("shoulder_pan", "shoulder_lift", "elbow", "wrist_1", "wrist_2", "wrist_3")
]
FINGER = "robotiq_85_left_knuckle_joint"
START = 0.0, -1.57, 1.2, -1.2, -1.57, 0.3
TRAJECTORY = "scaled_joint_trajectory_controller"
FORWARD = "forward_position_controller"
VELOCITY = "forward_velocity_controller"
GRIPPER = "robotiq_gripper_controller"
LARGEST_STEP = 0.04
"""The control script ignores a target that is further than this from the last one that it took."""
_CYCLE_SECONDS = 0.002
_CYCLES_A_READING = 5
_LAG_SECONDS = 0.03
_FINGER_SPEED = 2.0
_SYSTEM_DEFAULT = QoSProfile(depth=1000, reliability=ReliabilityPolicy.BEST_EFFORT)
_CONSISTENT = "joint_state_broadcaster", "io_and_status_controller"
_FORWARD_TYPE = "forward_command_controller/ForwardCommandController"


def _urdf():
    limits = dict.fromkeys(JOINTS, 'lower="-6.283" upper="6.283" velocity="3.14" effort="150"')
    limits[FINGER] = 'lower="0" upper="0.8" velocity="0.5" effort="50"'
    joints = (
        f'<link name="{index + 1}"/><joint name="{name}" type="revolute">'
        f'<parent link="{index}"/><child link="{index + 1}"/><limit {limit}/></joint>'
        for index, (name, limit) in enumerate(limits.items())
    )
    return f'<robot name="ur"><link name="0"/>{"".join(joints)}</robot>'


@dataclass
class Controller:
    type: str
    interfaces: list[str] = field(default_factory=list)
    is_active: bool = False


class UR(Driver):
    def __init__(
        self,
        active=TRAJECTORY,
        gripper=GripperCommand,
        trajectory_parameters=(),
        gripper_is_active=True,
        **options,
    ):
        """`gripper` is an action's type, or None."""
        super().__init__("controller_manager", **options)
        self.position = np.array(START)
        self.setpoint = self.position.copy()
        self.finger = self.finger_target = 0.0
        self.object_at = np.inf
        """The fingers close no further."""
        self.poses = []
        """(time, the arm's and the finger's positions)"""
        self.commands = []
        """(time, controller, whether that was active)"""
        self.goals = []
        """(position, effort)"""
        self.switches = []
        """(time, activated, deactivated)"""
        self.dropped_steps = 0
        self.rejections = []
        self.rejects_goals = False
        self.refuses_switches = False
        self.is_running = True
        self.controllers = {name: Controller(f"{name}/Broadcaster", is_active=True) for name in _CONSISTENT}
        self._nodes = {}
        self._stopped = []
        self._segment = self._server = None
        self._moved_at = time.monotonic()
        self._has_gripper = bool(gripper)

        self.node.declare_parameter("update_rate", 500)
        self.answer_again()
        self.node.create_service(SwitchController, "~/switch_controller", self._switch)
        self.latch("robot_description", String(data=_urdf()))
        self.program = self.latch("io_and_status_controller/robot_program_running", Bool(data=True))
        self.stream(JointState, "joint_states", 1 / (_CYCLES_A_READING * _CYCLE_SECONDS), self._move)
        for name, interface in (VELOCITY, "velocity"), (FORWARD, "position"):
            node = self.load(name, _FORWARD_TYPE, JOINTS, interface, joints=JOINTS, interface_name=interface)
            node.create_subscription(
                Float64MultiArray, "~/commands", lambda m, name=name: self._forward(name, m), _SYSTEM_DEFAULT
            )
        parameters = {"open_loop_control": False, "interpolate_from_desired_state": False}
        parameters = dict(trajectory_parameters) or parameters
        self._from_desired = any(parameters.values())
        kind = "ur_controllers/ScaledJointTrajectoryController"
        node = self.load(TRAJECTORY, kind, JOINTS, "position", joints=JOINTS, **parameters)
        node.create_subscription(JointTrajectory, "~/joint_trajectory", self._trajectory, _SYSTEM_DEFAULT)
        if gripper:
            self._load_gripper(gripper)
            if gripper_is_active:
                self.controllers[GRIPPER].is_active = True
                self._offer_gripper()
        if active:
            self.controllers[active].is_active = True

    def __exit__(self, *error):
        self._running = False
        self._thread.join()
        if self._server:
            self._server.destroy()
        for node in self._nodes.values():
            node.destroy_node()
        super().__exit__(*error)

    def load(self, name, kind, resources, interface, **parameters):
        """Each controller has a node of its name, in the manager's namespace."""
        self.controllers[name] = Controller(kind, [f"{resource}/{interface}" for resource in resources])
        node = self._nodes[name] = rclpy.create_node(name, namespace=self.namespace, context=self._context)
        node.declare_parameters("", list(parameters.items()))
        self._executor.add_node(node)
        return node

    def active(self):
        return {name for name, one in self.controllers.items() if one.is_active} - {*_CONSISTENT, GRIPPER}

    def protective_stop(self):
        """It pauses the program, whereupon the driver's controller_stopper deactivates all that could move."""
        self.is_running = False
        self.setpoint = self.position.copy()
        self.program.publish(Bool(data=False))
        self._stopped = [n for n, one in self.controllers.items() if one.is_active and n not in _CONSISTENT]
        self.switch([], self._stopped)

    def play(self):
        self.is_running = True
        self.program.publish(Bool(data=True))
        self.switch(self._stopped, [])

    def stop_answering(self):
        self.node.destroy_service(self._listing)

    def answer_again(self):
        self._listing = self.node.create_service(ListControllers, "~/list_controllers", self._list)

    def switch(self, activate, deactivate):
        """Strictly: all or nothing. Returns why not."""
        known = self.controllers
        for name in (*activate, *deactivate):
            if name not in known:
                return f"no controller '{name}' exists"
            if known[name].is_active != (name in deactivate):
                return f"'{name}' is in that state already"
        after = {name for name, one in known.items() if one.is_active and name not in deactivate} | {
            *activate
        }
        # A UR's joint is in one mode at a time.
        claimed = [interface.rpartition("/")[0] for name in after for interface in known[name].interfaces]
        if any(len({n for n in after if f"{r}/" in "".join(known[n].interfaces)}) > 1 for r in claimed):
            return "a command interface is already claimed"
        if not after.issuperset(known.keys() & claimed):
            return "a following controller is not active"
        for name, one in known.items():
            one.is_active = name in after
        if GRIPPER in activate:
            self._offer_gripper()
        self._segment = None
        self.switches.append((time.monotonic(), list(activate), list(deactivate)))
        return None

    def _switch(self, request, response):
        assert request.strictness == request.STRICT
        refusal = (
            "the hardware refused the mode"
            if self.refuses_switches
            else self.switch(request.activate_controllers, request.deactivate_controllers)
        )
        response.ok = refusal is None
        if hasattr(response, "message"):  # not on Humble
            response.message = refusal or ""
        return response

    def _list(self, request, response):
        for name, one in self.controllers.items():
            follows = {interface.split("/")[0] for interface in one.interfaces} & self.controllers.keys()
            state = ControllerState(
                name=name,
                type=one.type,
                state="active" if one.is_active else "inactive",
                claimed_interfaces=one.interfaces * one.is_active,
                required_command_interfaces=one.interfaces,
                is_chained=self._is_chained(name),
                chain_connections=[ChainConnection(name=other) for other in follows],
            )
            response.controller.append(state)
        return response

    def _is_chained(self, name):
        claimed = (i for one in self.controllers.values() if one.is_active for i in one.interfaces)
        return any(interface.startswith(f"{name}/") for interface in claimed)

    def _hears(self, name):
        """An inactive controller stays subscribed, and one in chained mode ignores its topic."""
        hears = self.controllers[name].is_active and not self._is_chained(name)
        self.commands.append((time.monotonic(), name, hears))
        return hears

    def _servo(self, target):
        if np.abs(target - self.setpoint).max() > LARGEST_STEP:
            self.dropped_steps += 1
        elif self.is_running:
            self.setpoint = target

    def _forward(self, name, message):
        if not self._hears(name):
            return
        if len(message.data) != len(JOINTS) or not np.isfinite(message.data).all():
            self.rejections.append(f"not {len(JOINTS)} finite numbers")
        elif name == FORWARD:
            self._servo(np.array(message.data))

    def _trajectory(self, message):
        if not self._hears(TRAJECTORY):
            return
        if refusal := _rejection(message):
            self.rejections.append(refusal)
            return
        last = message.points[-1]
        target = np.array([last.positions[message.joint_names.index(joint)] for joint in JOINTS])
        start = self.setpoint if self._from_desired else self.position
        cycles = max(1, round(_seconds(last.time_from_start) / _CYCLE_SECONDS))
        self._segment = iter(np.linspace(start, target, cycles + 1)[1:])

    def _load_gripper(self, kind):
        def position_and_effort(command):
            if kind is GripperCommand:
                return command.position, command.max_effort
            return command.position[0], next(iter(command.effort), None)

        def accept(goal):
            is_misshapen = kind is ParallelGripperCommand and len(goal.command.position) != 1
            if is_misshapen or self.rejects_goals:
                self.rejections.append("a goal")
                return GoalResponse.REJECT
            self.goals.append(position_and_effort(goal.command))
            if self.controllers[GRIPPER].is_active:  # its server outlives a deactivation
                self.finger_target = self.goals[-1][0]
            return GoalResponse.ACCEPT

        def execute(handle):
            handle.succeed()
            return kind.Result()

        node = self.load(
            GRIPPER, "GripperActionController", [FINGER], "position", joint=FINGER, max_effort=40.0
        )
        self._make_server = lambda: ActionServer(node, kind, "~/gripper_cmd", execute, goal_callback=accept)

    def _offer_gripper(self):
        """Not before its controller's first activation."""
        self._server = self._server or self._make_server()

    def _move(self):
        now = time.monotonic()
        seconds = now - self._moved_at
        self._moved_at = now
        for _, target in zip(range(round(seconds / _CYCLE_SECONDS)), self._segment or (), strict=False):
            self._servo(target)
        step = (self.setpoint - self.position) * -np.expm1(-seconds / _LAG_SECONDS)
        self.position = self.position + step
        reach = _FINGER_SPEED * seconds
        closing = float(np.clip(min(self.finger_target, self.object_at) - self.finger, -reach, reach))
        self.finger += closing
        positions = [*self.position.tolist(), self.finger]
        speeds = [*(step / seconds).tolist(), closing / seconds]
        self.poses.append((now, positions))
        # The broadcaster's order is not the controllers'.
        rows = sorted(zip([*JOINTS, *[FINGER] * self._has_gripper], positions, speeds, strict=False))
        names, positions, speeds = zip(*rows, strict=True)
        stamp = self.node.get_clock().now().to_msg()
        message = JointState(name=names, position=positions, velocity=speeds)
        message.header.stamp = stamp
        return message


def _seconds(stamp):
    return stamp.sec + stamp.nanosec / 1e9


def _rejection(trajectory):
    """Why a trajectory controller of Jazzy would drop it, which it only logs."""
    times = [_seconds(point.time_from_start) for point in trajectory.points]
    start = _seconds(trajectory.header.stamp)
    if sorted(trajectory.joint_names) != sorted(JOINTS):
        return "the joints do not match"
    if not times or any(len(point.positions) != len(JOINTS) for point in trajectory.points):
        return "positions are missing"
    if any(trajectory.points[-1].velocities):
        return "it does not end at rest"
    if start and start + times[-1] < time.time():
        return "it ends in the past"
    return "its times do not increase" if (np.diff(times) <= 0).any() else None


if __name__ == "__main__":
    with UR(
        namespace=sys.argv[1]
    ) as ur:  # in a process of its own, it can have another distribution's messages
        sys.stdin.read()
    print(ur.dropped_steps, [switch[1:] for switch in ur.switches])
