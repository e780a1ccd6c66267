"""Chunks in a control loop without a clock, from files, and in a process of their own."""

import contextlib
import json

import numpy as np
import onnx
import pytest
from onnx import helper
from support.bench import AGILE, Bench
from support.commands import wait_until
from support.robots import ARM_AND_GRIPPER, model, two_joints, write_two_joints

from rtcontrol.control import events
from rtcontrol.control.loop import ControlLoop
from rtcontrol.control.states import State
from rtcontrol.errors import UserError
from rtcontrol.faults import CodeFault
from rtcontrol.policies.action_source import Situation
from rtcontrol.policies.chunks.player import ChunkPlayer
from rtcontrol.policies.chunks.policy import ChunkedPolicy
from rtcontrol.policies.chunks.predictor import Predictor
from rtcontrol.policies.chunks.process import PolicyProcess
from rtcontrol.policies.chunks.units import RobotUnits
from rtcontrol.policies.opening import load_mode_policy
from rtcontrol.policies.policy_file import load_policy

PERIOD = 0.02
NO_BLEND = {"policy.blend_seconds": 0}
POSITIONS = {"action.interface": "position", "action.low": -1, "action.high": 1}


class Scripted(Predictor):
    """Answers request n with `chunk(n)`, after the n-th of the `latencies` in ticks. After those it is silent."""

    def __init__(self, chunk, latencies):
        self.chunk = chunk
        self.latencies = latencies
        self.length = len(chunk(0))
        self.asked = []
        self.due = None

    def reset(self):
        self.due = None

    def is_busy(self):
        return self.due is not None

    def ask(self, now, observation, image):
        number = len(self.asked)
        self.asked.append(round(now / PERIOD))
        self.due = now + PERIOD * (self.latencies[number] - 0.5) if number < len(self.latencies) else np.inf

    def take(self, now):
        if self.due is None or now < self.due:
            return None
        self.due = None
        return np.array(self.chunk(len(self.asked) - 1), np.float32)


def numbered(length):
    """Each action says which chunk it is from, and which row."""
    return lambda number: [[(number + 1) / 100, row / 100] for row in range(length)]


def bench_of(monkeypatch, predictor, changes):
    def loop(description, task, policy, *rest):
        return ControlLoop(description, task, ChunkPlayer(predictor, description), *rest)

    monkeypatch.setattr("support.bench.ControlLoop", loop)
    bench = Bench(changes)
    while not predictor.asked:
        bench.tick()
    return bench


class Playing:
    """A player by itself."""

    def __init__(self, predictor, changes=None):
        self.description = description = two_joints(AGILE | (changes or {}))
        self.player = ChunkPlayer(predictor, description)
        still = np.zeros(description.actions.command_size)
        self.player.reset(still)
        self.last = description.actions.action_for(still)
        self.ticks = 0

    def play(self, count):
        actions = []
        for _ in range(count):
            situation = Situation(
                self.ticks * PERIOD, np.zeros(4, np.float32), None, None, None, self.last, None
            )
            self.last = self.player.propose(situation).action
            self.ticks += 1
            actions.append(self.last)
        return np.array(actions)


@pytest.mark.parametrize("delay", [0, 2])
def test_each_action_is_that_of_its_tick_and_is_sent_after_the_delay(monkeypatch, delay):
    predictor = Scripted(numbered(20), [3, 7, 1, 0, 5, 2, 4, 4, 4])
    bench = bench_of(monkeypatch, predictor, NO_BLEND | {"delay": delay})
    bench.tick(50)
    steps = bench.steps
    chunks, rows = np.rint(steps["action"] * 100).astype(int).T
    asked = np.array(predictor.asked) - predictor.asked[0]
    assert chunks[:4].tolist() == [0, 0, 0, 1]
    assert chunks.max() >= 4
    assert (asked[chunks - 1] + rows)[3:].tolist() == list(range(3, len(steps)))
    np.testing.assert_allclose(steps["command"][delay:], 2 * steps["action"][: len(steps) - delay])


def test_the_actions_of_skipped_ticks_are_skipped(monkeypatch):
    bench = bench_of(monkeypatch, Scripted(numbered(40), [0]), NO_BLEND)
    bench.tick(2)
    bench.now += 2 * PERIOD
    bench.tick(missed=2)
    bench.tick(3)
    assert np.rint(bench.steps["action"][:5, 1] * 100).tolist() == [0, 1, 2, 5, 6]


def test_the_limits_apply_to_every_action(monkeypatch):
    bench = bench_of(
        monkeypatch, Scripted(lambda number: [[50, 50]] * 30, [2]), NO_BLEND | {"safety.slew": 25}
    )
    bench.tick(8)
    assert bench.sent[-7:] == [0.5, 1, 1.5, 2, 2, 2, 2]


def test_a_queue_that_stays_dry_is_held_and_then_latches(monkeypatch):
    bench = bench_of(monkeypatch, Scripted(lambda number: [[0.5, 0.5]] * 10, [0]), {})
    bench.tick(14)
    assert (bench.sent[-6:], bench.machine.state) == ([1, 0, 0, 0, 0, 0], State.RUNNING)
    bench.tick()
    assert bench.machine.state is State.STOPPED
    assert "a chunk lasts 200 ms, and the wait for one has reached 200 ms" in bench.machine.reason


