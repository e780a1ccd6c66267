"""The logger: steps from the policy node into the log and on to the learner, and checked weights back.

It speaks no ROS. A reliable topic can block its publisher and a best-effort one loses steps.
"""

import contextlib
import math
import time
from pathlib import Path
from typing import Any

import numpy as np

from rtcontrol.config.contract import contract_of
from rtcontrol.control.step import Session
from rtcontrol.errors import RunError
from rtcontrol.launcher.graph import NodeConfig
from rtcontrol.launcher.step_queue import LoggerSide
from rtcontrol.launcher.weights_gate import WeightsGate
from rtcontrol.link.keys import robot_keys
from rtcontrol.link.reports import Reporter, run_child
from rtcontrol.link.robot_link import RobotLink
from rtcontrol.process import StopRequest, give_way
from rtcontrol.runs.files import require_room
from rtcontrol.runs.folder import RunFolder
from rtcontrol.runs.step_log import FLUSH_SECONDS, StepLog

_POLICY_END_SECONDS = 1.0
"""Once asked to stop, how long to wait for the policy node's last step."""
_LAST_ACK_SECONDS = 2.0
"""Once asked to stop, how long to wait for a connected learner to acknowledge the rest."""


class Logger:
    def __init__(self, config: NodeConfig, reporter: Reporter) -> None:
        description = config.description()
        self._run = RunFolder(Path(config.run or ""))
        self._reporter = reporter
        self._run.lock(f"logger-{config.index}", wait=10)
        self._session = Session.begin(description, config.session, config.name)
        contract = contract_of(description)
        self._log = StepLog(self._run.log_folder(config.index), reporter.notify, description)
        self._log.finish_cut_files()
        self._log.begin(self._session, contract)
        self._queue = LoggerSide(config.queue_file, self._session)
        self._recording = "policy" in config.roles
        self._link: RobotLink | None = None
        self._gate: WeightsGate | None = None
        if config.learner:
            keeps = not config.learner_is_ours and config.index == 0
            self._gate = WeightsGate(description, self._run, keeps, self._queue.offer, reporter.notify)
            keys = robot_keys(Path(config.keys)) if config.keys else None
            self._link = RobotLink(config.learner, keys, self._session, contract, self._log, reporter.notify)
            self._link.weights.policy_version = self._gate.version
        self._next_flush = 0.0

    def run(self, stop: StopRequest) -> None:
        while self._recording and not self._queue.ended and not stop:
            self._work()
        self._stop_the_robot()
        self._log.finish_file()
        give_up_at = math.inf
        while self._link and self._link.steps.backlog and time.monotonic() < give_up_at:
            if stop:
                give_up_at = min(
                    give_up_at, time.monotonic() + _LAST_ACK_SECONDS * self._link.steps.connected
                )
            self._work()

    def close(self) -> None:
        with contextlib.suppress(OSError):  # then the file stays cut, and opens all the same
            self._stop_the_robot()
        with contextlib.suppress(OSError):
            self._log.finish_file()
            if self._gate:
                self._gate.keep()
        self._report()
        if self._link:
            self._link.close()

    def _stop_the_robot(self) -> None:
        """End the policy node, if it has not ended, and log its last steps."""
        self._queue.ask_to_stop()
        give_up_at = time.monotonic() + _POLICY_END_SECONDS
        while self._recording and not self._queue.ended and time.monotonic() < give_up_at:
            time.sleep(0.02)
            self._record()
        self._recording = False

    def _work(self) -> None:
        timeout = max(0.0, self._next_flush - time.monotonic())
        if self._link:
            self._link.wait(timeout)
        else:
            time.sleep(timeout)
        now = time.monotonic()
        if now >= self._next_flush:
            self._next_flush = now + FLUSH_SECONDS
            if self._recording:
                self._record()
                self._log.flush()
                require_room(self._run.path)
            self._report()
        if self._link and self._gate:
            update = self._link.pump(now)
            if update:
                self._gate.pass_on(update, now)
                self._link.weights.policy_version = self._gate.version

    def _record(self) -> None:
        records = self._queue.take()
        for record in records:
            self._log.append(record)
        if records and self._gate:
            self._gate.observe(np.frombuffer(records[-1], self._session.dtype)["next_observation"][0])

    def _report(self) -> None:
        status: dict[str, Any] = {"steps": self._log.steps}
        if self._link and self._gate:
            status |= {"backlog": self._link.steps.backlog, "connected": self._link.steps.connected}
            status |= {
                "refused_weights": self._gate.refused,
                "diverged": self._link.weights.learner_trouble or None,
            }
        self._reporter.status(status)


def main(values: dict[str, Any], reporter: Reporter, stop: StopRequest) -> None:
    give_way()
    config = NodeConfig.model_validate(values)
    try:
        with contextlib.closing(Logger(config, reporter)) as logger:
            logger.run(stop)
    except OSError as error:
        raise RunError(
            f"cannot write the log in {config.run}: {error.strerror}. "
            "The robot was stopped, and what was written is kept"
        ) from None


if __name__ == "__main__":
    run_child(main)
