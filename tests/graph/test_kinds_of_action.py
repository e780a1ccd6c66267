"""Discrete, mixed and lasting actions through the real-time graph."""

import json

import numpy as np
import pytest
from std_msgs.msg import Float64MultiArray
from support.commands import SMALL_LEARNER, logged, summary, wait_until
from support.robots import ARM_AND_GRIPPER, write_two_joints


def test_dqn_trains_and_deploys_on_discrete_actions(start):
    assert start("train", "CartPole-v1", "--steps", 100, "--out", "run", *SMALL_LEARNER).finish() == 0
    assert summary("run")["received"] == 100 and summary("run")["updates"] > 0
    assert start("deploy", "run", "--sim", "--steps", 20, "--record", "used").finish() == 0
    for steps in logged("run"), logged("used"):
        goes_on = np.diff(steps["episode"]) == 0
        assert steps["command"][1:, 0][goes_on].tolist() == steps["action"][:-1].argmax(1)[goes_on].tolist()


def test_ppo_holds_mixed_actions_and_each_part_gets_its_own_stop(start, standin, folder):
    robot, grips = standin(), []
    changes = ARM_AND_GRIPPER | {"max_action_seconds": 0.04, "realtime.push_seconds": 1}
    words = ("--no-sim", "--arm", "--namespace", robot.namespace, "--out", "run", "--algo", "ppo")
    words += ("--set=algo.rollout_steps=8", "--set=algo.batch_size=8", "--set=algo.max_policy_lag=0")
    command = start("train", write_two_joints(folder, changes), *words)
    command.wait_for("nothing subscribes to /standin_\\w+/gripper")
    robot.node.create_subscription(Float64MultiArray, "gripper", lambda m: grips.append(list(m.data)), 100)
    wait_until(lambda: summary("run").get("updates", 0) > 20 and summary("run")["dropped_steps"], "rounds")
    command.child("policy").kill()
    assert command.finish() == 1 and "too old to learn" in command.output
    assert (robot.last_command, grips[-1]) == ([0], [0.02])
    assert {grip for (grip,) in grips} == {0, 0.02, 0.04}
    steps = logged("run")
    held = steps["action_goes_on"][:-1] & ~steps["truncated"][:-1]
    assert held.mean() > 0.4 and steps["action"][1:][held].tolist() == steps["action"][:-1][held].tolist()
    np.testing.assert_allclose(np.tanh(steps["extras"][:, 0]), steps["action"][:, 0], atol=1e-5)


@pytest.mark.slow
def test_the_simulator_takes_each_part_from_its_own_topic(start, folder):
    (folder / "scene.xml").write_text(
        """<mujoco><option gravity="0 0 0"/><worldbody>
        <body><joint name="left" damping="1"/><geom size="0.1" contype="0"/></body>
        <body><joint name="right" type="slide" damping="20"/><geom size="0.05" contype="0"/></body>
        </worldbody><actuator><position joint="right" kp="2000"/></actuator></mujoco>"""
    )
    robot = write_two_joints(folder, ARM_AND_GRIPPER | {"sim.scene": "scene.xml", "max_action_seconds": 0.3})
    assert start("train", robot, "--steps", 200, "--out", "run", *SMALL_LEARNER).finish() == 0
    steps = logged("run")
    settled = steps[~steps["action_goes_on"] & ~steps["truncated"]]
    np.testing.assert_allclose(settled["next_observation"][:, [0, 3]], settled["command"], atol=0.005)


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", ["dqn", "ppo"])
def test_cartpole_is_learned_in_real_time_under_delay(rtcontrol, start, algorithm):
    words = ("CartPole-v1", "--algo", algorithm, "--delay", 1, "--steps", 20_000, "--out", "run")
    assert start("train", *words).finish(seconds=900) == 0
    score = json.loads(rtcontrol("eval", "run", "--episodes", 100, "--json").out)["mean_return"]
    print(f"{algorithm}: {score:.1f}, {summary('run')}")
    assert summary("run")["received"] == 20_000 and score > 150
