"""`rtcontrol identify`, on robots whose true values are known."""

import contextlib
import shutil
from pathlib import Path

import numpy as np
import pytest
from support.commands import logged
from support.robots import make_records, session_of
from support.swings import excited, write_swing

from rtcontrol.catalog import find_policy, find_robot
from rtcontrol.config.assets import locate
from rtcontrol.config.contract import contract_of
from rtcontrol.control.step import Outcome
from rtcontrol.doctor.latency import check_latency
from rtcontrol.identification.run_takes import run_takes
from rtcontrol.runs.folder import RunFolder, RunSettings
from rtcontrol.runs.step_log import StepLog
from rtcontrol.simulation.simulated_robot import SimulatedRobot

mujoco = pytest.importorskip("mujoco")
pytestmark = pytest.mark.usefixtures("folder")

POSITION = {"action.interface": "position"}
GAINS = {"action.gains": {"kp": 20, "kd": 0.5, "topic": "gains"}}
LATE = {"latency_ms": 30, "action_history": 0}
NOISY = {"sim.noise.joints": {"position": 0.0005, "velocity": 0.005}}
TRUE = {"mass": 0.7, "damping": 0.15, "friction": 0.05, "armature": 0.02, "offset_degrees": 1.5}


@pytest.fixture
def record(rtcontrol):
    def record(robot, seconds=14, *words, out="run"):
        steps = round(seconds * find_robot(robot, {}).robot.rate_hz)
        assert (
            rtcontrol(
                "record", robot, "--excite", "--lockstep", "--steps", steps, "--out", out, *words
            ).status
            == 0
        )
        return out

    return record


@pytest.fixture
def identify(rtcontrol):
    return lambda run, robot, *words: rtcontrol("identify", run, *words, "--robot", robot, "--out", "fitted")


def error_left(real, given, changes=None):
    """Of the given file's error on other motions, as the product's own simulator shows it."""
    changes = {"sim.noise": None, "sim.randomize": None} | (changes or {})
    commands = excited(find_robot(real, changes), 8, seed=9)["command"]
    courses = []
    for robot in real, given, "fitted":
        description = find_robot(robot, changes)
        gains = [] if description.actions.gains is None else description.actions.gains
        courses.append([])
        with contextlib.closing(SimulatedRobot(description, 0)) as simulator:
            for command in commands:
                simulator.send(np.concatenate((command, gains)), simulator.time)
                courses[-1].append(
                    simulator.advance(simulator.time + simulator.substeps)["joints"][: len(command)]
                )
    truth, before, after = np.array(courses)
    return np.linalg.norm(after - truth) / np.linalg.norm(before - truth)


def assert_refused(result, words):
    assert (result.status, Path("fitted").exists()) == (2, False) and words in result.err


def test_the_true_values_are_found_and_written(record, identify):
    name = {"name": "<b>swing</b>"}
    real = write_swing("real", POSITION | LATE | NOISY, **TRUE)
    given = write_swing("given", POSITION | name)
    result = identify(record(real, 20), given)
    assert result.status == 0, result.err
    assert error_left(real, given) < 0.05

    fitted = find_robot("fitted", {})
    assert contract_of(fitted) == contract_of(find_robot(given, {}))
    assert "extends: ../given.yaml" in Path("fitted/robot.yaml").read_text()
    assert fitted.robot.latency_ms == [30, 30] and "--set action_history=2" in result.out
    assert fitted.robot.sim.noise["joints"] == pytest.approx(
        {"position": 0.0005, "velocity": 0.005}, rel=0.25
    )
    scene = mujoco.MjModel.from_xml_path(fitted.robot.sim.scene)
    assert scene.body_mass[1:] == pytest.approx([0.7, 0.7], rel=0.15)
    assert scene.dof_damping == pytest.approx([0.15, 0.15], rel=0.2)
    assert scene.dof_frictionloss == pytest.approx([0.05, 0.05], rel=0.2)
    assert np.degrees(scene.qpos0) == pytest.approx([1.5, 0], abs=0.4)
    assert "motor strength of" in result.out  # only its ratio to the masses shows
    low, high = fitted.robot.sim.randomize.joints["right"].mass
    assert 0.8 < low < 1 < high < 1.2
    page = Path("fitted/report.html").read_text()
    assert page.count("<svg") == 2 and "&lt;b&gt;swing" in page and "<b>swing" not in page


@pytest.mark.slow
@pytest.mark.parametrize(
    "kind",
    [
        pytest.param({}, id="effort"),
        pytest.param(POSITION | GAINS, id="gains"),
        pytest.param({"action.interface": "velocity"}, id="velocity"),
        pytest.param({"action.pd": {"kp": 3, "kd": 0.2}, "action.scale": 0.5}, id="pd"),
        pytest.param(POSITION | {"observation": [{"from": "joints.position"}]}, id="no speeds"),
    ],
)
def test_each_kind_of_command_is_fitted(record, identify, kind):
    real = write_swing("real", kind | LATE | {"sim.motor_strength.right": 0.8}, **TRUE)
    given = write_swing("given", kind)
    assert identify(record(real), given).status == 0
    assert error_left(real, given) < 0.1
    assert find_robot("fitted", {}).robot.latency_ms == [30, 30]