def test_a_first_chunk_is_awaited_for_as_long_as_it_could_be_of_use(monkeypatch):
    bench = bench_of(monkeypatch, Scripted(numbered(10), []), {"policy.hold_seconds": 0})
    bench.tick(9)
    assert (set(bench.sent), bench.machine.state) == ({0}, State.RUNNING)
    bench.tick()
    assert bench.machine.state is State.STOPPED


def test_nothing_from_before_a_stop_is_played_after_it(monkeypatch):
    predictor = Scripted(lambda number: [[0.5 if number < 2 else -0.5] * 2] * 40, [1, 8, 3])
    bench = bench_of(monkeypatch, predictor, {})
    bench.tick(22)
    assert (len(predictor.asked), predictor.is_busy(), bench.sent[-1]) == (2, True, 1)
    bench.submit(events.Disarm("asked to"))
    bench.sent.clear()
    assert bench.loop.arm(bench.now) is None
    bench.tick(20)
    assert (max(bench.sent), bench.sent[-1]) == (0, -1)


def test_chunks_that_disagree_are_blended_without_a_jump():
    def largest_step(changes):
        predictor = Scripted(lambda number: [[(-1) ** number * 0.5] * 2] * 50, [5, 20, 12, 20, 20, 6, 20, 9])
        actions = Playing(predictor, changes).play(150)[:, 0]
        assert (actions.min(), actions.max()) == (-0.5, 0.5)
        return np.abs(np.diff(actions)).max()

    assert largest_step({}) == pytest.approx(1 / 11)
    assert largest_step(NO_BLEND) == 1


def test_the_next_chunk_is_asked_for_as_early_as_the_latency_needs():
    quick = Scripted(numbered(50), [2] * 9)
    slow = Scripted(numbered(50), [22] * 9)
    for predictor in quick, slow:
        actions = Playing(predictor, {"policy.replan_seconds": 0.8}).play(130)
        assert actions[22:, 0].all()  # an effort that is held would be 0
    assert quick.asked[:3] == [0, 40, 80]
    assert slow.asked[:3] == [0, 22, 44]


def test_chunks_of_one_action_without_latency_are_an_ordinary_policy():
    actions = Playing(Scripted(numbered(1), [0] * 5)).play(5)
    assert np.rint(actions[:, 0] * 100).tolist() == [1, 2, 3, 4, 5]


@pytest.mark.parametrize(
    ("changes", "held"),
    [
        (POSITIONS, 0.5),
        ({"action.scale": 1, "action.pd": {"kp": 1, "kd": 0}}, 0.5),
        (POSITIONS | {"action.relative": True, "action.scale": 0.1}, 0),
        ({"action.interface": "velocity"}, 0),
        ({"action.interface": "velocity", "action.low": -1, "action.high": 3}, -0.5),
    ],
    ids=["a position", "a target of pd", "a step", "a speed", "a speed whose zero is off centre"],
)
def test_holding_still_keeps_positions_and_ends_steps_and_speeds(changes, held):
    actions = Playing(Scripted(lambda number: [[0.5, 0.5]] * 4, [0]), changes).play(7)
    assert actions[3:, 0].tolist() == [0.5, held, held, held]


def test_a_choice_is_not_blended_and_a_gripper_keeps_it_while_held():
    chunks = [[1, 1, 0, 0]] * 12, [[-1, 0, 0, 1]] * 12
    actions = Playing(Scripted(chunks.__getitem__, [0, 0]), ARM_AND_GRIPPER).play(20)
    assert actions[6].tolist() == pytest.approx([0.6, 0, 0, 1])
    assert actions[-1].tolist() == [0, 0, 0, 1]


@pytest.mark.parametrize(
    ("is_overruled", "held"), [(True, -0.25), (False, 0.5)], ids=["a person", "a correction"]
)
def test_it_holds_where_a_person_left_the_robot_but_does_not_take_up_a_correction(is_overruled, held):
    playing = Playing(Scripted(lambda number: [[0.5, 0.5]] * 4, [0]), POSITIONS)
    playing.play(3)
    if is_overruled:
        playing.player.interrupt()
    playing.play(1)
    playing.last = np.full(2, -0.25, np.float32)
    playing.player.amend(playing.last)
    assert playing.play(1).tolist() == [[held, held]]


def test_values_in_the_robots_units_become_the_actions_that_aim_at_them():
    description = two_joints(ARM_AND_GRIPPER)
    chunk = RobotUnits(description).as_actions(np.array([[0.035, 1.5], [0.001, -1]], np.float32))
    targets = [description.actions.target(action, np.zeros(2)).tolist() for action in chunk]
    assert targets == [[0.04, 1.5], [0, -1]]

    changes = {"policy_joints": ["right", "left"], "action.scale": [0.5, 0.25], "action.offset": [1, -1]}
    description = two_joints(changes)
    (action,) = RobotUnits(description).as_actions(np.array([[-0.5, 2]], np.float32))
    assert description.actions.target(action, np.zeros(2)).tolist() == [2, -0.5]


