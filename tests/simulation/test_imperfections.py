"""Noise, lost messages, and another robot for each episode."""

import json

import numpy as np
import pytest
from support.robots import TWO_JOINTS

from rtcontrol.catalog import find_robot
from rtcontrol.config.description import Description
from rtcontrol.control.recorder import Recorder
from rtcontrol.control.step import Session
from rtcontrol.errors import UserError
from rtcontrol.evaluation import evaluate
from rtcontrol.policies.runtime import NoPolicy
from rtcontrol.simulation.simulated_robot import SimulatedRobot


def periods(simulator, count, command=None):
    readings = []
    for tick in range(count):
        if command:
            simulator.send(np.array(command(tick), float), simulator.time)
        readings.append(simulator.advance(simulator.time + simulator.substeps))
    return readings


def test_noise_has_the_stated_size_reaches_only_its_field_and_repeats_for_a_seed():
    noise = {"sim.noise": {"joints": {"velocity": 0.3}, "imu": {"orientation": 0.02}}}
    clean, noisy, again = (
        periods(SimulatedRobot(find_robot("quadruped", changes), 4), 300) for changes in ({}, noise, noise)
    )
    joints, imu = (
        np.array([b[name] - a[name] for a, b in zip(clean, noisy, strict=True)]) for name in ("joints", "imu")
    )
    assert joints[:, 12:24].std() == pytest.approx(0.3, rel=0.05)
    assert not joints[:, :12].any() and not joints[:, 24:].any() and not imu[:, 4:].any()
    assert 2 * imu[:, :3].std() == pytest.approx(0.02, rel=0.1)
    assert np.linalg.norm(noisy[-1]["imu"][:4]) == pytest.approx(1)
    assert noisy[-1]["joints"].tolist() == again[-1]["joints"].tolist()


def test_lost_readings_and_commands_are_as_frequent_as_stated():
    changes = {"sim.dropped_readings.joints": 0.2, "sim.dropped_commands": 0.3}
    readings = periods(SimulatedRobot(find_robot("pendulum", changes), 0), 2000, lambda tick: [tick / 1000])
    felt = [(tick / 1000, one["joints"][2]) for tick, one in enumerate(readings) if one]
    assert len(felt) == pytest.approx(1600, abs=60)
    assert np.mean([effort < sent - 1e-9 for sent, effort in felt]) == pytest.approx(0.3, abs=0.04)


def test_no_step_is_learned_across_a_lost_reading_of_the_ticking_sensor():
    description, records = find_robot("pendulum", {"sim.dropped_readings.joints": 0.1}), []
    session = Session.begin(description, 0, "test")
    evaluate(description, NoPolicy(1), 1, 0, print, Recorder(session, 0, records.append))
    steps = np.frombuffer(b"".join(records), session.dtype)
    assert (steps["learnable"] == (steps["duration"] < 0.03)).all() and 10 < (~steps["learnable"]).sum() < 45


@pytest.mark.parametrize(("key", "power"), [("mass", -1), ("motor_strength", 1)])
@pytest.mark.parametrize("bare", [False, True], ids=["actuator", "bare joint"])
def test_each_episode_draws_its_own_mass_and_motor(key, power, bare, tmp_path):
    motor = "" if bare else '<actuator><motor joint="left"/></actuator>'
    (tmp_path / "scene.xml").write_text(
        '<mujoco><worldbody><body><joint name="left" type="slide" axis="1 0 0"/><geom size="0.1" mass="2"/></body>'
        f"</worldbody>{motor}</mujoco>"
    )
    action = TWO_JOINTS["action"] | {"joints": ["left"]}
    sim = {"scene": str(tmp_path / "scene.xml"), "randomize": {key: [0.5, 1.5]}}
    simulator, factors = SimulatedRobot(Description(TWO_JOINTS | {"action": action, "sim": sim}), 0), []
    for _ in range(60):
        simulator.reset()
        speed = periods(simulator, 1, lambda tick: [2])[0]["joints"][1]
        factors.append((speed / 0.02) ** power)  # 2 N on 2 kg for 20 ms
    assert 0.5 <= min(factors) < 0.6 and 1.4 < max(factors) <= 1.5


def test_more_friction_slows_the_pendulum():
    def speed(factor):
        simulator = SimulatedRobot(find_robot("pendulum", {"sim.randomize.friction": factor}), 0)
        return periods(simulator, 15, lambda tick: [2])[-1]["joints"][1]

    assert speed(30) < 0.8 * speed(1)


@pytest.mark.parametrize(
    ("robot", "changes", "words"),
    [
        (
            "pendulum",
            {"sim.noise.joint.position": 1},
            "sim.noise: unknown sensor 'joint'. Did you mean 'joints'",
        ),
        ("pendulum", {"sim.noise.joints.angle": 1}, "sim.noise.joints: unknown field 'angle'"),
        ("pendulum", {"sim.dropped_readings.imu": 0.1}, "sim.dropped_readings: unknown sensor 'imu'"),
        ("pendulum", {"sim.dropped_commands": 5}, "sim.dropped_commands: should be less than 1"),
        ("pendulum", {"sim.randomize.mass": [-0.2, 0.2]}, "factors above 0"),
        ("Pendulum-v1", {"sim.randomize.mass": [1, 2]}, "needs a MuJoCo scene"),
        ("Pendulum-v1", {"sim.noise.env.terminated": 1}, "Valid choices: observation"),
    ],
)
def test_mistakes_are_named(robot, changes, words):
    with pytest.raises(UserError, match=words):
        SimulatedRobot(find_robot(robot, changes), 0)


def test_the_delay_sweep_starts_from_the_plain_score_and_shows_the_fall(rtcontrol):
    words = "eval", "pendulum", "--episodes", "1"
    plain, swept = (json.loads(rtcontrol(*words, "--json", *more).out) for more in ((), ["--delay-sweep"]))
    sweep = swept["delay_sweep"]
    assert [row["added_ms"] for row in sweep] == [0, 10, 20, 40, 60, 80, 120, 160]
    assert sweep[0]["returns"] == swept["returns"] == plain["returns"]
    assert sweep[-1]["mean_return"] < 0.7 * plain["mean_return"]
    assert "160 ms" in rtcontrol(*words, "--delay-sweep").out


def test_the_quadruped_weighs_12_kg_stands_by_itself_and_ends_its_episode_by_a_fall():
    description = find_robot("quadruped", {})
    simulator = SimulatedRobot(description, 0)
    assert simulator._backend._model.body_mass.sum() == pytest.approx(12)
    last = periods(simulator, 100)[-1]
    assert 0.25 < last["odom"][2] < 0.31 and np.abs(last["odom"][7:]).max() < 0.01

    class Lurch(NoPolicy):
        def act(self, observation):
            return np.array([1, 1, -1, 1, -1, 1] * 2, np.float32) * 4

    wide = description.changed({"action.low": -3, "action.high": 3, "action.clip": 9})
    recorder = Recorder(Session.begin(wide, 0, "test"), 0, None)
    evaluate(wide, Lurch(12), 2, 0, print, recorder)
    assert recorder.episodes == 2 and recorder.steps < 100
