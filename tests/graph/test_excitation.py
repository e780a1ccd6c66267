"""Test motions in real time, and what `identify` and `doctor` make of their log."""

import json

import pytest
from support.commands import logged, wait_until
from support.robots import write_two_joints

from rtcontrol.catalog import find_robot


def test_they_wait_for_arming_and_end_with_the_stop(start, standin, folder):
    robot = standin()
    command = start(
        "record",
        write_two_joints(folder),
        "--excite",
        "--steps=40",
        "--out=run",
        "--namespace",
        robot.namespace,
    )
    wait_until(lambda: "disarmed" in command.output, "the run to start")
    assert not robot.commands
    wait_until(lambda: start("arm", "--namespace", robot.namespace).finish() == 0, "it to arm")
    assert command.finish() == 0
    sent = [values for _, values in robot.commands]
    assert len(logged("run")) == 40 and sent[-1] == [0, 0]
    assert 0 < max(abs(value) for values in sent for value in values) < 0.01


@pytest.mark.slow
def test_the_latency_is_found_in_the_log_and_in_the_bag(start, rtcontrol, folder):
    changes = "--set=latency_ms=42", "--set=bag.record=true"
    assert (
        start("record", "pendulum", "--excite", "--sim", "--steps=1000", "--out=run", *changes).finish() == 0
    )
    for number, log in enumerate(("run", *folder.glob("run/bags/*.mcap"))):
        result = rtcontrol("identify", log, "--robot=pendulum", f"--out=fitted-{number}")
        assert result.status == 0, result.err
        assert find_robot(f"fitted-{number}", {}).robot.latency_ms == pytest.approx([42, 42], abs=10)
    assert number == 1
    findings = json.loads(rtcontrol("doctor", "--policy=pendulum", "--log=run", "--json").out)["findings"]
    assert [one["level"] for one in findings if one["check"] == "latency"] == ["warning"]
