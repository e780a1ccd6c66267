"""Running the graph from the command line, for `train`, `deploy` and `record`."""

from contextlib import nullcontext
from typing import Any

from rtcontrol.cli.display import Display
from rtcontrol.cli.keys import keyboard
from rtcontrol.cli.monitoring import monitor_config
from rtcontrol.cli.printing import command, say
from rtcontrol.config.description import Description
from rtcontrol.config.message_check import check_topics
from rtcontrol.errors import RunError
from rtcontrol.launcher.graph import NodeConfig, given_namespace, own_namespace
from rtcontrol.launcher.pulse import ENTER, MARK_KEYS
from rtcontrol.launcher.run_options import RunOptions
from rtcontrol.launcher.summary import summarize
from rtcontrol.launcher.supervisor import Statuses, Supervisor
from rtcontrol.process import StopRequest
from rtcontrol.runs.folder import RunFolder
from rtcontrol.runs.step_log import StepLog, new_session_id


def config_of_one_robot(args: RunOptions, description: Description, **rest: Any) -> NodeConfig:
    """From the flags that `deploy` and `record` share."""
    return NodeConfig(
        robot=description.robot.to_values(),
        name=description.robot.name,
        namespace=own_namespace(args.outer_namespace) if args.sim else given_namespace(args.whole_namespace),
        simulated=args.sim,
        view=args.view,
        seed=args.seed or 0,
        session=new_session_id(),
        max_steps=args.steps,
        arm=args.arm,
        **rest,
    )


def run_graph(
    args: RunOptions,
    configs: list[NodeConfig],
    device: str | None,
    run: RunFolder | None,
    steps_before: list[int],
    total_steps: int | None,
    stop: StopRequest,
) -> None:
    """With a `device`, the run has its own learner."""
    check_topics(configs[0].description(), configs[0].resolve)
    for config in configs:
        if config.simulated:
            say(f"simulating {config.name} in the namespace {config.namespace}")
        elif not config.loop_options.arm:
            where = ["--namespace", config.namespace] if config.namespace else []
            say(f"the robot starts disarmed. Arm it with: {command('arm', *where)}")
    monitor = monitor_config(args, configs, run if device else None)
    before: dict[str, Any] = run.summary() if run else {}
    title = configs[0].robot["name"]
    rate_hz = configs[0].robot["rate_hz"] * len(configs)
    keys = {*MARK_KEYS} if configs[0].records else set()
    keys |= {ENTER} if "prompt" in configs[0].robot["reset"] and not configs[0].simulated else set()
    with (
        keyboard() if keys else nullcontext(str) as typed,
        Display(title, rate_hz, run, total_steps) as display,
    ):

        def report(statuses: Statuses) -> None:
            display.report(summarize(statuses, before, steps_before))

        def poll() -> None:
            text = typed().lower()
            if (key := text.strip() or text[:1]) in keys:  # alone, as an arrow key's code ends in a letter
                supervisor.press(key)

        supervisor = Supervisor(configs, device, display.notify, monitor)
        try:
            supervisor.run(stop, report, poll)
        except RunError:
            if run:  # a logger that was killed may have written more than it reported
                logs = [StepLog(run.log_folder(config.index), lambda text: None) for config in configs]
                display.report(run.summary() | {"steps": sum(log.steps for log in logs)})
            raise
