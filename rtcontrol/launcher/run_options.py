"""A run's options. Its flags, launch arguments and ROS parameters are all made from `RunOptions`.

`rtcontrol --help` loads this, so it imports nothing heavy.
"""

from argparse import ArgumentTypeError
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path
from typing import Annotated, Any

from rtcontrol.algorithm_names import algorithm_names
from rtcontrol.notices import Level

_UNBOUNDED = 2**53
_FASTEST_TWIST = 1000
_DATA = "run folders, ROS 2 bags, LeRobot or Minari datasets, or HDF5 or .npz files"


class Takes(Enum):
    """What follows an option's flag."""

    NOTHING = auto()
    ONE = auto()
    ONE_EACH_TIME = auto()
    SEVERAL = auto()


@dataclass(frozen=True)
class Option:
    meaning: str
    metavar: str | None = None
    parse: Callable[[str], Any] = str
    takes: Takes = Takes.ONE
    in_launch_files: bool = True
    separator: str | None = None
    """A pattern for what stands between the values of one launch argument, where it may hold several."""


def _switch(meaning: str, in_launch_files: bool = True) -> Option:
    return Option(meaning, takes=Takes.NOTHING, in_launch_files=in_launch_files)


def _whole(lowest: int, highest: int = _UNBOUNDED) -> Callable[[str], int]:
    def parse(text: str) -> int:
        try:
            number = float(text)
        except ValueError:
            number = lowest - 1
        if not lowest <= number <= highest or number % 1:
            most = f"to {highest}" if highest < _UNBOUNDED else "up"
            raise ArgumentTypeError(f"should be a whole number from {lowest} {most}, not '{text}'")
        return int(number)

    return parse


def _twist(text: str) -> tuple[float, ...]:
    try:
        speeds = tuple(map(float, text.split(",")))
    except ValueError:
        speeds = ()
    if len(speeds) != 3 or not all(abs(speed) <= _FASTEST_TWIST for speed in speeds):
        raise ArgumentTypeError(
            f"should be three numbers within ±{_FASTEST_TWIST} with commas between them, "
            f"such as 0.5,0,0, not '{text:.60}'"
        )
    return speeds


def _remap_rule(text: str) -> tuple[str, str]:
    old, arrow, new = text.partition(":=")
    if not (old and arrow and new):
        raise ArgumentTypeError(f"should be FROM:=TO, not '{text}'")
    return old, new


def _log_level(text: str) -> Level:
    name = "WARN" if text.upper() == "WARNING" else text.upper()
    if name not in Level.__members__:
        raise ArgumentTypeError(f"should be one of {', '.join(Level.__members__).lower()}, not '{text}'")
    return Level[name]


def joined_namespace(outer: str, inner: str) -> str:
    """As ROS joins them: an absolute `inner` stands alone. The root is empty.

    Many launch files push their own argument `namespace`, which ours then inherit. It counts once.
    """
    if f"/{outer.strip('/')}".endswith(f"/{inner.rstrip('/')}"):
        inner = ""
    parts = [inner] if inner.startswith("/") else [outer, inner]
    return "".join(f"/{part.strip('/')}" for part in parts if part.strip("/"))


