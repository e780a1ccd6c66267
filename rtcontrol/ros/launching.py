"""What the launch files share. They start the `rtcontrol` command, so both ways in run the same graph."""

import os
import shlex
import sys
from pathlib import Path
from typing import Any

from ament_index_python.packages import PackageNotFoundError, get_package_prefix
from launch.actions import DeclareLaunchArgument, ExecuteProcess, OpaqueFunction
from launch.launch_description import LaunchDescription

from rtcontrol.launcher.launch_arguments import ARGUMENTS, command_line
from rtcontrol.process import PARENT_VARIABLE


def describe(command: str) -> Any:
    def start(context: Any) -> list[Any]:
        words = command_line(command, context.launch_configurations)
        process = ExecuteProcess(
            cmd=[*_program(), *words],
            name="rtcontrol",
            output="screen",
            output_format="{line}",
            # launch leaves its processes running when it is sent SIGTERM, so ours watches for its end.
            additional_env={PARENT_VARIABLE: str(os.getpid())},
            sigterm_timeout="90",  # time for the last acknowledgements and the checkpoint
            on_exit=lambda event, context: _fail_unless_clean(event.returncode, words, context),
        )
        return [process]

    # None is required, since the parameter file may give it.
    meanings = {name: argument.meaning for name, argument in ARGUMENTS[command].items()}
    meanings["params_file"] = "a ROS parameter file, with these arguments or keys of the robot file"
    declarations = [
        DeclareLaunchArgument(name, default_value="", description=meaning)
        for name, meaning in meanings.items()
    ]
    return LaunchDescription([*declarations, OpaqueFunction(function=start)])


def _program() -> list[str]:
    """The installed script if there is one: it names the Python that the package was built for."""
    try:
        script = Path(get_package_prefix("rtcontrol")) / "lib" / "rtcontrol" / "rtcontrol"
    except (PackageNotFoundError, OSError):
        script = None
    return [str(script)] if script and script.is_file() else [sys.executable, "-m", "rtcontrol"]


def _fail_unless_clean(status: int, words: list[str], context: Any) -> None:
    """launch exits with 0 whatever its processes did, unless something raises."""
    if status != 0 and not context.is_shutdown:
        raise RuntimeError(f"`rtcontrol {shlex.join(words)}` ended with status {status}")