def write_chunked(folder, inputs=4, width=2, length=8):
    """Row i is sqrt(first input) + i / 100, and so NaN for a negative one."""
    nodes = [
        helper.make_node("MatMul", ["x", "first"], ["value"]),
        helper.make_node("Sqrt", ["value"], ["root"]),
        helper.make_node("Add", ["root", "rows"], ["actions"]),
    ]
    rows = np.tile(np.arange(length)[None, :, None] / 100, width)
    constants = {"first": np.eye(inputs, 1), "rows": rows}
    onnx.save(
        model(nodes, {"x": [1, inputs]}, {"actions": [1, length, width]}, constants), folder / "chunks.onnx"
    )
    return folder / "chunks.onnx"


def x(first):
    return np.array([first, 0, 0, 0], np.float32)


def test_an_onnx_file_may_give_chunks(folder):
    policy = load_policy(write_chunked(folder), two_joints({"policy.units": "robot"}))
    assert isinstance(policy, ChunkedPolicy)
    np.testing.assert_allclose(policy.predict(x(1))[:, 1], (1 + np.arange(8) / 100) / 2, rtol=1e-6)
    with pytest.raises(CodeFault, match="NaN or infinite"):
        policy.predict(x(-1))


@pytest.mark.filterwarnings("ignore")
def test_a_torchscript_file_may_give_chunks(folder):
    torch = pytest.importorskip("torch")
    network = torch.nn.Sequential(torch.nn.Linear(4, 10), torch.nn.Unflatten(1, (5, 2)))
    torch.jit.trace(network, torch.zeros(1, 4)).save(str(folder / "chunks.pt"))
    chunk = load_policy(folder / "chunks.pt", two_joints()).predict(x(1))
    np.testing.assert_allclose(chunk, network(torch.tensor(x(1))[None]).detach()[0], atol=1e-6)


def test_chunks_that_do_not_suit_the_robot_are_refused(folder):
    with pytest.raises(
        UserError, match=r"action has 2 values, but the policy's outputs are 'actions' \[1, 8, 3\]"
    ):
        load_policy(write_chunked(folder, width=3), two_joints())
    with pytest.raises(UserError, match="set max_action_seconds to null"):
        load_policy(write_chunked(folder), two_joints({"max_action_seconds": 1}))
    with pytest.raises(UserError, match="only the policy that is deployed may"):
        load_mode_policy(write_chunked(folder), two_joints())
    with pytest.raises(UserError, match="is for chunks"):
        load_policy(write_chunked(folder, length=1), two_joints({"policy.units": "robot"}))


def test_eval_plays_the_stated_latency_repeatably(rtcontrol, folder):
    write_chunked(folder, inputs=3, width=1)
    words = "eval", "chunks.onnx", "--robot=pendulum", "--episodes=2", "--set=episode_seconds=0.6", "--json"
    words += "--set=observation.0.offset=-1", "--set=observation.0.scale=0.1"

    def returns(latency):
        return json.loads(rtcontrol(*words, f"--set=policy.latency_ms={latency}").out)["returns"]

    assert returns(60) == returns(41) != returns(40)
    refused = rtcontrol(*words, "--set=policy.latency_ms=160")
    assert (refused.status, "lasts 160 ms, so all of it is past" in refused.err) == (2, True)


def test_a_process_drops_old_answers_gets_over_a_failure_and_tells_of_its_death(folder, tmp_path_factory):
    socket_file = tmp_path_factory.mktemp("ipc") / "chunks"
    with contextlib.closing(PolicyProcess(str(write_chunked(folder)), two_joints(), socket_file)) as process:

        def answer():
            return wait_until(
                lambda: None if (chunk := process.take(0)) is None else chunk.tolist(), "a chunk"
            )

        process.ask(0, x(1), None)
        assert (process.length, answer()[0]) == (8, [1, 1])

        process.ask(0, x(4), None)
        process.reset()
        while process.is_busy():
            assert process.take(0) is None
        assert process.take(0) is None

        process.ask(0, x(-1), None)
        with pytest.raises(CodeFault, match="NaN or infinite"):
            answer()
        wait_until(lambda: process.problem(0) is None, "the policy to be back")
        process.reset()
        process.ask(0, x(9), None)
        assert answer()[0] == [3, 3]

        process._process.kill()
        assert "process ended" in wait_until(lambda: process.problem(0), "its death")


@pytest.mark.slow
def test_a_chunked_file_is_deployed_and_kept(start, standin, folder):
    robot = standin()
    files = write_chunked(folder, length=40), "--robot", write_two_joints(folder)
    command = start("deploy", *files, "--namespace", robot.namespace, "--arm", "--steps=60", "--record=run")
    assert command.finish() == 0, command.output
    assert 1 < max(values[0] for _, values in robot.commands) < 1.8
    assert (folder / "run" / "policy.onnx").exists()
