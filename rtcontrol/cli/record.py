"""`rtcontrol record`."""

import contextlib
import time
from collections.abc import Iterator
from statistics import fmean

from rtcontrol.catalog import find_policy_or_server, find_robot, known_name
from rtcontrol.cli.excite import default_steps, excite_in_lockstep, with_joints_observed
from rtcontrol.cli.graph_run import config_of_one_robot, run_graph
from rtcontrol.cli.listening import for_listening
from rtcontrol.cli.options import assignments, refuse
from rtcontrol.cli.printing import command, counted, say, warn
from rtcontrol.cli.rehearsal import rehearse
from rtcontrol.config.contract import contract_of
from rtcontrol.config.description import Description
from rtcontrol.control.recorder import Recorder
from rtcontrol.control.step import Session
from rtcontrol.errors import RunError, UserError
from rtcontrol.evaluation import evaluate
from rtcontrol.extras import require
from rtcontrol.launcher.run_commands import DEFAULT_EPISODES
from rtcontrol.launcher.run_options import RunOptions
from rtcontrol.policies.demonstrator import load_demonstrator, names_a_demonstrator
from rtcontrol.policies.opening import open_policy
from rtcontrol.policies.runtime import NoPolicy, PolicyRuntime
from rtcontrol.process import StopRequest
from rtcontrol.runs.folder import RunFolder, RunSettings
from rtcontrol.runs.step_log import StepLog, new_session_id
from rtcontrol.tasks.built_in import judges_success

_NOT_FOR_THE_FIT = "sim.", "latency_ms", "bag.", "realtime."
"""Settings of what the fit is to find, or of the recording alone."""


def run(args: RunOptions) -> None:
    if args.excite:
        _record_test_motions(args)
        return
    demonstrator = None
    if names_a_demonstrator(args.policy):
        refuse(args, "with a function as the --policy", "--listen")
        load_demonstrator(args.policy)
        demonstrator = args.policy
    elif bool(args.policy) != args.lockstep:
        raise UserError(
            "--policy and --lockstep go together. To log a policy in real time, use `deploy --record`"
        )
    folder = (_record_in_lockstep if args.lockstep else _record_in_real_time)(args, demonstrator)
    say(f"learn from it: {command('train', args.robot, *_as_recorded(args), '--demos', folder.path)}")


def _record_test_motions(args: RunOptions) -> None:
    refuse(args, "with --excite", "--policy", "--listen", "--episodes")
    if args.lockstep:
        refuse(args, "with --lockstep", "--sim", "--arm", "--namespace", "--view")
        description = with_joints_observed(find_robot(args.robot, assignments(args)[0]))
        with _lockstep_log(args, description) as (folder, recorder):
            excite_in_lockstep(
                description, args.steps or default_steps(description), args.seed or 0, recorder
            )
        say(f"recorded {recorder.steps:,} steps of test motions")
    else:
        folder = _record_in_real_time(args, None)
    changes = [f"--set={change}" for change in args.set if not change.startswith(_NOT_FOR_THE_FIT)]
    words = folder.path, "--robot", args.robot, *changes, "--out", "fitted"
    say(f"fit the simulator to it: {command('identify', *words)}")


def _as_recorded(args: RunOptions) -> list[str]:
    delay = 0 if args.listen else args.delay
    return [f"--set={change}" for change in args.set] + ([] if delay is None else [f"--delay={delay}"])


def _record_in_lockstep(args: RunOptions, demonstrator: str | None) -> RunFolder:
    refuse(args, "with --lockstep", "--listen", "--sim", "--arm", "--namespace", "--view", "--steps")
    opened: contextlib.AbstractContextManager[PolicyRuntime]
    if demonstrator:
        description = find_robot(args.robot, assignments(args)[0])
        opened = contextlib.nullcontext(NoPolicy(description.actions.size))
    else:
        source, description = find_policy_or_server(args.policy, args.robot, assignments(args)[0], warn)
        opened = open_policy(source, description)
    episodes = args.episodes or DEFAULT_EPISODES
    with opened as policy, _lockstep_log(args, description) as (folder, recorder):
        scores = evaluate(
            description, policy, episodes, args.seed or 0, warn, recorder, demonstrator=demonstrator
        )
    mean = fmean(score.total for score in scores)
    say(
        f"recorded {counted(len(scores), 'episode')}, {recorder.steps:,} steps, with a mean return of {mean:.1f}"
    )
    if judges_success(description.robot):
        say(f"{sum(score.success for score in scores)} of them succeeded")
    return folder


@contextlib.contextmanager
def _lockstep_log(args: RunOptions, description: Description) -> Iterator[tuple[RunFolder, Recorder]]:
    folder = RunFolder.fresh(args.out, description.robot.name)
    rehearse(description, simulated=True, view=False)
    folder.save(
        description, RunSettings(known_robot=known_name(args.robot), seed=args.seed or 0, lockstep=True)
    )
    session = Session.begin(description, new_session_id(), description.robot.name)
    log = StepLog(folder.log_folder(), warn)

    def append(record: bytes) -> None:
        log.append(record)
        if recorder.steps % 1000 == 0:
            log.flush(durable=False)

    recorder = Recorder(session, time.time_ns(), append)
    try:
        log.begin(session, contract_of(description))
        try:
            yield folder, recorder
        finally:
            log.finish_file()
            folder.write_summary({"steps": log.steps, "episodes": recorder.episodes})
    except UserError:
        folder.undo()
        raise
    except OSError as error:
        raise RunError(f"cannot write the log: {error.strerror}. What was written is kept") from None


def _record_in_real_time(args: RunOptions, demonstrator: str | None) -> RunFolder:
    require("ros", "recording in real time")
    if args.sim:
        refuse(args, "with --sim", "--namespace", "--listen")
    else:
        refuse(args, "without --sim", "--view", *(() if args.excite else ("--seed",)))
    description = find_robot(args.robot, assignments(args)[0])
    records = "function" if demonstrator else "person"
    if args.listen:
        description = for_listening(args, description)
        records = "controller"
    elif args.excite:
        description = with_joints_observed(description)
        args.steps = args.steps or default_steps(description)
        records = "excitation"
    elif not (demonstrator or description.robot.operator.can_drive):
        raise UserError(
            "the robot file does not say how a person drives: add operator.joy, operator.twist, "
            "operator.leader or operator.override_topic. "
            "To record another controller, use --listen, and for a function of yours --policy FILE.py:NAME"
        )
    rehearse(description, args.sim, args.view, over_ros=True)
    folder = RunFolder.fresh(args.out, description.robot.name)
    config = config_of_one_robot(
        args,
        description,
        records=records,
        demonstrator=demonstrator,
        max_episodes=args.episodes,
        shadow=args.listen,
        run=str(folder.path),
    )
    stop = StopRequest()
    folder.save(
        description, RunSettings(known_robot=known_name(args.robot), seed=config.seed, simulated=args.sim)
    )
    say(
        f"recording into {folder.path}. A key ends the episode: s as a success, f as a failure, d to discard it"
    )
    try:
        run_graph(args, [config], None, folder, [0], args.steps, stop)
    except UserError:
        folder.undo()
        raise
    return folder
