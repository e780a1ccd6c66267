import math
import sys

import numpy as np
import pytest
from support.bench import Bench
from support.robots import ARM_AND_GRIPPER, joint_state

from rtcontrol import Task
from rtcontrol.control import events
from rtcontrol.control.states import Mode, State


@pytest.mark.parametrize(("delay", "sent"), [(0, [2, 4, 6, 8]), (1, [0, 2, 4, 6]), (3, [0, 0, 0, 2])])
def test_tick_t_sends_action_t_minus_delay(delay, sent):
    bench = Bench({"delay": delay})
    bench.tick(4)
    assert bench.sent == [value / 100 for value in sent]
    assert bench.order[:2] == (["send", "act"] if delay else ["act", "send"])


def test_a_time_limit_truncates_stops_resets_and_empties_the_queue():
    bench = Bench({"delay": 1, "episode_seconds": 0.06}, max_steps=5)
    bench.tick(7)
    assert bench.sent == [0, 0.02, 0.04, 0, 0, 0.08, 0, 0]
    assert bench.steps["episode"].tolist() == [0, 0, 0, 1, 1]
    assert bench.steps["truncated"].tolist() == [False, False, True, False, True]
    assert (bench.steps["terminated"].any(), bench.loop.finished, bench.resets, bench.policy_resets) == (
        False,
        True,
        2,
        2,
    )


def test_reward_comes_from_the_command_that_was_sent():
    class Paid(Task):
        def reward(self, before, command, after):
            return before.joint("joints.position", "left") + 10 * after["joints.position"][0] + command[0]

    bench = Bench({"delay": 1}, Paid)
    for left in (1, 2, 3):
        bench.tick(left=left)
    bench.loop.finish()
    np.testing.assert_allclose(bench.steps["reward"], [21, 32.02])


def test_a_soft_limit_terminates_with_the_true_last_observation_and_resets():
    bench = Bench({"safety.soft.position": {"left": [-1, 1]}, "safety.slew": 0.5})
    bench.tick(3)
    bench.tick(left=1.5)
    last = bench.steps[-1]
    assert (last["terminated"], last["truncated"], last["learnable"], last["next_observation"][0]) == (
        True,
        False,
        True,
        1.5,
    )
    assert bench.sent == [0.01, 0.02, 0.03, 0]
    assert (bench.resets, bench.machine.mode) == (2, Mode.RUNNING)


@pytest.mark.parametrize("options", [{"training": False}, {"records": "excitation"}])
def test_a_deployed_robot_latches_at_a_soft_limit_and_so_do_test_motions(options):
    bench = Bench({"safety.soft.speed": 1}, **options)
    bench.can_reset = False
    bench.tick(2)
    bench.tick(speed=-2)
    assert (bench.machine.mode, bench.sent[-1]) == (Mode.STOPPED, 0)
    assert "joints.velocity[left] is -2" in bench.machine.reason


def test_a_real_robot_without_a_reset_pauses_and_waits_to_be_within_its_limits():
    bench = Bench({"safety.soft.speed": 1, "reset.pause_seconds": 0.1})
    bench.can_reset = False
    bench.tick(2)
    bench.tick(20, speed=2)
    bench.tick(4)
    assert bench.sent == [0.02, 0.04] + [0] * 24
    bench.tick(2)
    assert next(filter(None, bench.sent[2:])) == 0.06


def test_without_a_reset_each_episode_blends_in():
    changes = {"episode_seconds": 0.08, "safety.blend_seconds": 0.04, "reset.pause_seconds": 0}
    bench = Bench(changes)
    bench.can_reset = False
    bench.tick(8)
    assert bench.sent == [0, 0.02, 0.06, 0.08, 0, 0, 0.06, 0.14]


def test_hold_follows_a_reset_and_ignores_a_wild_reading():
    changes = {
        "action.interface": "position",
        "episode_seconds": 0.04,
        "safety.hard.position": {"left": [-2, 2]},
    }
    bench = Bench(changes)
    bench.tick(3, left=0.25)
    bench.submit(events.Done(State.SERVICE))
    bench.loop.readings.receive("joints", joint_state({"left": -0.9, "right": 0}), bench.now)
    bench.loop.watch(bench.now)
    bench.submit(events.Estop(True))
    assert bench.sent[-2:] == [0.25, -0.9]

    bench = Bench(changes)
    bench.tick(left=0.25)
    bench.tick(left=-3)
    assert (bench.machine.mode, bench.sent[-1]) == (Mode.STOPPED, 0.25)


