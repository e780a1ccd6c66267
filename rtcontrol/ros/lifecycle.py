"""The policy node's lifecycle interface. Active is armed, and each transition calls its `arm` or `disarm` service."""

import os
import signal
import time
from enum import IntEnum
from typing import Any

from lifecycle_msgs import msg, srv

from rtcontrol.control.states import Mode
from rtcontrol.launcher.graph import NodeConfig
from rtcontrol.launcher.pulse import Pulse
from rtcontrol.notices import Level
from rtcontrol.ros.node import RELIABLE, Spinner
from rtcontrol.ros.rosout import Rosout

_START_UP_SECONDS = 8.0
"""A policy node refuses to arm at first, while it discovers the robot. A launch file asks only once, and at once."""
_RETRY_SECONDS = 0.1
_ANSWER_SECONDS = 5.0
_SHOWING_SECONDS = 0.5


class State(IntEnum):
    """With the numbers of lifecycle_msgs, as are the transitions."""

    UNCONFIGURED = 1
    INACTIVE = 2
    ACTIVE = 3
    FINALIZED = 4
    CONFIGURING = 10
    CLEANINGUP = 11
    SHUTTINGDOWN = 12
    ACTIVATING = 13
    DEACTIVATING = 14

    def message(self) -> msg.State:
        return msg.State(id=int(self), label=self.name.lower())


class Transition(IntEnum):
    CONFIGURE = 1
    CLEANUP = 2
    ACTIVATE = 3
    DEACTIVATE = 4
    UNCONFIGURED_SHUTDOWN = 5
    INACTIVE_SHUTDOWN = 6
    ACTIVE_SHUTDOWN = 7

    @property
    def label(self) -> str:
        return self.name.lower().rpartition("_")[2]

    def message(self) -> msg.Transition:
        return msg.Transition(id=int(self), label=self.label)


_SHUTDOWN = State.SHUTTINGDOWN, State.FINALIZED
_ROUTES = {
    Transition.CONFIGURE: (State.CONFIGURING, State.INACTIVE),
    Transition.CLEANUP: (State.CLEANINGUP, State.UNCONFIGURED),
    Transition.ACTIVATE: (State.ACTIVATING, State.ACTIVE),
    Transition.DEACTIVATE: (State.DEACTIVATING, State.INACTIVE),
    Transition.UNCONFIGURED_SHUTDOWN: _SHUTDOWN,
    Transition.INACTIVE_SHUTDOWN: _SHUTDOWN,
    Transition.ACTIVE_SHUTDOWN: _SHUTDOWN,
}
"""The state that each transition passes through, and the one that it ends in."""
_SUCCESS_IDS = {
    State.CONFIGURING: msg.Transition.TRANSITION_ON_CONFIGURE_SUCCESS,
    State.CLEANINGUP: msg.Transition.TRANSITION_ON_CLEANUP_SUCCESS,
    State.ACTIVATING: msg.Transition.TRANSITION_ON_ACTIVATE_SUCCESS,
    State.DEACTIVATING: msg.Transition.TRANSITION_ON_DEACTIVATE_SUCCESS,
    State.SHUTTINGDOWN: msg.Transition.TRANSITION_ON_SHUTDOWN_SUCCESS,
}
"""A failure has the next number."""
_AVAILABLE = {
    State.UNCONFIGURED: (Transition.CONFIGURE, Transition.UNCONFIGURED_SHUTDOWN),
    # Two more than ROS has. A run starts configured, and a manager asks for that all the same. And an inactive
    # robot may be about to arm by itself, which deactivating calls off.
    State.INACTIVE: (
        Transition.CONFIGURE,
        Transition.CLEANUP,
        Transition.ACTIVATE,
        Transition.DEACTIVATE,
        Transition.INACTIVE_SHUTDOWN,
    ),
    State.ACTIVE: (Transition.DEACTIVATE, Transition.ACTIVE_SHUTDOWN),
    State.FINALIZED: (),
}


