"""`rtcontrol sim`."""

import os
import tempfile
from contextlib import closing
from pathlib import Path

from rtcontrol.catalog import find_robot
from rtcontrol.cli.monitoring import monitor_config
from rtcontrol.cli.options import assignments
from rtcontrol.cli.printing import say, warn
from rtcontrol.cli.rehearsal import rehearse
from rtcontrol.config.message_check import check_topics
from rtcontrol.extras import require
from rtcontrol.launcher.graph import NodeConfig, environment, given_namespace
from rtcontrol.launcher.monitor import Monitor
from rtcontrol.launcher.run_options import RunOptions
from rtcontrol.process import StopRequest


def run(args: RunOptions) -> None:
    require("ros", "the simulator node")
    description = find_robot(args.robot, assignments(args)[0])
    namespace = given_namespace(args.namespace)
    rehearse(description, simulated=True, view=args.view, over_ros=True)
    robot = description.robot
    stop = StopRequest()
    config = NodeConfig(
        robot=robot.to_values(), name=robot.name, namespace=namespace, view=args.view, seed=args.seed or 0
    )
    check_topics(description, config.resolve)
    say(f"simulating {robot.name} in the namespace {namespace or '/'}, until Ctrl-C")
    variables = environment(simulated=True)
    for name in os.environ.keys() - variables.keys():
        del os.environ[name]
    os.environ.update(variables)
    from rtcontrol.ros.sim_node import simulate  # rclpy loads its middleware on import

    shown = monitor_config(args, [config], has_policy=False)
    folder = Path(tempfile.mkdtemp(prefix="rtcontrol-", dir="/tmp"))  # a socket's path must be short
    with closing(Monitor(shown, folder, variables)) as monitor:

        def notify(text: str) -> None:
            monitor.log(text)
            warn(text)

        monitor.start()
        simulate(config, notify, stop)
