import math
import runpy
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from rtcontrol.catalog import find_robot
from rtcontrol.evaluation import evaluate
from rtcontrol.policies.runtime import NoPolicy
from rtcontrol.simulation.gymnasium_actions import FlatActions
from rtcontrol.simulation.simulated_robot import SimulatedRobot
from rtcontrol.tasks.built_in import load_task
from rtcontrol.tasks.task import State


def run(simulator, sensor, commands):
    """The reading after each period."""
    readings = []
    for command in commands:
        simulator.send(np.array([command], float), simulator.time)
        readings.append(simulator.advance(simulator.time + simulator.substeps)[sensor])
    return np.array(readings)


def test_the_pendulum_starts_at_rest_near_hanging_and_repeats_for_a_seed():
    simulator, starts = SimulatedRobot(find_robot("pendulum", {}), 5), []
    for _ in range(50):
        simulator.reset()
        starts.append(simulator.advance(0)["joints"][:2])
    angles, speeds = np.array(starts).T
    assert 0.04 < np.abs(angles).max() <= 0.05 and not speeds.any()
    assert SimulatedRobot(find_robot("pendulum", {}), 7).advance(0)["joints"][0] == angles[2]


@pytest.mark.parametrize("effort", [-2, 1, 2])
def test_no_constant_effort_lifts_the_pendulum_above_the_horizontal(effort):
    for seed in range(5):
        angles = run(SimulatedRobot(find_robot("pendulum", {}), seed), "joints", [effort] * 250)[:, 0]
        assert 0.3 < np.abs(angles).max() < math.pi / 2


def test_the_pendulums_reward():
    description = find_robot("pendulum", {})
    task = load_task(description.robot)
    for angle in np.linspace(-10, 10, 401):
        for speed in (0, 3, -12):
            state = State(description.layout, np.array([angle, speed, 0]))
            reward = task.reward(state, np.zeros(1), state)
            upright = abs(angle % math.tau - math.pi) <= 0.25
            assert reward == 1 if upright else 0 <= reward <= (1 - math.cos(angle)) / 4


@pytest.mark.parametrize(
    ("latency_ms", "felt"), [(0, [1, 2, 3]), (199, [1, 2, 3]), (200, [0, 1, 2]), (450, [0, 0, 1])]
)
def test_latency_holds_commands_back(latency_ms, felt):
    simulator = SimulatedRobot(find_robot("support.environments:Probe-v0", {"latency_ms": latency_ms}), 0)
    assert run(simulator, "env", [1, 2, 3])[:, 2].tolist() == felt


def test_latency_within_a_period_reaches_only_the_later_substeps():
    speeds = [
        run(SimulatedRobot(find_robot("pendulum", {"latency_ms": ms}), 0), "joints", [2])[0, 1]
        for ms in (0, 10, 20)
    ]
    assert speeds[1] == pytest.approx((speeds[0] + speeds[2]) / 2, abs=0.002)
    assert speeds[0] - speeds[2] == pytest.approx(2 / 0.16 * 0.02, rel=0.02)


def test_under_random_latency_the_newest_command_that_has_arrived_wins():
    simulator = SimulatedRobot(find_robot("pendulum", {"latency_ms": [0, 100]}), 0)
    sent = np.arange(1, 201) / 100
    felt = run(simulator, "joints", sent)[:, 2]
    assert (np.diff(felt) >= 0).all()
    assert {0, 1, 2, 3} <= set(np.round((sent - felt) * 100)) <= {0, 1, 2, 3, 4, 5}


def test_any_bounded_action_space_takes_a_flat_command():
    space = spaces.Dict(
        arm=spaces.Box(-1, 1, (2, 1)), tool=spaces.Tuple([spaces.Discrete(3, start=1), spaces.MultiBinary(1)])
    )
    flat = FlatActions(space)
    action = flat.action(np.array([0.5, -7, 2.4, 0.9]))
    assert (flat.low.tolist(), flat.high.tolist()) == ([-1, -1, 1, 0], [1, 1, 3, 1])
    assert {name: list(part.get("choices", ())) for name, part in flat.parts().items()} == {
        "arm": [],
        "tool_0": ["1", "2", "3"],
        "tool_1": ["0", "1"],
    }
    assert action in space and (action["arm"].tolist(), action["tool"]) == ([[0.5], [-1]], (2, [1]))
    pushed = [
        run(SimulatedRobot(find_robot("CartPole-v1", {}), 0), "env", [side] * 3)[-1, 1] for side in (0, 1)
    ]
    assert pushed[0] < 0 < pushed[1]


def test_a_standing_go1_reads_level_and_feels_gravity(go1):
    changes = {"sim.scene": str(go1 / "scene.xml"), "sensors.odom.rate_hz": 25, "sensors.imu.rate_hz": 250}
    simulator, counts = SimulatedRobot(find_robot("go1", changes), 0), {"joints": 0, "imu": 0, "odom": 0}
    while simulator.time < 500:
        readings = simulator.advance(simulator.next_reading())
        for name in readings:
            counts[name] += 1
    assert counts == {"joints": 101, "imu": 501, "odom": 51}
    np.testing.assert_allclose(readings["imu"], [0, 0, 0, 1, 0, 0, 0, 0, 0, 9.81], atol=0.5)
    np.testing.assert_allclose(readings["imu"][:4], [0, 0, 0, 1], atol=0.05)
    assert 0.2 < readings["odom"][2] < 0.3


def test_a_wrench_feels_the_weight_that_hangs_from_it(tmp_path):
    (tmp_path / "scene.xml").write_text(
        '<mujoco><worldbody><body><joint name="hinge" axis="0 0 1"/><geom size="0.1" mass="1"/>'
        '<body><site name="wrist"/><geom pos="0.5 0 0" size="0.1" mass="2"/></body></body></worldbody></mujoco>'
    )
    sensor = {"topic": "wrench", "type": "WrenchStamped", "site": "wrist"}
    robot = find_robot("pendulum", {"sim.scene": str(tmp_path / "scene.xml"), "sensors.wrist": sensor})
    np.testing.assert_allclose(
        SimulatedRobot(robot, 0).advance(0)["wrist"], [0, 0, -19.62, 0, 9.81, 0], atol=1e-6
    )


@pytest.mark.parametrize(("delay", "latency_ms"), [(3, 0), (1, 200)])
def test_the_benchmarks_peer_gets_the_same_delay_as_we_do(delay, latency_ms):
    delayed = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "learning_delay.py"))["Delayed"]
    env, random, seen = (
        delayed(gymnasium.make("Pendulum-v1"), delay, latency_ms),
        np.random.default_rng(0),
        [],
    )

    class Random(NoPolicy):
        def act(self, observation):
            seen.append((observation, random.uniform(-1, 1, 1).astype(np.float32)))
            return seen[-1][1]

    evaluate(
        find_robot("Pendulum-v1", {"delay": delay, "latency_ms": [0, latency_ms]}), Random(1), 1, 7, print
    )
    theirs = env.reset(seed=7)[0]
    for ours, action in seen[:60]:
        np.testing.assert_allclose(theirs, ours, atol=1e-4)
        theirs = env.step(action)[0]