def test_a_simulator_is_reset_out_of_a_state_that_a_real_robot_could_not_arm_in():
    bench = Bench({"safety.hard.speed": 1}, simulated=True, clear_faults=True)
    bench.tick(2)
    bench.tick(6, speed=5)
    assert bench.resets > 1


@pytest.mark.parametrize(
    ("trouble", "reason"),
    [
        ({"left": 5}, "outside safety.hard's -4..4"),
        ({"speed": math.nan}, "joints.velocity[left] is NaN"),
        ({"speed": 1e200}, "of the observation is NaN or infinite"),
        ({"silent": True, "count": 6}, "is stale"),
        ({"missed": 26}, "26 deadlines were missed in a row"),
    ],
)
@pytest.mark.filterwarnings("ignore:overflow")
def test_a_fault_truncates_at_the_last_good_observation_and_latches(trouble, reason):
    bench = Bench({"safety.hard.position": {"left": [-4, 4]}})
    bench.tick(3, left=1)
    bench.tick(**trouble)
    bench.tick(10)
    assert reason in bench.machine.reason
    assert set(bench.sent[3:]) == {0}
    assert bench.steps["truncated"].tolist() == [False, True]
    assert not bench.steps["terminated"].any() and (bench.steps["next_observation"][:, 0] == 1).all()


@pytest.mark.parametrize(
    ("reward", "reason"), [(lambda: math.nan, "reward is nan"), (lambda: 1 / 0, "test_loop.py, line")]
)
def test_a_broken_task_is_never_recorded_and_ends_a_simulated_run(reward, reason):
    bench = Bench(task=type("Broken", (Task,), {"reward": lambda *_: reward()}), clear_faults=True)
    bench.tick(200)
    assert reason in bench.loop.failure
    assert (len(bench.steps), bench.sent[-1]) == (0, 0)


def test_only_a_simulated_run_clears_itself_and_never_an_estop():
    bench = Bench(clear_faults=True)
    bench.tick(2)
    bench.tick(speed=math.nan)
    bench.tick(8)
    assert bench.machine.mode is Mode.RUNNING
    bench.submit(events.Estop(True))
    bench.submit(events.Estop(False))
    bench.tick(20)
    assert bench.machine.mode is Mode.STOPPED


def test_steps_across_a_gap_or_while_blending_are_logged_but_not_learned():
    bench = Bench({"safety.blend_seconds": 0.04})
    bench.tick(4)
    bench.tick(missed=2)
    bench.tick()
    bench.loop.finish()
    assert bench.steps["learnable"].tolist() == [False, False, True, False, True]
    assert bench.loop.missed_deadlines == 2


def test_position_control_blends_from_the_measured_pose_and_holds_it():
    bench = Bench({"action.interface": "position", "delay": 1, "safety.blend_seconds": 0.08})
    bench.tick(2, left=1.0)
    assert bench.sent == [1.0, 1 + (0.02 - 1) / 4]
    bench.tick(left=0.8)
    bench.tick(20, left=math.nan)
    assert set(bench.sent[3:]) == {0.8}


def test_a_pd_law_turns_position_targets_into_clamped_efforts():
    changes = {
        "action.pd": {"kp": 10, "kd": 2},
        "action.scale": 1,
        "action.offset": "default_pose",
        "default_pose": 0.2,
    }
    bench = Bench(changes)
    bench.tick(left=0.1, speed=0.25)
    bench.tick(left=-1)
    assert bench.sent == [0.6, 2]


@pytest.mark.parametrize(
    ("changes", "refusal"),
    [
        ({"action.interface": "position"}, "would jump"),
        ({"safety.hard.position": {"left": [0, 1]}}, "safety.hard"),
    ],
)
def test_arming_is_refused_outside_the_limits(changes, refusal):
    bench = Bench(changes, arm=False)
    bench.tick(left=3)
    assert refusal in bench.loop.arm(bench.now)
    assert bench.sent == []


def test_a_disarmed_robot_is_sent_nothing_even_at_an_estop():
    bench = Bench(arm=False)
    bench.submit(events.Estop(True))
    bench.tick(5)
    bench.loop.finish()
    assert (bench.sent, bench.machine.mode) == ([], Mode.STOPPED)


