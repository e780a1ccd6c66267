"""`--ros-args`, as `ros2 run` and launch's Node pass them, in our own flags."""

from rtcontrol.errors import UserError


def translated(words: list[str]) -> list[str]:
    if "--ros-args" not in words:
        return words
    start = words.index("--ros-args")
    end = words.index("--", start) if "--" in words[start:] else len(words)
    given = iter(words[start:end])
    flags = []
    for word in given:
        if word == "--ros-args":
            continue
        rule = next(given, "")
        name, _, value = rule.partition(":=")
        if word in ("-r", "--remap") and name == "__ns":
            flags.append(f"--namespace={value}")
        elif (
            word in ("-r", "--remap") and name != "__node"
        ):  # there are several nodes, with names of their own
            flags.append(f"--remap={rule}")
        elif word in ("-p", "--param") and name == "use_sim_time":
            flags.append(f"--set=use_sim_time={value}")
        elif name != "__node":
            raise UserError(
                f"--ros-args: only -r FROM:=TO, -r __ns:=NAME and -p use_sim_time:=true apply, not {word} {rule}"
            )
    return translated([*words[:start], *flags, *words[end + 1 :]])
