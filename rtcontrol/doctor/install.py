"""This computer: ROS, its middleware, a GPU, and leave to run in real time."""

import os
import subprocess
import sys
from collections.abc import Iterator
from importlib.util import find_spec

from rtcontrol.config.schema import Realtime
from rtcontrol.doctor.finding import Finding, error, ok, warning
from rtcontrol.extras import install_command
from rtcontrol.launcher import confinement

_KNOWN_DISTRIBUTIONS = ("humble", "jazzy", "kilted")
_RTPRIO = "add `USER - rtprio 49` to /etc/security/limits.conf, and log in again"
# Each trial has a process of its own: a broken middleware ends its process, and the others would change ours.
_MIDDLEWARE = "import rclpy; rclpy.init(args=[]); print(rclpy.get_rmw_implementation_identifier())"
_CARDS = "import torch; print(*(torch.cuda.get_device_name(n) for n in range(torch.cuda.device_count())), sep=', ')"
_REALTIME = """
import sys
from rtcontrol.errors import UserError
from rtcontrol.ros.realtime import prepare_control_process
from rtcontrol.config.schema import Realtime
try:
    prepare_control_process(Realtime.model_validate_json(sys.argv[1]))
except UserError as error:
    sys.exit(str(error))
"""


def check_ros() -> Iterator[Finding]:
    distribution = os.environ.get("ROS_DISTRO")
    has_wheels = find_spec("ros_wheels_bootstrapper") is not None
    if find_spec("rclpy") is None:
        yield error(
            "ros",
            "rclpy is not installed",
            f"source your ROS 2 installation, or run `{install_command('ros')}`",
        )
        return
    sourced = "/opt/ros/" in os.environ.get("AMENT_PREFIX_PATH", "")
    if has_wheels and sourced:
        yield error(
            "ros",
            "ROS is sourced, and this environment also has the ROS wheels",
            "make an environment without the `ros` extra",
        )
    elif not has_wheels and distribution not in _KNOWN_DISTRIBUTIONS:
        yield warning(
            "ros",
            f"ROS 2 {distribution or 'of no known distribution'} is untried",
            "prefer Humble, Jazzy or Kilted",
        )
    else:
        yield ok(
            "ros", f"ROS 2 {'from pip' if has_wheels else distribution}, on Python {sys.version.split()[0]}"
        )
    works, said = _trial(_MIDDLEWARE)
    if not works:
        yield error("middleware", f"it does not start: {said}", "check RMW_IMPLEMENTATION and ROS_DOMAIN_ID")
        return
    reach = "this computer only" if is_confined() else "the local network"
    yield ok("middleware", f"{said}, in domain {os.environ.get('ROS_DOMAIN_ID') or 0}, on {reach}")


def is_confined() -> bool:
    return confinement.is_confined(os.environ)


def check_gpu() -> Iterator[Finding]:
    if find_spec("torch") is None:
        yield ok("gpu", "torch is not installed: this computer can deploy, or train with --learner")
        return
    works, said = _trial(_CARDS)
    if works:
        yield ok("gpu", said or "none: a learner here uses the processor")
    else:
        yield warning(
            "gpu", f"torch does not start: {said}", f"to learn here, run `{install_command('learn')}`"
        )


def check_realtime(settings: Realtime, rate_hz: float) -> Iterator[Finding]:
    if sys.platform != "linux":
        return
    works, said = _trial(_REALTIME, settings.model_dump_json())
    if not works:
        problem, _, fix = said.partition(". ")
        yield error("realtime", problem, fix or "leave the key out")
    elif settings.priority:
        yield ok("realtime", f"SCHED_FIFO {settings.priority} is allowed")
    else:
        allowed = _trial(_REALTIME, Realtime(priority=40).model_dump_json())[0]
        state = f"SCHED_FIFO is {'allowed, and not used' if allowed else 'not allowed'}"
        fix = "set realtime.priority to 40" if allowed else f"{_RTPRIO}. Then set realtime.priority to 40"
        yield (
            warning("realtime", f"{state}, which misses deadlines above 100 Hz", fix)
            if rate_hz > 100
            else ok("realtime", state)
        )


def _trial(code: str, *arguments: str) -> tuple[bool, str]:
    result = subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True)
    said = (result.stderr if result.returncode else result.stdout).strip()
    return result.returncode == 0, said.rpartition("\n")[2][:400]
