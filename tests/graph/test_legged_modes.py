"""Real exports in the real-time graph, judged by the simulator's own odometry."""

import signal

import numpy as np
import pytest
from geometry_msgs.msg import Twist
from nav_msgs.msg import Odometry
from support.commands import wait_until
from support.shared_exports import import_shared

pytestmark = pytest.mark.slow

ODOMETRY = "--set", "sensors.odom={topic: odom, type: Odometry}"
PATIENT = "--set", "safety.stale_after_ms=500"
"""So that a busy machine does not stop the robot."""


class Operator:
    """Holds a wish on cmd_vel, and watches the base."""

    def __init__(self, peer):
        self.call, self.wish, self.base = peer.call, Twist(), []
        """`base`: its height, forward speed, vertical speed and uprightness."""
        publisher = peer.node.create_publisher(Twist, "cmd_vel", 1)
        peer.node.create_timer(0.05, lambda: publisher.publish(self.wish))
        peer.node.create_subscription(Odometry, "odom", self._see, 100)

    def _see(self, message):
        pose, speed = message.pose.pose, message.twist.twist.linear
        upright = 1 - 2 * (pose.orientation.x**2 + pose.orientation.y**2)
        self.base.append((pose.position.z, speed.x, speed.z, upright))

    def watch(self, seconds):
        """By the simulator's clock."""
        first = len(self.base)
        wait_until(lambda: len(self.base) >= first + 50 * seconds, "odometry")
        return np.array(self.base[first:]).T

    def ask(self, service):
        wait_until(lambda: self.call(service).success, service)

    def speed_at(self, wish, seconds=4):
        self.wish.linear.x = wish
        self.watch(1.5)
        return self.watch(seconds)[1].mean()


def test_the_go2_stands_up_walks_changes_policy_and_sinks_softly(rtcontrol, start, standin):
    other = import_shared(rtcontrol, "sar_go2_robot_lab")
    go2 = import_shared(rtcontrol, "sar_go2_himloco")
    peer = standin(messages=())
    operator = Operator(peer)
    where = "--namespace", peer.namespace
    start("sim", go2, *ODOMETRY, *where)
    deploy = start("deploy", go2, "--set", f"modes.other={{policy: {other}}}", *PATIENT, *where)

    def get_up():
        operator.ask("arm")
        wait_until(lambda: operator.base and operator.base[-1][0] < 0.13, "the robot to lie down")
        operator.ask("switch/stand")
        operator.ask("switch/walk")
        assert operator.watch(0.5)[0].min() > 0.25

    def sinks_softly(how):
        height, _, vertical, _ = operator.watch(4)
        print(f"after {how}: from {height[0]:.2f} to {height[-1]:.2f} m, at up to {-vertical.min():.2f} m/s")
        assert height[0] > 0.25 and height[-1] < 0.15 and vertical.min() > -0.5  # a drop would reach 2 m/s

    get_up()
    speeds = [operator.speed_at(0.5)]
    operator.ask("switch/other")
    speeds += [operator.speed_at(0.5), operator.speed_at(0.0, seconds=1)]
    print("speeds", speeds)
    assert speeds == pytest.approx([0.439, 0.449, 0], abs=0.06)
    operator.ask("stop")
    sinks_softly("a stop")

    operator.ask("clear")
    get_up()
    deploy.child("policy").send_signal(signal.SIGKILL)
    sinks_softly("kill -9")
    assert deploy.finish() == 1 and min(upright for *_, upright in operator.base) > 0.9


def test_the_g1_is_handed_from_standing_to_its_policy_without_a_lurch_and_walks(rtcontrol, start, standin):
    g1 = import_shared(rtcontrol, "unitree_lab_g1")
    # Nothing holds it up here, and a stiff pose alone keeps a humanoid upright only briefly.
    briefly = "sim.mode=stand", "modes.stand.keyframes.0.seconds=0.5", "modes.stand.then=walk"
    deploy = start("deploy", g1, "--sim", *(f"--set={key}" for key in briefly), *ODOMETRY, *PATIENT)
    operator = Operator(standin(messages=(), namespace=deploy.wait_for(r"namespace (/\w+)")[1]))
    deploy.wait_for("mode: stand")
    lurch = np.abs(operator.watch(3)[1]).max()
    speed = operator.speed_at(0.5)
    print(f"lurched to {lurch:.2f} m/s, and walked at {speed:.3f} m/s")
    assert lurch < 0.4 and speed == pytest.approx(0.483, abs=0.06)
    deploy.send(signal.SIGINT)
    assert deploy.finish() == 0 and deploy.output.count("mode: walk") == 1 and "stopped" not in deploy.output


def test_the_g1_kicks_and_returns_to_walking(rtcontrol, start, standin):
    kick = import_shared(rtcontrol, "mjlab_g1_spinkick")
    g1 = import_shared(rtcontrol, "unitree_lab_g1")
    keys = f"modes.kick={{policy: {kick}, then: walk}}", "safety.soft.tilt=1.5"
    deploy = start("deploy", g1, "--sim", *(f"--set={key}" for key in keys), *ODOMETRY, *PATIENT)
    operator = Operator(standin(messages=(), namespace=deploy.wait_for(r"namespace (/\w+)")[1]))
    deploy.wait_for("mode: walk")
    operator.watch(1)
    operator.ask("switch/kick")
    deploy.wait_for(r"(?s)mode: kick.*mode: walk")
    assert operator.speed_at(0.5) == pytest.approx(0.483, abs=0.06)
    heights = [height for height, *_ in operator.base]
    print(f"between {min(heights):.2f} and {max(heights):.2f} m")
    assert min(heights) > 0.45 and max(heights) > 0.85