class Lifecycle:
    def __init__(
        self, node: Any, spinner: Spinner, name: str, config: NodeConfig, started_at: float, rosout: Rosout
    ) -> None:
        self._robot = config.index
        self._started_at = started_at
        self._rosout = rosout
        self._command = os.getppid()
        self._pulse = Pulse(config.pulse_file, 0)
        self._state = State.ACTIVE if self._is_armed() else State.INACTIVE
        self._events = node.create_publisher(msg.TransitionEvent, f"{name}/transition_event", RELIABLE)
        self._answers = Spinner(node)
        self._responses: dict[tuple[str, int], Any] = {}
        self._arm = self._client(f"{config.namespace}/{config.own('arm')}")
        self._disarm = self._client(f"{config.namespace}/{config.own('disarm')}")
        spinner.offer(srv.GetState, f"{name}/get_state", self._get_state)
        spinner.offer(srv.ChangeState, f"{name}/change_state", self._change_state)
        spinner.offer(srv.GetAvailableStates, f"{name}/get_available_states", self._get_states)
        spinner.offer(srv.GetAvailableTransitions, f"{name}/get_available_transitions", self._get_transitions)
        spinner.offer(srv.GetAvailableTransitions, f"{name}/get_transition_graph", self._get_graph)

    def follow_the_robot(self) -> None:
        """A fault, or `rtcontrol arm`, changes the state too."""
        if self._state is not State.FINALIZED and self._is_armed() != (self._state is State.ACTIVE):
            self._pass(Transition.DEACTIVATE if self._state is State.ACTIVE else Transition.ACTIVATE)

    def finalize(self) -> None:
        if self._state is not State.FINALIZED:
            self._pass(_AVAILABLE[self._state][-1])

    def _is_armed(self) -> bool:
        return self._pulse.is_armed and not self._pulse.tripped

    def _get_state(self, request: Any, response: Any) -> None:
        self.follow_the_robot()
        response.current_state = self._state.message()

    def _get_states(self, request: Any, response: Any) -> None:
        response.available_states = [state.message() for state in State]

    def _get_transitions(self, request: Any, response: Any) -> None:
        self.follow_the_robot()
        response.available_transitions = _described(self._state)

    def _get_graph(self, request: Any, response: Any) -> None:
        response.available_transitions = [one for state in _AVAILABLE for one in _described(state)]

    def _change_state(self, request: Any, response: Any) -> None:
        self.follow_the_robot()
        asked = request.transition
        # As in rclcpp, a label goes before the number.
        found = [
            one
            for one in _AVAILABLE[self._state]
            if (one.label == asked.label if asked.label else one == asked.id)
        ]
        refusal = self._carry_out(found[0]) if found else f"the node is {self._state.name.lower()}"
        response.success = refusal is None
        if refusal:
            label = found[0].label if found else f"the transition {asked.label or asked.id}"
            self._rosout.publish(
                self._robot, Level.WARN, time.time_ns(), f"{label:.60} was refused: {refusal}"
            )

    def _carry_out(self, transition: Transition) -> str | None:
        """Why not, if it is refused."""
        goal = _ROUTES[transition][1]
        refusal = None
        if transition is Transition.ACTIVATE:
            while (refusal := self._call(self._arm)) and self._may_be_starting_up():
                time.sleep(_RETRY_SECONDS)
        elif transition is not Transition.CONFIGURE:
            refusal = self._call(self._disarm)
        if goal is State.FINALIZED and os.getppid() == self._command:
            refusal = None  # ending the run also stops a robot whose policy node does not answer
            os.kill(self._command, signal.SIGTERM)
        self._pass(transition, succeeds=refusal is None)
        return refusal

    def _may_be_starting_up(self) -> bool:
        """Never after a stop: clearing that must not arm the robot."""
        is_early = time.monotonic() < self._started_at + _START_UP_SECONDS
        return is_early and self._pulse.shown()[0] is not Mode.STOPPED

    def _call(self, client: Any) -> str | None:
        """The policy node's reason to refuse, if it has one."""
        deadline = time.monotonic() + _ANSWER_SECONDS
        while not client.service_is_ready() and time.monotonic() < deadline:
            time.sleep(0.01)
        call = client.srv_name, Spinner.call(client)
        while call not in self._responses:
            if time.monotonic() > deadline:
                if client is self._arm:  # or it might arm later, when the caller believes that it has not
                    Spinner.call(self._disarm)
                return "the policy node did not answer"
            self._answers.wait(0.1)
            self._answers.take_calls()
        response = self._responses.pop(call)
        if not response.success:
            return str(response.message)
        # It answers first, and shows its new mode a moment later.
        deadline = time.monotonic() + _SHOWING_SECONDS
        while self._is_armed() != (client is self._arm) and time.monotonic() < deadline:
            time.sleep(0.002)
        return None

    def _client(self, name: str) -> Any:
        return self._answers.client(
            name, lambda call, response: self._responses.update({(name, call): response})
        )

    def _pass(self, transition: Transition, succeeds: bool = True) -> None:
        """Two events, as a lifecycle node sends: into the state between, and out of it."""
        between, goal = _ROUTES[transition]
        goal = goal if succeeds else self._state
        outcome = msg.Transition(
            id=_SUCCESS_IDS[between] + (not succeeds),
            label=f"transition_{'success' if succeeds else 'failure'}",
        )
        for step, start, end in ((transition.message(), self._state, between), (outcome, between, goal)):
            event = msg.TransitionEvent(
                transition=step, start_state=start.message(), goal_state=end.message()
            )
            self._events.publish(event)
        self._state = goal


def _described(state: State) -> list[msg.TransitionDescription]:
    return [
        msg.TransitionDescription(
            transition=one.message(), start_state=state.message(), goal_state=_ROUTES[one][0].message()
        )
        for one in _AVAILABLE[state]
    ]
