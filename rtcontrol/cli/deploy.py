"""`rtcontrol deploy`."""

from pathlib import Path

from rtcontrol.catalog import find_policy_or_server
from rtcontrol.cli.graph_run import config_of_one_robot, run_graph
from rtcontrol.cli.mode_policies import mode_policies
from rtcontrol.cli.options import assignments, refuse
from rtcontrol.cli.printing import say, warn
from rtcontrol.cli.rehearsal import rehearse
from rtcontrol.errors import UserError
from rtcontrol.extras import require
from rtcontrol.launcher.run_options import RunOptions
from rtcontrol.policies.opening import find_base
from rtcontrol.policies.policy_file import is_torchscript, load_policy
from rtcontrol.process import StopRequest
from rtcontrol.runs.folder import RunFolder, RunSettings
from rtcontrol.runs.kept_policy import keep_policy, naming_the_copy


def run(args: RunOptions) -> None:
    require("ros", "deploying")
    if args.sim:
        refuse(args, "with --sim, which makes its own", "--namespace")
    else:
        refuse(args, "without --sim", "--view", "--seed")
    source, description = find_policy_or_server(args.policy, args.robot, assignments(args)[0], warn)
    path = source if isinstance(source, Path) else None
    if path and not is_torchscript(
        path
    ):  # the policy node checks every kind, and torch is slow to load twice
        load_policy(path, description)
    if description.has_base:
        find_base(description)
    rehearse(description, args.sim, args.view, over_ros=True)
    others = {} if args.shadow else mode_policies(description)
    folder = RunFolder.fresh(args.record, description.robot.name) if args.record else None
    if description.robot.bag.record and not folder:
        warn("no bag is kept, since bag.record needs a run folder: add --record FOLDER")
    config = config_of_one_robot(
        args,
        description,
        policy_file=str(source),
        mode_policies=others,
        shadow=args.shadow,
        run=str(folder.path) if folder else None,
    )
    stop = StopRequest()
    if folder:
        stored = naming_the_copy(description, folder, path) if path else description
        folder.save(stored, RunSettings(seed=config.seed, simulated=args.sim))
    try:
        if folder:
            if path:
                keep_policy(folder, path)
            say(f"recording into {folder.path}")
        run_graph(args, [config], None, folder, [0], args.steps, stop)
    except UserError:
        if folder:
            folder.undo()
        raise