def test_old_weights_pause_the_robot_until_new_ones_come():
    bench = Bench()
    bench.tick(3)
    bench.policy_not_ready = "the weights are old"
    bench.tick(10)
    assert (bench.sent[4:], bench.machine.mode, bench.steps[-1]["truncated"]) == (
        [0] * 10,
        Mode.DISARMED,
        True,
    )
    bench.policy_not_ready = None
    bench.tick(5)
    assert bench.sent[-1] > 0 and bench.policy_resets == 2


def test_a_reset_that_never_ends_is_a_fault():
    bench = Bench({"reset.timeout_seconds": 1})
    bench.loop.watch(bench.now + 1.1)
    assert "the reset service did not answer" in bench.machine.reason


def test_a_part_with_choices_stands_still_until_the_queue_and_blending_are_through():
    bench = Bench(ARM_AND_GRIPPER | {"delay": 1, "safety.blend_seconds": 0.06})
    bench.tick(6)
    bench.submit(events.Estop(True))
    assert bench.sent == [0.02, 0.02, 0.02, 0.04, 0.04, 0.04, 0.02]
    np.testing.assert_allclose(bench.steps["command"][:4, 1], [0, 0.02 / 3, 0.04 * 2 / 3, 0.06], rtol=1e-6)
    assert bench.steps["observation"][0, -4:].tolist() == [0, 0, 0, 0]


class Skills(Task):
    """The n-th action lasts n ticks."""

    def action_done(self, target, ticks, now):
        return ticks >= round(target[0] * 50)


@pytest.mark.parametrize("delay", [0, 1])
def test_an_action_lasts_as_the_task_decides_up_to_the_limit(delay):
    bench = Bench({"delay": delay, "max_action_seconds": 0.06}, Skills, max_steps=10)
    bench.tick(11)
    chosen = [1, 2, 2, 3, 3, 3, 4, 4, 4, 5]
    assert (bench.steps["action"][:, 0] * 100).round().tolist() == chosen
    assert bench.sent == [n / 50 for n in ([0] * delay + chosen)[:10]] + [0, 0]
    assert bench.steps["action_goes_on"].tolist() == [0, 1, 0, 1, 1, 0, 1, 1, 0, 0]


def test_safety_acts_at_every_tick_of_a_lasting_action():
    bench = Bench({"max_action_seconds": 10, "safety.slew": 0.25, "safety.hard.speed": 1})
    bench.tick(3)
    bench.tick(speed=2)
    assert (bench.sent, bench.actions, bench.machine.mode) == ([0.005, 0.01, 0.015, 0], 1, Mode.STOPPED)


def test_success_is_asked_when_an_episode_ends():
    task = type("Near", (Task,), {"succeeded": lambda self, after: after["joints.position"][0] > 0})
    bench = Bench({"episode_seconds": 0.04}, task)
    bench.tick(3, left=1)
    bench.tick(3, left=-1)
    assert bench.steps["outcome"].tolist() == [0, 1, 0, 0]


def test_warming_up_for_a_tick_changes_nothing():
    benches = [Bench({"history.length": 3, "safety.slew": 1}) for _ in range(2)]
    benches[0].warm = lambda: None
    for left in range(5):
        benches[0].loop.warm()
        for bench in benches:
            bench.tick(left=left)
    assert (benches[0].data, benches[0].sent) == (benches[1].data, benches[1].sent)


@pytest.mark.parametrize("hook", ["terminated", "reward"])
def test_a_task_that_edits_its_command_reaches_neither_the_robot_nor_the_log(hook):
    def meddle(self, before, command, after):
        command *= 10
        return False

    changes = {"safety.slew": 0.25}
    meddled, plain = Bench(changes, type("Meddler", (Task,), {hook: meddle})), Bench(changes)
    for bench in meddled, plain:
        bench.tick(10)
    assert (meddled.sent, meddled.data) == (plain.sent, plain.data)


@pytest.mark.parametrize(
    ("terminated", "reason"),
    [(lambda *_: np.ones(2) > 0, "should return True or False"), (lambda *_: sys.exit(0), "exit")],
)
def test_a_task_that_answers_wrongly_or_exits_is_a_fault(terminated, reason):
    bench = Bench(task=type("Broken", (Task,), {"terminated": terminated}))
    bench.tick(3)
    assert reason in bench.machine.reason and bench.sent[-1] == 0


def test_old_weights_begin_no_episode():
    bench = Bench({"reset.prompt": "Ready?"}, can_reset=False)
    bench.policy_not_ready = "the weights are old"
    bench.loop.proceed(bench.now)
    bench.tick(3)
    assert (bench.actions, bench.machine.mode, any(bench.sent)) == (0, Mode.DISARMED, False)
