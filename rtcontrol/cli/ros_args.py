"""`--ros-args`, as `ros2 run` and launch's Node pass them, in our own flags."""

from rtcontrol.errors import UserError
from rtcontrol.launcher.launch_arguments import ARGUMENTS
from rtcontrol.launcher.run_options import ROS_SWITCHES


def translated(words: list[str]) -> list[str]:
    if "--ros-args" not in words:
        return words
    start = words.index("--ros-args")
    end = words.index("--", start) if "--" in words[start:] else len(words)
    given = (word for word in words[start:end] if word != "--ros-args")
    flags = []
    for word in given:
        flags += _flags(words[0], word, next(given, ""))
    return translated([*words[:start], *flags, *words[end + 1 :]])


def _flags(command: str, word: str, rule: str) -> list[str]:
    name, _, value = rule.partition(":=")
    parameters = ARGUMENTS.get(command, {})
    if name == "__node":  # there are several nodes, with names of their own
        return []
    if word in ("-r", "--remap"):
        return [f"--namespace={value}" if name == "__ns" else f"--remap={rule}"]
    if word in ("-p", "--param") and name in ROS_SWITCHES:
        return [f"--set={name}={value}"]
    if word in ("-p", "--param") and name in parameters and value:
        return parameters[name].words(value)
    known = f". The parameters are: {', '.join(parameters)}" if parameters else ""
    raise UserError(
        f"--ros-args: only -r FROM:=TO, -r __ns:=NAME and -p PARAMETER:=VALUE apply, not {word} {rule}{known}"
    )