@dataclass
class RunOptions:
    """What the user asked for. An option that was not given, or that the command lacks, is empty.

    The field `init_from` is the flag `--init-from`, and the launch argument and ROS parameter `init_from`.
    """

    robot: Annotated[
        str, Option("a built-in's name, a robot file or its folder, or a Gymnasium id", "ROBOT")
    ] = ""
    policy: Annotated[
        str,
        Option(
            "an .onnx or .pt file, a run folder, a built-in's name, a robot file that names one, "
            "or a server's ws://HOST:PORT",
            "POLICY",
        ),
    ] = ""
    delay: Annotated[
        int | None,
        Option(
            "ticks between choosing an action and sending it (default: the robot file's)",
            "N",
            _whole(0, 1000),
        ),
    ] = None
    set: Annotated[
        list[str],
        Option(
            "change a key of the robot file, or with algo.KEY a setting of the algorithm",
            "KEY=VALUE",
            takes=Takes.ONE_EACH_TIME,
            separator=r"[\s,;]+(?=[\w./~-]+=)",  # only before the next KEY=, as a value may hold spaces and commas
        ),
    ] = field(default_factory=list)
    seed: Annotated[int | None, Option("the random seed (default: 0)", "S", _whole(0, 2**32))] = None

    steps: Annotated[int | None, Option("end after this many steps", "N", _whole(1))] = None
    episodes: Annotated[int | None, Option("end after this many episodes", "N", _whole(1))] = None
    updates: Annotated[
        int | None,
        Option("with --offline, how many updates to make in all (default for bc: 3000)", "N", _whole(1)),
    ] = None

    out: Annotated[Path | None, Option("the run folder (default: a new one in runs/)", "RUN", Path)] = None
    resume: Annotated[bool, _switch("go on with the run in --out")] = False
    record: Annotated[Path | None, Option("log every step into this new run folder", "RUN", Path)] = None

    algo: Annotated[
        str | None,
        Option(
            f"one of {', '.join(algorithm_names())} (default: the robot file's, or one that fits)", "NAME"
        ),
    ] = None
    init_from: Annotated[Path | None, Option("start from this run's networks", "RUN", Path)] = None
    base: Annotated[
        str, Option("learn a bounded correction to this frozen policy, which may be a server", "POLICY")
    ] = ""
    demos: Annotated[
        list[str], Option(f"learn from these demonstrations too: {_DATA}", "DATA", takes=Takes.SEVERAL)
    ] = field(default_factory=list)
    offline: Annotated[
        list[str], Option(f"learn from these alone, with no robot: {_DATA}", "DATA", takes=Takes.SEVERAL)
    ] = field(default_factory=list)
    device: Annotated[
        str | None,
        Option("the learner's torch device, such as cpu or cuda:1 (default: CUDA where present)", "DEVICE"),
    ] = None

    learner: Annotated[str | None, Option("HOST:PORT of a `rtcontrol learn`", "ADDRESS")] = None
    bind: Annotated[str | None, Option("HOST:PORT to listen on (default: 127.0.0.1:5755)", "ADDRESS")] = None
    keys: Annotated[Path | None, Option("this side's keys, from `rtcontrol keygen`", "DIR", Path)] = None
    insecure: Annotated[bool, _switch("allow an address beyond loopback without keys")] = False

    lockstep: Annotated[
        bool, _switch("simulate in one process, without ROS, as fast as it can", in_launch_files=False)
    ] = False
    sim: Annotated[bool, _switch("start the simulator in place of the robot")] = False
    no_sim: Annotated[bool, _switch("train a real robot: start no simulator")] = False
    robots: Annotated[int | None, Option("how many simulated robots (default: 1)", "N", _whole(1, 64))] = None
    view: Annotated[bool, _switch("show the simulator in a window")] = False

    namespace: Annotated[str, Option("the robot's ROS namespace", "NAME")] = ""
    outer_namespace: Annotated[
        str,
        Option(
            "a namespace around --namespace, or around the one that a simulated run makes for itself",
            "NAME",
            in_launch_files=False,
        ),
    ] = ""
    remap: Annotated[
        list[tuple[str, str]],
        Option(
            "use another name for one of the robot file's topics or services",
            "FROM:=TO",
            _remap_rule,
            Takes.ONE_EACH_TIME,
            separator=r"[\s,]+",
        ),
    ] = field(default_factory=list)
    arm: Annotated[bool, _switch("arm a real robot without waiting for `rtcontrol arm`")] = False
    shadow: Annotated[bool, _switch("compute and log, but publish no command")] = False
    listen: Annotated[bool, _switch("log what another controller commands, and send nothing")] = False
    excite: Annotated[bool, _switch("drive gentle test motions that grow from nothing, for `identify`")] = (
        False
    )
    log: Annotated[
        list[str],
        Option("measure the robot's latency from these run folders or bags", "RUN", takes=Takes.SEVERAL),
    ] = field(default_factory=list)

    log_level: Annotated[
        Level | None,
        Option(
            "show only messages of this level or above: debug, info (the default), warn, error or fatal",
            "LEVEL",
            _log_level,
        ),
    ] = None
    json: Annotated[bool, _switch("print the result as JSON")] = False
    twist: Annotated[
        tuple[float, ...] | None,
        Option(
            "hold this wish on the robot's Twist sensor: m/s forward, m/s to the left, and rad/s of yaw",
            "VX,VY,WZ",
            _twist,
        ),
    ] = None
    delay_sweep: Annotated[bool, _switch("score it again with more and more latency")] = False
    video: Annotated[Path | None, Option("film the episodes into an .mp4, .webm or .gif", "FILE", Path)] = (
        None
    )

    @property
    def whole_namespace(self) -> str:
        return joined_namespace(self.outer_namespace, self.namespace)


OPTIONS: dict[str, Option] = {name: hint.__metadata__[0] for name, hint in RunOptions.__annotations__.items()}

ROS_SWITCHES = {"use_sim_time": "follow another simulator's /clock"}
"""Keys of the robot file that ROS users know as parameters. On the command line they go by `--set`."""


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")
