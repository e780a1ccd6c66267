"""The algorithm of a run and its settings, from the flags, the robot file and what the run had before."""

from pathlib import Path
from typing import Any

from rtcontrol.cli.printing import say
from rtcontrol.config.description import Description
from rtcontrol.config.loading import Values
from rtcontrol.errors import UserError
from rtcontrol.extras import require
from rtcontrol.launcher.run_options import RunOptions
from rtcontrol.learn import algorithms
from rtcontrol.runs.folder import RunFolder, RunSettings
from rtcontrol.runs.sources import task_identity

_OF_A_CLONES_NETWORKS = (
    "hidden",
    "normalize_observations",
    "conv_channels",
    "conv_strides",
    "features",
    "crop_share",
)
_CLONING_BY_SIGHT = {"imitate_successes": True, "imitation_updates": 10_000}
"""Critics learn a few steps' many features by heart, and need far more steps before they can lead."""
_FINE_TUNING = {
    "fine_tuning": True,
    "critic_first_steps": 1000,
    "actor_rate": 0.05,
    "fade_steps": 15_000,
    "noise_scale": 0.3,
}
_HINDSIGHT_COPIES = 4
_BASE_SECONDS = 60
_BASE_EPISODES = 3


def with_algorithm(
    args: RunOptions, description: Description, settings: RunSettings, changes: Values
) -> RunSettings:
    require("learn", "the learner")
    from rtcontrol.learn.accelerate.machine import pick_device

    device = pick_device(args.device or "auto")
    offline = bool(args.offline or settings.offline_updates)
    if offline and description.has_base:
        raise UserError("a correction is learned by trying: give the data to `train --base` as --demos")
    has_goal = not (offline or args.resume or description.has_base) and _has_a_usable_goal(description)
    name = settings.algorithm or args.algo or _default(description, offline, has_goal or bool(settings.data))
    algorithm = algorithms.find(name)
    known = algorithm.settings_type.model_fields
    stated = _stated_in_file(description, name)
    if settings.algo:
        values = algorithms.as_stored(name, settings.algo)
        if "size" in values and changes.get("size", values["size"]) != values["size"]:
            raise UserError(f"algo.size: the networks of this run are {values['size']}. Start a new run")
    else:
        for_device = {"size": "large"} if device.type == "cuda" and "size" in known else {}
        values = for_device | stated
    if (args.demos or args.offline) and algorithm.on_policy:
        raise UserError(f"{name} learns only from its own draws, so it cannot use --demos or --offline")
    if algorithm.only_clones and not offline:
        raise UserError(
            f"{name} only copies demonstrations, and needs no robot: use `rtcontrol learn ROBOT --offline DATA "
            f"--algo {name}`. Without --algo, --demos starts from such a clone and improves on it"
        )
    if not offline and (settings.data or description.robot.operator.can_drive):
        if settings.init_from and not args.resume:  # a run stores every setting, chosen or not
            values = {
                key: value
                for key, value in values.items()
                if key not in algorithm.defaults_for_demonstrations or value != known[key].default
            }
        values = algorithm.defaults_for_demonstrations | values
    if description.has_base and not args.resume:
        values = _with_base_steps(description, values, bool(settings.init_from))
    if not args.resume:
        settings, values = _with_cloning(name, settings, values, offline)
        if settings.init_from and algorithm.fine_tunes:
            values = _with_fine_tuning(
                RunFolder(Path(settings.init_from)), name, description, values, offline
            )
        if description.images and "imitate_successes" in known and (values | changes).get("imitation_weight"):
            values = _CLONING_BY_SIGHT | values
    if has_goal and "hindsight" in known and "hindsight" not in values | changes:
        say("the robot has a goal, so it learns with hindsight replay. --set algo.hindsight=0 turns that off")
        values = values | {"hindsight": _HINDSIGHT_COPIES}
    resolved = algorithms.configure(name, values | changes, description.spaces)
    return settings.model_copy(update={"algorithm": name, "algo": resolved.model_dump()})


def _default(description: Description, offline: bool, guided: bool) -> str:
    spaces = description.spaces
    name = algorithms.default(spaces, description.robot.algo.get("name"), offline, guided)
    if offline:
        say(f"learning with {name}, {algorithms.why_offline(spaces)}. --algo chooses another")
    return str(name)


