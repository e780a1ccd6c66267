"""The algorithm of a run and its settings, from the flags, the robot file and what the run had before."""

from typing import Any

from rtcontrol.config.description import Description
from rtcontrol.config.loading import Values
from rtcontrol.errors import UserError
from rtcontrol.extras import require
from rtcontrol.launcher.run_options import RunOptions
from rtcontrol.learn import algorithms
from rtcontrol.runs.folder import RunSettings


def with_algorithm(
    args: RunOptions, description: Description, settings: RunSettings, changes: Values
) -> RunSettings:
    require("learn", "the learner")
    from rtcontrol.learn.accelerate.machine import pick_device

    device = pick_device(args.device or "auto")
    stated: dict[str, Any] = dict(description.robot.algo)
    offline = bool(args.offline)
    name = (
        settings.algorithm or args.algo or algorithms.default(description.spaces, stated.get("name"), offline)
    )
    files_own = stated.pop("name", None)
    sections = {other: stated.pop(other, {}) for other in algorithms.names()}
    for other, section in sections.items():
        if not isinstance(section, dict):
            raise UserError(f"algo.{other}: expected the keys and values that only {other} uses")
    algorithm = algorithms.find(str(name))
    known = algorithm.settings_type.model_fields
    if (
        isinstance(files_own, str) and files_own in sections
    ):  # what only the file's own algorithm knows was meant for that one
        theirs = algorithms.find(files_own).settings_type.model_fields
        stated = {key: value for key, value in stated.items() if key in known or key not in theirs}
    if settings.algo:
        values = algorithms.as_stored(str(name), settings.algo)
        if "size" in values and changes.get("size", values["size"]) != values["size"]:
            raise UserError(f"algo.size: the networks of this run are {values['size']}. Start a new run")
    else:
        for_device = {"size": "large"} if device.type == "cuda" and "size" in known else {}
        values = for_device | stated | sections.get(str(name), {})
    if settings.data and algorithm.on_policy:
        raise UserError(f"{name} learns only from its own draws, so it cannot use --demos or --offline")
    if not offline and (settings.data or description.robot.operator.can_drive):
        if settings.init_from and not args.resume:  # a run stores every setting, chosen or not
            values = {
                key: value
                for key, value in values.items()
                if key not in algorithm.defaults_for_demonstrations or value != known[key].default
            }
        values = algorithm.defaults_for_demonstrations | values
    resolved = algorithms.configure(str(name), values | changes, description.spaces)
    return settings.model_copy(update={"algorithm": name, "algo": resolved.model_dump()})
