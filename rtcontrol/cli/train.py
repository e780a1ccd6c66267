"""`rtcontrol train`."""

from typing import Any

from rtcontrol.cli.base_choice import prove_base
from rtcontrol.cli.display import Display
from rtcontrol.cli.graph_run import run_graph
from rtcontrol.cli.options import refuse
from rtcontrol.cli.printing import command, name_the_policy, say, warn
from rtcontrol.cli.rehearsal import rehearse
from rtcontrol.cli.run_setup import bring_in_data, prepare, run_to_resume
from rtcontrol.cli.training_advice import training_warnings
from rtcontrol.config.description import Description
from rtcontrol.control.seeds import session_seed
from rtcontrol.errors import RunError, UserError
from rtcontrol.extras import require
from rtcontrol.launcher.graph import NodeConfig, given_namespace, own_namespace
from rtcontrol.launcher.run_commands import DEFAULT_STEPS
from rtcontrol.launcher.run_options import RunOptions
from rtcontrol.link.address import endpoint
from rtcontrol.link.keys import robot_keys
from rtcontrol.process import StopRequest
from rtcontrol.runs.folder import RunFolder, RunSettings
from rtcontrol.runs.step_log import StepLog, new_session_id


def run(args: RunOptions) -> None:
    resumed = run_to_resume(args)
    if resumed and resumed.settings().offline_updates:
        raise UserError(
            f"{resumed.path} learned offline: go on with `learn --resume`, or start from it with --init-from"
        )
    if resumed and resumed.settings().bind:  # or a simulator's steps would join those of the real robot
        raise UserError(f"{resumed.path} is a learner's folder: go on with `learn --resume`")
    shape = _shape(args, resumed.settings() if resumed else RunSettings())
    folder, description, settings = prepare(args, resumed, learns=shape["learner"] is None)
    settings = settings.model_copy(update=shape)
    if description.has_base:
        prove_base(description)
    rehearse(description, settings.simulated, args.view, over_ros=not settings.lockstep)
    for warning in training_warnings(description, settings):
        warn(warning)

    folder.save(description, settings)
    protection = ["--keys", args.keys] if args.keys else ["--insecure"] * args.insecure
    resume = command("train", "--resume", "--out", folder.path, *protection)
    try:
        bring_in_data(args, folder, description, settings)
        stop = StopRequest(interruptible=settings.lockstep)  # only now, so that Ctrl-C interrupts the reading
        say(f"run folder: {folder.path}")
        (_in_lockstep if settings.lockstep else _in_real_time)(args, folder, description, settings, stop)
    except UserError:
        folder.undo()
        raise
    except RunError as error:
        raise RunError(f"{error}\nWhen that is mended, go on with: {resume}") from None

    summary = folder.summary()
    if summary.get("backlog"):
        say(f"{summary['backlog']:,} steps are in the log, but the learner has not acknowledged them")
    if summary.get("backlog") or summary["steps"] < (settings.steps or 0):
        say(f"go on with: {resume}")
    name_the_policy(folder)
    if summary.get("diverged"):
        raise RunError(
            f"{summary['diverged']}\nEvery step is kept, and so is the last good checkpoint: {resume}"
        )


def _shape(args: RunOptions, before: RunSettings) -> dict[str, Any]:
    """Which processes run, and for how long. A resumed run keeps the shape that it had."""
    lockstep = args.lockstep or before.lockstep
    simulated = before.simulated and not args.no_sim
    learner = args.learner or before.learner
    robots = args.robots or before.robots
    if args.resume and (robots, lockstep, simulated) != (before.robots, before.lockstep, before.simulated):
        raise UserError(
            "a resume cannot change --robots, --lockstep or --no-sim: start a new run with --init-from"
        )
    if lockstep:
        refuse(args, "with --lockstep", "--no-sim", "--learner", "--namespace", "--view")
    else:
        require("ros", "training in real time (--lockstep does not)")
    if robots > 1 and (lockstep or not simulated):
        raise UserError(
            "--robots starts simulators in real time. Give each real robot its own `train --learner`"
        )
    if simulated:
        refuse(args, "without --no-sim: a simulated run makes its own", "--namespace")
    else:
        refuse(args, "with --no-sim", "--view")
    if learner:
        learner = endpoint(learner, bool(args.keys or args.insecure))
        if args.keys:
            robot_keys(args.keys)
    else:
        refuse(args, "without --learner", "--keys", "--insecure")
    steps = args.steps or before.steps or DEFAULT_STEPS
    return {
        "lockstep": lockstep,
        "simulated": simulated,
        "learner": learner,
        "robots": robots,
        "steps": steps,
        "namespace": given_namespace("" if simulated else args.whole_namespace or before.namespace),
    }


def _in_lockstep(
    args: RunOptions, folder: RunFolder, description: Description, settings: RunSettings, stop: StopRequest
) -> None:
    from rtcontrol.learn.accelerate.machine import tune_process
    from rtcontrol.lockstep_training import LockstepTraining

    tune_process()
    with Display(description.robot.name, description.robot.rate_hz, folder, settings.steps) as display:
        training = LockstepTraining(folder, description, args.device or "auto", display.notify)
        training.run(stop, display.report)


def _in_real_time(
    args: RunOptions, folder: RunFolder, description: Description, settings: RunSettings, stop: StopRequest
) -> None:
    logs = [
        StepLog(folder.log_folder(index), lambda text: None, description) for index in range(settings.robots)
    ]
    logged = [log.steps for log in logs]
    remaining = max(0, (settings.steps or 0) - sum(logged))
    configs = [
        NodeConfig(
            robot=description.robot.to_values(),
            name=description.robot.name + (f"-{index + 1}" if settings.robots > 1 else ""),
            namespace=own_namespace(args.outer_namespace) if settings.simulated else settings.namespace,
            simulated=settings.simulated,
            view=args.view and index == 0,
            seed=session_seed(settings.seed, index, steps),
            session=new_session_id(),
            max_steps=remaining // settings.robots + (index < remaining % settings.robots),
            top_level=logs[index].top_level,
            arm=args.arm,
            run=str(folder.path),
            index=index,
            learner=settings.learner,
            keys=str(args.keys) if args.keys else None,
        )
        for index, steps in enumerate(logged)
    ]
    device = None if settings.learner else args.device or "auto"
    run_graph(args, configs, device, folder, logged, settings.steps, stop)