def _stated_in_file(description: Description, name: str) -> dict[str, Any]:
    """What the robot file's `algo` section says to this algorithm."""
    stated: dict[str, Any] = dict(description.robot.algo)
    files_own = stated.pop("name", None)
    sections = {other: stated.pop(other, {}) for other in algorithms.names()}
    for other, section in sections.items():
        if not isinstance(section, dict):
            raise UserError(f"algo.{other}: expected the keys and values that only {other} uses")
    if description.has_base:  # the other keys were chosen for learning from scratch
        return dict(sections[name]) | (stated if files_own == name else {})
    meant_for = [files_own] if isinstance(files_own, str) and files_own in sections else []
    if algorithms.find(name).only_clones:  # it has no use for what any other knows about rewards and critics
        meant_for = algorithms.names()
    theirs = {key for other in meant_for for key in algorithms.find(other).settings_type.model_fields}
    known = algorithms.find(name).settings_type.model_fields
    return {key: value for key, value in stated.items() if key in known or key not in theirs} | sections[name]


def _with_base_steps(description: Description, values: dict[str, Any], has_a_start: bool) -> dict[str, Any]:
    """A new correction first lets its base act alone, for long enough to score it."""
    if has_a_start:
        return {
            key: value for key, value in values.items() if key not in ("base_steps", "critic_first_steps")
        }
    robot = description.robot
    steps = max(round(_BASE_SECONDS * robot.rate_hz), _BASE_EPISODES * (robot.episode_steps or 0))
    return {"base_steps": steps} | values


def _with_cloning(
    name: str, settings: RunSettings, values: dict[str, Any], offline: bool
) -> tuple[RunSettings, dict[str, Any]]:
    """How a new run comes by its first policy: from a `bc` run, from another run, or by cloning its data."""
    algorithm = algorithms.find(name)
    if not settings.init_from:
        return settings, (algorithm.defaults_for_cloning if settings.data and not offline else {}) | values
    source = RunFolder(Path(settings.init_from)).settings()
    if source.algorithm == name:
        return settings, values | ({"clone_updates": 0} if "clone_updates" in values else {})
    if not algorithm.defaults_for_cloning:
        fitting = [other for other in algorithms.names() if algorithms.find(other).defaults_for_cloning]
        raise UserError(f"--init-from: {name} cannot start from a clone. These can: {', '.join(fitting)}")
    values = algorithm.defaults_for_cloning | values
    if not algorithm.has_the_actor_of_bc:
        say(f"{name} has another kind of policy than bc, so it clones the demonstrations again")
        return settings.model_copy(update={"init_from": None}), values
    networks = {key: source.algo[key] for key in _OF_A_CLONES_NETWORKS if key in source.algo}
    plain = {"batch_norm": False} if "batch_norm" in values else {}
    return settings, values | networks | plain | {"clone_updates": 0}


def _with_fine_tuning(
    source: RunFolder, name: str, description: Description, values: dict[str, Any], offline: bool
) -> dict[str, Any]:
    """A run that learned the same task on a robot is gone on with gently. Another task needs a free actor."""
    theirs = source.settings()
    robot = description.robot
    has_the_same_task = source.task_identity() == task_identity(robot.task, robot.detector)
    was_fine_tuning = values.get("fine_tuning")
    is_online = not offline and not theirs.offline_updates
    if is_online and theirs.algorithm == name and (was_fine_tuning or _has_made_updates(source)):
        if has_the_same_task:
            say(f"fine-tuning {source.path}: the critics learn first, and then the actor, slowly")
            return values | _FINE_TUNING
        say(f"{source.path} learned another task, so the policy changes at its full rate from the start")
    return {key: value for key, value in values.items() if not (was_fine_tuning and key in _FINE_TUNING)}


def _has_made_updates(run: RunFolder) -> bool:
    from rtcontrol.learn import checkpoint

    saved = checkpoint.load(run.checkpoints, notify=lambda text: None)  # the learner tells of any damage
    return saved is not None and bool(saved.state.get("updates"))


def _has_a_usable_goal(description: Description) -> bool:
    from rtcontrol.learn.goals import NoHindsightError, goal_view

    try:
        return goal_view(description) is not None
    except NoHindsightError as reason:
        say(f"learning without hindsight replay: {reason}")
        return False
