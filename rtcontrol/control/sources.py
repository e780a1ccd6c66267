"""Which action sources a control loop has, and how they wrap one another."""

from collections.abc import Callable

from rtcontrol.config.description import Description
from rtcontrol.control.options import LoopOptions
from rtcontrol.policies.action_source import ActionSource
from rtcontrol.policies.demonstrator import Demonstrator
from rtcontrol.policies.excitation.source import Excitation
from rtcontrol.policies.from_runtime import FromRuntime
from rtcontrol.policies.lasting import LastingActions
from rtcontrol.policies.listener import CommandListener
from rtcontrol.policies.operator_input import OperatorInput
from rtcontrol.policies.runtime import PolicyRuntime
from rtcontrol.policies.takeover import Takeover
from rtcontrol.policies.thrash_guard import ThrashGuard
from rtcontrol.tasks.guard import GuardedTask


class Sources:
    def __init__(
        self,
        description: Description,
        policy: PolicyRuntime | ActionSource,
        task: GuardedTask,
        options: LoopOptions,
        notify: Callable[[str], None],
    ) -> None:
        robot = description.robot
        self.listener = CommandListener(description) if options.records == "controller" else None
        self.operator = (
            OperatorInput(description) if robot.operator.can_drive and not options.shadow else None
        )
        source = policy if isinstance(policy, ActionSource) else FromRuntime(policy, description.spaces)
        source = self.listener or source
        if options.demonstrator:
            source = Demonstrator(options.demonstrator, description, options.seed)
        if options.records == "excitation":
            source = Excitation(description, options.seed)
        elif robot.max_action_ticks > 1:  # test motions have a new target at every tick
            source = LastingActions(source, description, task)
        if options.stops_thrashing and robot.safety.max_swings:
            source = ThrashGuard(source, description)
        if self.operator:
            source = Takeover(source, description, self.operator, options.records == "person", notify)
        self.outermost = source