@pytest.mark.slow
@pytest.mark.parametrize(
    "kind",
    [
        pytest.param({"action.stream_hz": 200}, id="stream"),
        pytest.param({"sim.dropped_readings.joints": 0.05}, id="skipped ticks"),
    ],
)
def test_what_happens_between_ticks_is_not_taken_for_latency(record, identify, kind):
    assert (
        identify(
            record(write_swing("real", POSITION | kind | LATE)), write_swing("given", POSITION | kind)
        ).status
        == 0
    )
    assert find_robot("fitted", {}).robot.latency_ms == [30, 30]


@pytest.mark.slow
def test_what_the_log_cannot_tell_keeps_its_value_and_is_named(record, identify):
    """Without gravity, no motion depends on where the first joint's zero is."""
    real = write_swing("real", POSITION | LATE | NOISY, gravity=0, offset_degrees=3)
    result = identify(record(real), write_swing("given", POSITION, gravity=0))
    assert "encoder offset of left" in result.out or "encoder offset of all joints" in result.out
    assert mujoco.MjModel.from_xml_path("fitted/scene/given.xml").qpos0[0] == 0


def test_a_policys_log_will_do_and_the_folder_can_be_moved(rtcontrol, identify):
    real = "--set=latency_ms=15", "--set=sim.motor_strength.hinge=0.9"
    rtcontrol("record", "pendulum", "--policy=pendulum", "--lockstep", "--episodes=2", "--out=run", *real)
    assert identify("run", "pendulum", "--set=episode_seconds=3").status == 0
    shutil.move("fitted", "moved")
    robot = find_robot("moved", {}).robot
    assert (robot.latency_ms, robot.episode_seconds) == ([15, 15], 3)
    assert rtcontrol("eval", "pendulum", "--robot=moved", "--episodes=1").status == 0


def write_as_bag(steps, shuffled=False):
    """Each command is sent 10 ms after the reading."""
    from support.recordings import array, joints, write_bag

    commands = np.random.default_rng(0).permutation(steps["command"]) if shuffled else steps["command"]
    entries = []
    for tick, (x, command) in enumerate(zip(steps["observation"], commands, strict=True)):
        entries.append((tick / 50, "/robot/joint_states", joints(x[:2], x[2:4])))
        entries.append((tick / 50 + 0.01, "/robot/commands", array(command)))
    return write_bag(Path("bag"), entries)


def test_a_bag_is_fitted_by_the_times_of_its_messages(identify):
    steps = excited(find_robot(write_swing("real", POSITION | LATE, **TRUE), {}), 10)
    assert identify(write_as_bag(steps), write_swing("given", POSITION)).status == 0
    assert find_robot("fitted", {}).robot.latency_ms == [20, 20]


def test_a_log_whose_commands_do_not_explain_its_motion_is_refused(identify):
    steps = excited(find_robot(write_swing("real", POSITION), {}), 10)
    assert_refused(identify(write_as_bag(steps, shuffled=True), "real.yaml"), "does not predict better")


@pytest.mark.parametrize("noise", [{}, pytest.param(NOISY, marks=pytest.mark.slow)])
def test_a_scene_that_is_right_already_is_left_alone(record, identify, noise):
    real = write_swing("real", POSITION | noise)
    assert_refused(identify(record(real, 10), real), "does not predict better")


@pytest.mark.parametrize(
    ("is_in_the_scene", "words"),
    [(True, "'lower'"), pytest.param(False, "such as a contact", marks=pytest.mark.slow)],
)
def test_pieces_with_a_contact_are_left_out(record, identify, is_in_the_scene, words):
    wall = '<geom type="box" pos="0.225 0 0.5" size="0.1 1 0.2" margin="0.002"/>'
    real = write_swing("real", POSITION | LATE, wall, mass=0.7)
    result = identify(record(real, 20), write_swing("given", POSITION, wall * is_in_the_scene))
    assert "that the fit cannot know" in result.err and words in result.err
    assert find_robot("fitted", {}).robot.latency_ms == [30, 30]


def test_a_floating_robot_on_the_ground_is_refused(record, identify):
    result = identify(record("quadruped", 8), "quadruped")
    assert_refused(result, "contacts with the ground")
    assert "sim.hang=true" in result.err


