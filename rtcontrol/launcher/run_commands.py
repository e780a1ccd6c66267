"""The commands that take `RunOptions`, and which of the options each one has."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from rtcontrol.launcher.run_options import OPTIONS

DEFAULT_ROBOT = "pendulum"
DEFAULT_STEPS = 10_000
DEFAULT_EPISODES = 10


@dataclass(frozen=True)
class RunCommand:
    job: str
    example: str
    positional: str
    flags: tuple[str, ...]
    needs_positional: bool = False
    notes: Mapping[str, str] = field(default_factory=dict)
    """What this command adds to an option's meaning."""
    defaults: Mapping[str, object] = field(default_factory=dict)

    @property
    def options(self) -> tuple[str, ...]:
        return (self.positional, *self.flags)

    def meaning(self, name: str) -> str:
        note = f"default: {self.defaults[name]}" if name in self.defaults else self.notes.get(name)
        return OPTIONS[name].meaning + (f" ({note})" if note else "")


_CHANGES = ("delay", "set")
_NAMES = ("namespace", "remap")
_GRAPH = (*_NAMES, "outer_namespace", "log_level")
_PROTECTION = ("keys", "insecure")
_LEARNING = ("algo", "seed", "out", "resume", "init_from", "base", "demos", "device", *_CHANGES)

RUN_COMMANDS = {
    "train": RunCommand(
        "train a robot in real time, or in lockstep",
        "pendulum --steps 9000",
        "robot",
        (
            "steps",
            "lockstep",
            "no_sim",
            "robots",
            "view",
            *_LEARNING,
            "learner",
            *_PROTECTION,
            *_GRAPH,
            "arm",
        ),
        notes={
            "robot": f"default: {DEFAULT_ROBOT}",
            "steps": f"in all, with those before a resume; default: {DEFAULT_STEPS}",
            "learner": "only the robot's half then runs here",
        },
    ),
    "learn": RunCommand(
        "run the learner alone",
        "pendulum --out runs/learner",
        "robot",
        ("bind", *_PROTECTION, "offline", "updates", *_LEARNING, "log_level"),
        notes={"robot": "may be left out with --resume"},
    ),
    "eval": RunCommand(
        "score a policy in simulation, without noise",
        "pendulum --episodes 20",
        "policy",
        ("robot", "episodes", "seed", "twist", "json", "delay_sweep", "video", "view", *_CHANGES),
        needs_positional=True,
        notes={
            "robot": "default: the one that the policy brings",
            "json": "mean_return, success_rate, returns, episodes, and for a mobile robot twist and falls",
        },
        defaults={"episodes": DEFAULT_EPISODES},
    ),
    "record": RunCommand(
        "log a person, another controller, a policy or test motions driving a robot",
        "my_robot.yaml --out runs/demos",
        "robot",
        (
            "out",
            "episodes",
            "steps",
            "sim",
            "listen",
            "excite",
            "policy",
            "lockstep",
            "arm",
            "seed",
            "view",
            *_GRAPH,
            *_CHANGES,
        ),
        needs_positional=True,
        notes={
            "episodes": f"default: at Ctrl-C, or {DEFAULT_EPISODES} in lockstep",
            "policy": "with --lockstep; or a function of yours as FILE.py:NAME, with or without",
            "steps": "with --lockstep, only for --excite, whose default is one minute",
            "lockstep": "with --policy or --excite",
        },
    ),
    "deploy": RunCommand(
        "run a policy on a robot, with a watchdog",
        "pendulum --sim",
        "policy",
        ("robot", "sim", "shadow", "record", "steps", "arm", "seed", "view", *_GRAPH, *_CHANGES),
        needs_positional=True,
        notes={"robot": "default: the one that the policy brings", "steps": "default: at Ctrl-C"},
    ),
    "sim": RunCommand(
        "run the simulator alone, on the robot's own topics",
        "pendulum --view",
        "robot",
        ("seed", "view", *_NAMES, "log_level", *_CHANGES),
        defaults={"robot": DEFAULT_ROBOT},
    ),
    "doctor": RunCommand(
        "check the install and the live robot, and send no command",
        "my_arm/robot.yaml --policy policy.onnx",
        "robot",
        ("policy", "log", "learner", *_PROTECTION, "json", *_NAMES, *_CHANGES),
        notes={
            "robot": "default: the policy's, or else only the install is checked",
            "learner": "to try as well",
            "json": "safe and findings",
        },
    ),
}
