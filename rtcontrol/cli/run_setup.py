"""From the arguments of `train` or `learn` to a run: new, resumed, or started from another's networks."""

import shutil
from pathlib import Path

from rtcontrol.catalog import find_robot, known_name, robot_of_run
from rtcontrol.cli.algorithm_choice import with_algorithm
from rtcontrol.cli.base_choice import with_base, with_base_of
from rtcontrol.cli.data import bring_in
from rtcontrol.cli.options import assignments, refuse
from rtcontrol.cli.printing import warn
from rtcontrol.config.contract import contract_of, latency_warning, refuse_keys_of_a_base
from rtcontrol.config.description import Description
from rtcontrol.config.loading import Values
from rtcontrol.config.relative import origins_in
from rtcontrol.errors import UserError
from rtcontrol.launcher.run_commands import DEFAULT_ROBOT
from rtcontrol.launcher.run_options import RunOptions
from rtcontrol.runs.folder import RunFolder, RunSettings
from rtcontrol.runs.sources import Sources, task_identity


def run_to_resume(args: RunOptions) -> RunFolder | None:
    if not args.resume:
        return None
    if args.out is None:
        raise UserError("--resume needs the run's folder: add --out RUN")
    return RunFolder.existing(args.out)


def prepare(
    args: RunOptions, resumed: RunFolder | None, learns: bool
) -> tuple[RunFolder, Description, RunSettings]:
    """Check everything, and write nothing. `learns`: whether a learner runs in this folder."""
    changes, algo = assignments(args, learns)
    if not learns:
        refuse(
            args,
            "with --learner, whose own command decides it",
            "--algo",
            "--init-from",
            "--demos",
            "--device",
        )
    if resumed:
        run = resumed
        (description, settings) = _resumed(args, resumed, changes, learns)
    else:
        name = args.robot or DEFAULT_ROBOT
        description = find_robot(name, changes)
        from_target = len(description.actions.relative_to_target)
        settings = RunSettings(known_robot=known_name(name), seed=args.seed or 0, data=_data(args))
        if args.init_from:
            description, settings = _started_from(args.init_from, args, description, settings)
        elif base := args.base or description.robot.base.policy:
            description = with_base(description, base)
        description = _as_recorded(description, settings.data)
        if len(description.actions.relative_to_target) < from_target:
            warn("relative steps count from the measured pose, as in the run that this one builds on")
        run = RunFolder.fresh(args.out, description.robot.name, ", or add --resume")
    refuse_keys_of_a_base(changes, description)
    if warning := latency_warning(description):
        warn(warning)
    return run, description, with_algorithm(args, description, settings, algo) if learns else settings


def bring_in_data(args: RunOptions, run: RunFolder, description: Description, settings: RunSettings) -> None:
    """A run that takes over a clone's demonstrations gets the clone's own copy, as the originals may be gone."""
    if args.init_from and settings.data and not _data(args):
        _copy(RunFolder(args.init_from).data_file, run.data_file)
    if settings.init_from and settings.algo.get("fade_steps"):
        _copy(RunFolder(Path(settings.init_from)).journal_file, run.earlier_file)
    bring_in(run, description, settings)


def _copy(theirs: Path, own: Path) -> None:
    try:
        if theirs.exists() and not own.exists():
            shutil.copyfile(theirs, own.with_suffix(".partial")).replace(own)
    except OSError as error:
        raise UserError(f"cannot copy {theirs} into {own.parent}: {error.strerror}") from None


def _data(args: RunOptions) -> list[str]:
    names = args.demos or args.offline or []
    return [str(Path(name).resolve()) if Path(name).exists() else name for name in names]


def _as_recorded(description: Description, data: list[str]) -> Description:
    """Relative steps mean what they did in the first run among the data, unless the robot file says otherwise."""
    runs = [run for run in map(RunFolder, map(Path, data)) if run.robot_file.is_file()]
    if not runs or not len(description.actions.relative):
        return description
    return description.changed(origins_in(contract_of(robot_of_run(runs[0], {})), description))


def _resumed(
    args: RunOptions, run: RunFolder, changes: Values, learns: bool
) -> tuple[Description, RunSettings]:
    settings = run.settings()
    run.summary()  # one of a later format is refused, and not overwritten
    if learns != (settings.algorithm is not None):
        has = "no learner of its own" if learns else "its own learner"
        raise UserError(f"{run.path} has {has}: resume it with the command that started it")
    sources = Sources(run.path)
    for flag, given, stored in (
        ("--algo", args.algo, settings.algorithm),
        ("--seed", args.seed, settings.seed),
        ("--init-from", args.init_from and str(args.init_from.resolve()), settings.init_from),
        ("--demos or --offline", _data(args) or None, settings.data),
    ):
        is_the_same_elsewhere = sources.has_moved and _last_names(given) == _last_names(stored)
        if given is not None and given != stored and not is_the_same_elsewhere:
            raise UserError(f"{run.path} was started with {flag} {stored}, which a resume cannot change")
    own = robot_of_run(run, {})
    description = find_robot(args.robot, changes) if args.robot else robot_of_run(run, changes)
    description = with_base_of(own, description, args.base or changes.get("base.policy"), run.path)
    description = description.changed(
        {"task": sources.task_to_resume(run.stored_task(), description.robot.task)}
    )
    if task_identity(None, description.robot.detector) != task_identity(None, own.robot.detector):
        raise UserError(
            f"the detector is not the one that {run.path} was started with, and a resume would mix two rewards. "
            "Start a new run with --init-from"
        )
    _tell_of_edits(run, sources, keeps_its_scene=description.robot.sim.scene == own.robot.sim.scene)
    return description, settings


def _last_names(paths: object) -> list[str]:
    return [Path(str(path)).name for path in (paths if isinstance(paths, list) else [paths])]


def _tell_of_edits(run: RunFolder, sources: Sources, keeps_its_scene: bool) -> None:
    if sources.own_task_was_edited():
        warn("the run's own copy of its task was edited: the earlier steps keep the rewards that they got")
    for key, edit in sources.edits(run.stored_task()):
        if key == "task":
            warn(f"{edit}, so that rewards do not mix. To use the edit, start a new run with --init-from")
        elif key == "extra_loss":
            warn(f"{edit}, unless --set algo.extra_loss names another")
        elif keeps_its_scene:
            warn(f"{edit}. --set sim.scene names another")


def _started_from(
    path: Path, args: RunOptions, description: Description, settings: RunSettings
) -> tuple[Description, RunSettings]:
    source = RunFolder.existing(path)
    theirs = source.settings()
    if theirs.algorithm is None:
        raise UserError(f"--init-from: {source.path} has no networks. Name the learner's run folder")
    leaves_a_clone = theirs.algorithm == "bc" and (not args.offline or args.algo not in (None, "bc"))
    if not leaves_a_clone and args.algo not in (None, theirs.algorithm):
        raise UserError(f"--init-from: {source.path} has {theirs.algorithm}'s networks, not {args.algo}'s")
    base = args.base or assignments(args, True)[0].get("base.policy")
    description = with_base_of(robot_of_run(source, {}), description, base, source.path)
    inherited: dict[str, object] = {"init_from": str(source.path.resolve())}
    if leaves_a_clone:  # without its demonstrations, new critics would undo it at once
        inherited["data"] = settings.data or theirs.data
    else:
        inherited |= {"algorithm": theirs.algorithm, "algo": theirs.algo}
    return description, settings.model_copy(update=inherited)