@pytest.mark.slow
def test_the_fitted_scene_keeps_its_meshes(record, identify):
    run = record(write_swing("real", POSITION | LATE))
    Path("model/meshes").mkdir(parents=True)
    Path("model/meshes/stone.obj").write_text(
        "v 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 1\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"
    )
    given = write_swing("given", POSITION, '<geom mesh="stone" type="mesh" pos="5 0 0"/>')
    shutil.move("given.xml", "model/swing.xml")
    Path("model/main.xml").write_text(
        '<mujoco><compiler meshdir="meshes"/><asset><mesh file="stone.obj"/></asset>'
        '<include file="swing.xml"/></mujoco>'
    )
    assert identify(run, given, "--set=sim.scene=model/main.xml").status == 0
    shutil.rmtree("model")
    assert mujoco.MjModel.from_xml_path(find_robot("fitted", {}).robot.sim.scene).nmesh == 1


@pytest.mark.slow
def test_a_quadruped_that_hung_on_its_back_is_fitted_and_then_stands(record, identify):
    Path("real.yaml").write_text(
        "extends: quadruped\nlatency_ms: 20\nsim: {motor_strength: {rear_left_knee: 0.6}}"
    )
    scene = locate(find_robot("quadruped", {}).robot.sim.scene).read_text()
    Path("turned.xml").write_text(scene.replace("0.299 1 0 0 0", "0.299 0 1 0 0"))
    hung = "--set=sim.hang=true", "--set=sim.scene=turned.xml", "--set=safety.soft.tilt=null"
    assert identify(record("real.yaml", 20, *hung), "quadruped").status == 0
    assert error_left("real.yaml", "quadruped", {"sim.hang": True}) < 0.1
    assert SimulatedRobot(find_robot("fitted", {}), 0).advance(200)["odom"][2] == pytest.approx(
        0.29, abs=0.02
    )


@pytest.mark.slow
def test_a_log_that_has_only_a_tools_pose_gives_the_latency(rtcontrol, identify):
    rtcontrol(
        "record",
        "arm-reach",
        "--policy=arm-reach",
        "--lockstep",
        "--episodes=12",
        "--out=run",
        "--set=latency_ms=40",
    )
    result = identify("run", "arm-reach")
    assert "tool.position" in result.out and logged("run")["observation"].shape[1] == 12
    fitted = find_robot("fitted", {}).robot
    assert fitted.latency_ms == pytest.approx([40, 40], abs=8)
    assert fitted.tools["tool"].model == find_robot("arm-reach", {}).robot.sim.scene


@pytest.mark.parametrize(
    ("run", "robot", "words"),
    [
        ("nowhere", "pendulum", "does not exist"),
        (".", "pendulum", "neither a run folder nor a ROS 2 bag"),
        ("run", "pendulum", "a fit needs 6.0 s"),
        ("run", "quadruped", "are not those of 'quadruped'"),
        ("run", "go1", "has no MuJoCo scene"),
    ],
)
def test_bad_input_is_refused(record, identify, run, robot, words):
    record("pendulum", 2)
    assert_refused(identify(run, robot), words)


def test_a_discarded_episode_is_not_fitted():
    description = find_robot("pendulum", {})
    session = session_of(description)
    run = RunFolder(Path("run"))
    run.save(description, RunSettings())
    log = StepLog(run.log_folder(), print)
    log.begin(session, contract_of(description))
    for step in make_records(session, 30, episode_steps=10, outcomes={1: Outcome.DISCARD}):
        log.append(step)
    log.finish_file()
    assert [len(take.commands) for take in run_takes(run, description, print)] == [10, 10]


@pytest.mark.slow
def test_a_weak_servo_that_saturates_is_not_taken_for_a_heavy_one(record, identify):
    """As on hobby servos: the gears have most of the inertia, and the effort is mostly at its limit."""
    given, real = (
        write_swing(name, POSITION | changes, mass=0.3, armature=0.028, damping=0.6, friction=0.05)
        for name, changes in (("given", {}), ("real", LATE | NOISY | {"sim.motor_strength.right": 0.7}))
    )
    for scene in Path("given.xml"), Path("real.xml"):
        scene.write_text(scene.read_text().replace('kp="20" kv="1"', 'kp="1000" kv="2.7" forcerange="-3 3"'))
    assert identify(record(real, 20), given).status == 0
    strengths = {"left": 1, "right": 1} | find_robot("fitted", {}).robot.sim.motor_strength
    assert strengths["right"] / strengths["left"] == pytest.approx(0.7, abs=0.1)


def test_no_folder_is_overwritten(identify):
    Path("fitted").mkdir()
    Path("fitted/robot.yaml").write_text("mine")
    assert "never overwritten" in identify("run", "pendulum").err
    assert Path("fitted/robot.yaml").read_text() == "mine"


@pytest.mark.parametrize(
    ("latency", "level"), [pytest.param(0, "ok", marks=pytest.mark.slow), (45, "warning")]
)
def test_the_doctor_says_when_a_policy_was_not_trained_for_the_logs_latency(record, latency, level):
    run = record("pendulum", 8, f"--set=latency_ms={latency}")
    path, description = find_policy("pendulum", None, {}, print)
    (finding,) = check_latency([run], description, path)
    assert finding.level == level and f"shows {latency}.0" in finding.message
    assert ("not trained for" in finding.message) == (level == "warning")
