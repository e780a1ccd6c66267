"""`--ros-args`, as `ros2 run` and launch's Node pass them, in our own flags."""

import re
from argparse import Namespace
from dataclasses import dataclass, field
from pathlib import Path

from rtcontrol.cli.parser import build_parser
from rtcontrol.cli.printing import warn
from rtcontrol.errors import UserError
from rtcontrol.launcher.launch_arguments import GROUP_PARAMETER, GROUP_PARAMETER_FILE
from rtcontrol.launcher.run_commands import RUN_COMMANDS
from rtcontrol.launcher.run_options import joined_namespace

# Launch passes these to every node. Ours keep no log files of ROS's, and always write to the screen and /rosout.
_LOGGING_SWITCH = re.compile(r"--(enable|disable)-(stdout|rosout|external-lib)-logs")
_LOGGING_FILES = ("--log-config-file", "--log-file-name")


@dataclass
class _RosArguments:
    namespace: str = ""
    namespace_at: int | None = None
    """How many of the command's own words came before it."""
    node: str = ""
    """The name that launch knows the process by. Our nodes keep their own."""
    remaps: list[str] = field(default_factory=list)
    log_levels: list[tuple[str, str]] = field(default_factory=list)
    """Each with its logger's name, which may be empty."""
    files: list[tuple[Path, bool]] = field(default_factory=list)
    rules: list[tuple[str, str, bool]] = field(default_factory=list)
    """In both, the last item is whether launch gave it to a whole group of nodes."""

    def add(self, word: str, value: str, place: int) -> None:
        name, arrow, text = value.partition(":=")
        is_remap = word in ("-r", "--remap")
        if is_remap or word in ("-p", "--param", GROUP_PARAMETER):
            if not (name and arrow):
                raise UserError(f"--ros-args: {word} takes NAME:=VALUE, not '{value}'")
            node, _, name = name.rpartition(":")
            if node and not self.is_ours(node):
                raise UserError(f"--ros-args: {word} {value}: no node here is called {node}")
        if is_remap and name == "__ns":
            self.namespace = text
            self.namespace_at = place
        elif is_remap and name in ("__node", "__name"):
            self.node = text
        elif is_remap:
            self.remaps.append(f"{name}:={text}")
        elif word in ("-p", "--param", GROUP_PARAMETER):
            self.rules.append((name, text, word == GROUP_PARAMETER))
        elif word in ("--params-file", GROUP_PARAMETER_FILE):
            self.files.append((Path(value).expanduser(), word == GROUP_PARAMETER_FILE))
        elif word == "--log-level":
            self.log_levels.append((name, text) if arrow else ("", value))
        elif word not in _LOGGING_FILES:
            raise UserError(f"--ros-args takes -p, --params-file, -r and --log-level, not {word} {value}")

    def is_ours(self, node: str) -> bool:
        return node == self.node or "rtcontrol" in node


def translated(words: list[str]) -> list[str]:
    """A command's own flags have the last word, then `-p`, and then the parameter files."""
    if "--ros-args" not in words:
        return words
    own, ros = _split(words)
    if ros.namespace_at is not None and any(word.partition("=")[0] == "--namespace" for word in own):
        # Both name the robot, so the last one counts, as for any flag that is given twice.
        place = min(max(ros.namespace_at, 1), _end_of_flags(own))
        own.insert(place, f"--namespace={ros.namespace}")
        ros.namespace = ""
    args = build_parser(is_first_reading=True).parse_args(own)
    flags = [f"--remap={rule}" for rule in ros.remaps]
    if "log_level" in args:
        levels = [level for name, level in ros.log_levels if not name]
        levels += [level for name, level in ros.log_levels if name and ros.is_ours(name.rpartition(".")[2])]
        flags += [f"--log-level={level}" for level in levels]
    positional = []
    if ros.files or ros.rules:
        if args.command not in RUN_COMMANDS:
            raise UserError(f"--ros-args: `{args.command}` has no parameters")
        options, assignments = _parameters(args, ros)
        subject = RUN_COMMANDS[args.command].positional
        if (stated := options.pop(subject, [])) and not getattr(args, subject):
            positional = stated if "--" in own else ["--", *stated]
        flags = [*(word for given in options.values() for word in given), *assignments, *flags]
    own = [args.command, *flags, *own[1:]]
    return [*_within(ros.namespace, own, args), *positional]


def _split(words: list[str]) -> tuple[list[str], _RosArguments]:
    own = []
    ros = _RosArguments()
    is_inside = False
    remaining = iter(words)
    for word in remaining:
        if word == "--ros-args" or (is_inside and word == "--"):
            is_inside = word == "--ros-args"
        elif not is_inside:
            own.append(word)
        elif not _LOGGING_SWITCH.fullmatch(word):
            value = next(remaining, "")
            if not value and word.startswith("-"):
                raise UserError(f"--ros-args: a value should follow {word}")
            ros.add(word, value, len(own))
    return own, ros


def _parameters(args: Namespace, ros: _RosArguments) -> tuple[dict[str, list[str]], list[str]]:
    """The words for each option, and the `--set` flags."""
    # Only now, since these load pydantic and numpy.
    from rtcontrol.cli.parameters import Parameters, is_parameter
    from rtcontrol.launcher.graph import POLICY_NODE, SHADOW, SIM_NODE

    nodes = [POLICY_NODE, "rtcontrol", ros.node]
    nodes += [SIM_NODE] * (args.command == "sim")
    nodes += [SHADOW + POLICY_NODE] * (args.command in ("deploy", "record"))
    stated = [text for name, text, _ in ros.rules if name == "namespace"]
    namespace = joined_namespace(ros.namespace, getattr(args, "namespace", "") or "".join(stated[-1:]))

    parameters = Parameters(args.command, warn)
    for name, text, is_for_a_group in ros.rules:
        if is_for_a_group and is_parameter(args.command, name):
            parameters.add_rule(name, text)
    for path, is_for_a_group in ros.files:
        parameters.add_file(path, namespace, list(filter(None, nodes)), is_for_a_group)
    has_remote_learner = getattr(args, "learner", None) or any(name == "learner" for name, *_ in ros.rules)
    if "algo" not in args or has_remote_learner or parameters.options.get("learner"):
        parameters.forget_the_learner()  # one file may serve several commands
    for name, text, is_for_a_group in ros.rules:
        if not is_for_a_group:
            parameters.add_rule(name, text)
    return parameters.options, [f"--set={assignment}" for assignment in parameters.assignments]


def _within(outer: str, words: list[str], args: Namespace) -> list[str]:
    """Put the command into the namespace that ROS gives it."""
    if not outer.strip("/") or "namespace" not in args:
        return words
    if "outer_namespace" in args:
        return [words[0], f"--outer-namespace={outer}", *words[1:]]
    inner = build_parser(is_first_reading=True).parse_args(words).namespace
    end = _end_of_flags(words)
    return [*words[:end], f"--namespace={joined_namespace(outer, inner)}", *words[end:]]


def _end_of_flags(words: list[str]) -> int:
    return words.index("--") if "--" in words else len(words)
