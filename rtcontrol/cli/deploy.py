"""`rtcontrol deploy`."""

from argparse import Namespace

from rtcontrol.catalog import find_policy
from rtcontrol.cli.display import say, warn
from rtcontrol.cli.graph_run import run_graph
from rtcontrol.cli.options import assignments, refuse, rehearse
from rtcontrol.control.policy_file import is_torchscript, load_policy
from rtcontrol.errors import UserError
from rtcontrol.extras import require
from rtcontrol.nodes.graph import RobotPlan, given_namespace, own_namespace
from rtcontrol.process import StopRequest
from rtcontrol.runs.folder import RunFolder, RunSettings
from rtcontrol.runs.step_log import new_session_id


def run(args: Namespace) -> None:
    require("ros", "deploying")
    if args.sim:
        refuse(args, "with --sim, which makes its own", "--namespace")
    else:
        refuse(args, "without --sim", "--view", "--seed")
    path, description = find_policy(args.policy, args.robot, assignments(args)[0], warn)
    if not is_torchscript(path):  # the policy node checks either kind, and torch is slow to load twice
        load_policy(path, description)
    rehearse(description, args.sim, args.view)
    folder = RunFolder.fresh(args.record, description.robot.name) if args.record else None
    plan = RobotPlan(
        robot=description.robot.to_values(),
        name=description.robot.name,
        namespace=own_namespace() if args.sim else given_namespace(args.namespace),
        simulated=args.sim,
        view=args.view,
        seed=args.seed or 0,
        session=new_session_id(),
        policy_file=str(path),
        max_steps=args.steps,
        arm=args.arm,
        shadow=args.shadow,
        run=str(folder.path) if folder else None,
    )
    stop = StopRequest()
    if folder:
        folder.save(description, RunSettings(seed=plan.seed, simulated=args.sim))
        say(f"recording into {folder.path}")
    try:
        run_graph([plan], None, folder, [0], args.steps, stop)
    except UserError:
        if folder:
            folder.undo()
        raise
