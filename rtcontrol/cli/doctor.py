"""`rtcontrol doctor`."""

import contextlib
import json
import sys
from collections.abc import Iterator
from pathlib import Path

from rtcontrol.catalog import find_policy_or_server, find_robot
from rtcontrol.cli.options import assignments, refuse
from rtcontrol.cli.printing import say
from rtcontrol.cli.rehearsal import rehearse
from rtcontrol.config.description import Description
from rtcontrol.config.message_check import check_topics
from rtcontrol.config.schema import Realtime
from rtcontrol.doctor import install
from rtcontrol.doctor.finding import Finding, error, ok, warning
from rtcontrol.doctor.latency import check_latency
from rtcontrol.doctor.learner import check_learner
from rtcontrol.doctor.policy import check_inference, check_observation
from rtcontrol.errors import RunError, UserError
from rtcontrol.launcher.graph import given_namespace, resolved
from rtcontrol.launcher.run_options import RunOptions
from rtcontrol.policies.opening import open_policy
from rtcontrol.policies.policy_file import read_label
from rtcontrol.policies.server.address import ServerAddress, server_address


def run(args: RunOptions) -> None:
    if not (args.robot or args.policy):
        refuse(args, "without a ROBOT", "--learner", "--namespace", "--remap", "--set", "--delay", "--log")
    if not args.learner:
        refuse(args, "without --learner", "--keys", "--insecure")
    findings = []
    with contextlib.redirect_stdout(sys.stderr) if args.json else contextlib.nullcontext():
        for finding in _examine(args):
            findings.append(finding)
            if not args.json:
                say(
                    f"{finding.level:8} {finding.check:15} {finding.message}"
                    + f"\n{'':24} -> {finding.fix}" * bool(finding.fix)
                )
    errors = sum(finding.level == "error" for finding in findings)
    if args.json:
        print(json.dumps({"safe": not errors, "findings": [finding._asdict() for finding in findings]}))
    if errors:
        raise RunError(f"not safe to go on: {errors} error{'s' * (errors > 1)}")
    if not args.json:
        say(
            "safe to go on"
            if args.robot or args.policy
            else "the install is sound. Name a ROBOT to check that too"
        )


def _examine(args: RunOptions) -> Iterator[Finding]:
    changes = assignments(args)[0]
    namespace = given_namespace(args.namespace)
    description = find_robot(args.robot, changes) if args.robot else None
    policy: Path | ServerAddress | None = None
    if args.policy:
        notices: list[str] = []
        fix = "use the robot file that it was trained with, or correct this one"
        if server_address(args.policy):
            fix = "see that the server runs, and that the robot file's policy.inputs are what it takes"
        try:
            source, fitted = find_policy_or_server(args.policy, args.robot, changes, notices.append)
            with open_policy(source, fitted) as loaded:
                timing = list(check_inference(loaded, fitted))
        except UserError as mismatch:
            if description is None:
                raise
            yield error("policy", str(mismatch), fix)
        else:
            policy = source
            description = fitted
            yield ok("policy", f"{source} fits the robot")
            yield from (warning("policy", notice, "train it with this latency") for notice in notices)
            yield from timing
    if description and args.log:
        yield from check_latency(args.log, description, policy)

    ros = list(install.check_ros())
    yield from ros
    yield from install.check_gpu()
    yield from install.check_realtime(
        *((description.robot.realtime, description.robot.rate_hz) if description else (Realtime(), 0))
    )
    if description and args.learner:
        yield from check_learner(description, args.learner, args.keys, args.insecure)
    if description and not any(finding.level == "error" for finding in ros):
        yield from _examine_robot(description, namespace, policy)


def _examine_robot(
    description: Description, namespace: str, policy: Path | ServerAddress | None
) -> Iterator[Finding]:
    from rtcontrol.doctor.robot import Examination
    from rtcontrol.ros.survey import open_survey

    try:
        rehearse(description, simulated=False, view=False, over_ros=True)
        check_topics(description, lambda topic: resolved(topic, namespace, description.robot.remap))
    except UserError as mistake:
        yield error("robot_file", str(mistake), "correct that, and run this again")
        return
    with open_survey(namespace) as survey:
        examination = Examination(survey, description, namespace)
        yield from examination.findings()
    if policy and examination.observation is not None:
        label = read_label(policy) if isinstance(policy, Path) else None
        yield from check_observation(examination.observation, label, description)
