"""Training in lockstep: the graph's own loop, log and learner in one process. It repeats exactly for a seed."""

import contextlib
import time
from collections.abc import Callable
from typing import Any

from rtcontrol.config.contract import contract_of
from rtcontrol.config.description import Description
from rtcontrol.control.options import LoopOptions
from rtcontrol.control.recorder import Recorder
from rtcontrol.control.seeds import session_seed
from rtcontrol.control.step import Session
from rtcontrol.errors import RunError
from rtcontrol.learn.learner import Learner
from rtcontrol.lockstep import Lockstep
from rtcontrol.policies.corrected import CorrectedPolicy
from rtcontrol.policies.opening import open_base
from rtcontrol.policies.runtime import PolicyRuntime
from rtcontrol.policies.training_policy import TrainingPolicy
from rtcontrol.policies.update import PolicyUpdate
from rtcontrol.process import StopRequest
from rtcontrol.runs.folder import RunFolder
from rtcontrol.runs.step_log import FLUSH_SECONDS, StepLog, new_session_id

_STEPS_BETWEEN_UPDATES = 10
_REPORT_SECONDS = 0.5
_BYTES_AT_ONCE = 1 << 20

Watch = Callable[[int, PolicyUpdate], None]
"""Is shown each policy, with the number of steps that it was learned from."""


class LockstepTraining:
    def __init__(
        self, run: RunFolder, description: Description, device: str, notify: Callable[[str], None]
    ) -> None:
        settings = run.settings()
        self._learner = Learner(run, description, device, notify)
        self._log = StepLog(run.log_folder(), notify, description)
        self._log.finish_cut_files()
        self._deliver()  # what an earlier run logged, and its learner did not live to store
        self._next_sync = 0.0
        self._missed_before = run.summary().get("missed_deadlines", 0)
        self._remaining = (settings.steps or 0) - self._log.steps

        session = Session.begin(description, new_session_id(), description.robot.name)
        self._log.begin(session, contract_of(description))
        seed = session_seed(settings.seed, 0, self._log.steps)
        ageless = description.changed({"safety.max_weights_age_seconds": None})  # weights do not age here
        self._policy = TrainingPolicy(ageless, seed)
        self._recorder = Recorder(session, time.time_ns(), self._log.append)
        options = LoopOptions(
            training=True,
            time_limit=True,
            max_steps=self._remaining,
            arm=True,
            simulated=True,
            clear_faults=True,
            top_level=self._log.top_level,
            seed=seed,
        )
        self._opened = contextlib.ExitStack()
        policy: PolicyRuntime = self._policy
        if description.has_base:
            policy = CorrectedPolicy(self._opened.enter_context(open_base(description)), policy, description)
        self._lockstep = Lockstep(description, policy, self._recorder, options, seed, notify)

    def run(
        self, stop: StopRequest, report: Callable[[dict[str, Any]], None], watch: Watch | None = None
    ) -> None:
        loop = self._lockstep.loop
        next_report = 0.0
        try:
            while self._learner.is_cloning:
                if stop:
                    return
                self._learner.train(_REPORT_SECONDS)
                self._learner.upkeep()
                report(self._status())
            while self._remaining > 0 and not loop.finished and not stop:
                self._exchange(watch)
                until = self._recorder.steps + _STEPS_BETWEEN_UPDATES
                while self._recorder.steps < until and not loop.finished and not stop:
                    self._lockstep.advance()
                if time.monotonic() >= next_report:
                    next_report = time.monotonic() + _REPORT_SECONDS
                    report(self._status())
            loop.finish()
            self._exchange(watch)
        except OSError as error:
            raise RunError(f"cannot write the log: {error.strerror}. What was written is kept") from None
        finally:
            self._close()
            report(self._status())

    def _exchange(self, watch: Watch | None) -> None:
        """Steps to the learner, its updates, and weights back."""
        durable = time.monotonic() >= self._next_sync
        self._log.flush(durable)
        if durable:
            self._next_sync = time.monotonic() + FLUSH_SECONDS
        self._deliver()
        self._learner.train()
        self._learner.upkeep()
        update = self._learner.next_policy()
        if update is None:
            raise RunError("the last good checkpoint and policy are kept")
        self._policy.apply(update, 0.0)
        if watch:
            watch(self._learner.received, update)

    def _deliver(self) -> None:
        for id, session in self._log.sessions.items():
            first = self._learner.open(session)
            count = max(1, _BYTES_AT_ONCE // session.dtype.itemsize)
            while first < self._log.counts[id]:
                first = self._learner.add(id, first, self._log.read(id, first, count)) or 0

    def _close(self) -> None:
        self._lockstep.loop.finish()
        self._lockstep.simulator.close()
        self._opened.close()
        try:
            self._log.finish_file()
            self._deliver()
        except OSError:
            pass  # reported already; the file is cut, and opens
        finally:
            self._learner.close()

    def _status(self) -> dict[str, Any]:
        robot = {
            "steps": self._log.steps,
            "missed_deadlines": self._missed_before,
        } | self._lockstep.loop.progress()
        latency = self._lockstep.latency
        return (
            robot
            | {"latency_us": latency.summary(), "latency_counts": latency.counts()}
            | self._learner.status()
        )
