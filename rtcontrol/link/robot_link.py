"""A robot's connections to its learner."""

import math
from collections.abc import Callable

import zmq

from rtcontrol.config.contract import Contract
from rtcontrol.control.step import Session
from rtcontrol.link.keys import Keys
from rtcontrol.link.robot_end import RobotEnd, StepSource
from rtcontrol.policies.update import PolicyUpdate


class NoSteps:
    def __init__(self) -> None:
        self.sessions: dict[int, Session] = {}
        self.counts: dict[int, int] = {}

    def read(self, session: int, first: int, count: int) -> bytes:
        return b""


class RobotLink:
    """Steps with images get a second connection, or the request for weights would queue behind them."""

    def __init__(
        self,
        address: str,
        keys: Keys | None,
        session: Session,
        contract: Contract,
        steps: StepSource,
        notify: Callable[[str], None],
    ) -> None:
        self.weights = self.steps = RobotEnd(
            address, keys, session, contract, NoSteps() if session.frame else steps, notify
        )
        self._ends = [self.weights]
        if session.frame:
            self.steps = RobotEnd(address, keys, session, contract, steps, notify, steps_only=True)
            self._ends.append(self.steps)

    def wait(self, seconds: float) -> None:
        """Until a message has come, or the time is up."""
        poller = zmq.Poller()
        for end in self._ends:
            poller.register(end.socket, zmq.POLLIN)
        poller.poll(math.ceil(seconds * 1000))

    def pump(self, now: float) -> PolicyUpdate | None:
        """Do all that can be done without waiting. Returns the newest weights that came, unchecked."""
        update, *_ = [end.pump(now) for end in self._ends]
        return update

    def close(self) -> None:
        for end in self._ends:
            end.close()
