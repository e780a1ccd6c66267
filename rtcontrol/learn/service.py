"""The learner's loop. `rtcontrol learn` runs it, and `rtcontrol train` starts this module as a process."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from rtcontrol.config.contract import contract_of
from rtcontrol.config.description import Description
from rtcontrol.learn.accelerate.machine import tune_process
from rtcontrol.learn.learner import Learner
from rtcontrol.link.learner_end import LearnerEnd
from rtcontrol.link.reports import Reporter, run_child
from rtcontrol.process import StopRequest, give_way
from rtcontrol.runs.folder import RunFolder

_STATUS_SECONDS = 0.5
_SLICE_SECONDS = 0.03
"""How long to train before looking at the link again."""


def serve(
    learner: Learner, link: LearnerEnd, stop: StopRequest, report: Callable[[dict[str, Any]], None]
) -> None:
    """Until asked to stop. The learner is closed whatever happens."""
    next_push = next_status = 0.0
    try:
        while not stop:
            learner.upkeep()
            now = time.monotonic()
            if now >= next_push:
                next_push = now + learner.push_seconds
                update = learner.next_policy()
                if update:
                    link.publish(update, learner)
                link.trouble = learner.trouble or ""
            if now >= next_status:
                next_status = now + _STATUS_SECONDS
                report(learner.status() | {"robots": link.robots})
            idle = 0.0 if learner.updates_due else max(0.0, min(next_push, next_status) - time.monotonic())
            link.serve(learner, idle)
            learner.train(_SLICE_SECONDS)
    finally:
        try:
            learner.close()
        finally:
            report(learner.status() | {"robots": 0})


def learn_offline(learner: Learner, stop: StopRequest, report: Callable[[dict[str, Any]], None]) -> None:
    """Until its updates are made, or it is asked to stop. The learner is closed whatever happens."""
    try:
        while learner.updates_due and not stop:
            learner.train(_STATUS_SECONDS)
            learner.upkeep()
            report(learner.status())
    finally:
        try:
            learner.close()
        finally:
            report(learner.status())


def main(config: dict[str, Any], reporter: Reporter, stop: StopRequest) -> None:
    give_way()
    tune_process()
    run = RunFolder(Path(config["run"]))
    description = Description(run.robot_values())
    learner = Learner(run, description, config["device"], reporter.notify)
    link = LearnerEnd(config["address"], None, contract_of(description), reporter.notify)
    try:
        serve(learner, link, stop, reporter.status)
    finally:
        link.close()


if __name__ == "__main__":
    run_child(main)
