"""`rtcontrol detector`, and a robot that it judges."""

import numpy as np
import pytest
from PIL import Image
from support.arms import LIFT
from support.commands import SMALL_LEARNER, logged, run_here
from support.encoders import write_seeing_arm

from rtcontrol.catalog import find_robot
from rtcontrol.control.step import Outcome
from rtcontrol.runs.datasets import read_dataset
from rtcontrol.vision.detector_training import LabelledEpisode, cross_validate, precision_and_recall

EMPTY_HANDED = f"""
import runpy
lift = runpy.run_path({LIFT.rpartition(":")[0]!r})["lift"]

class Misses:
    ticks = 0
    def __call__(self, state, rng):
        self.ticks += 1
        if self.ticks < 16:
            return lift(state, rng) | {{"choices": "open"}}
        return {{"continuous": [0, 0, 1], "choices": "shut" if self.ticks > 19 else "open"}}
"""


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """A folder that this file's tests share."""
    folder = tmp_path_factory.mktemp("recorded")
    robot = folder / write_seeing_arm(folder, side="observed: false")
    (folder / "misses.py").write_text(EMPTY_HANDED)
    return folder, robot


@pytest.fixture
def detector(recorded, capsys, needs_opengl):
    """It lies beside its runs: 8 successes in `good`, and 5 failures in `bad`."""
    folder, robot = recorded
    if not (folder / "lifted.onnx").exists():
        for name, policy, episodes in ("good", LIFT, 8), ("bad", f"{folder / 'misses.py'}:Misses", 5):
            words = "--lockstep", "--policy", policy, "--episodes", episodes, "--out", folder / name
            assert run_here(capsys, "record", robot, *words).status == 0
        result = run_here(
            capsys, "detector", folder / "good", folder / "bad", "--out", folder / "lifted.onnx"
        )
        assert (
            result.status == 0
            and "from 8 successes and 5 failures" in result.out
            and "precision" in result.out
        )
    return folder / "lifted.onnx"


def judged(rtcontrol, detector, policy, *changes):
    words = "--lockstep", "--policy", policy, "--episodes", 2, "--seed", 50, f"--set=detector.file={detector}"
    out = f"run-{len(list(detector.parent.iterdir()))}"
    result = rtcontrol(
        "record", detector.with_name("robot.yaml"), *words, *changes, "--out", detector.parent / out
    )
    assert result.status == 0, result.err
    return logged(detector.parent / out)


def test_it_rewards_a_lift_and_no_empty_hand(rtcontrol, detector):
    lifts = judged(rtcontrol, detector, LIFT)
    assert lifts["reward"].tolist() == lifts["terminated"].tolist() and lifts["reward"].sum() == 2
    assert set(lifts["outcome"][lifts["terminated"]]) == {Outcome.SUCCESS}
    assert (lifts["next_observation"][lifts["terminated"], 2] > 0.08).all()
    assert not judged(rtcontrol, detector, f"{detector.with_name('misses.py')}:Misses")["reward"].any()
    assert Image.open(detector.with_name("lifted-mistakes.png")).height > 8 * 32


def test_frames_in_a_row_and_checks_put_the_success_off(rtcontrol, detector):
    def first_end(*changes):
        return judged(rtcontrol, detector, LIFT, *changes)["terminated"].argmax()

    assert first_end("--set=detector.frames=3") == first_end("--set=detector.frames=1") + 2
    never = "--set=detector.checks=[{from: tool.position, select: [2], high: 0.05}]"
    assert not judged(rtcontrol, detector, LIFT, never)["reward"].any()


def test_an_old_run_is_rewarded_anew_by_its_frames(detector):
    def rewards(run, **settings):
        robot = find_robot(
            str(detector.with_name("robot.yaml")), {"detector": {"file": str(detector)} | settings}
        )
        return sum(
            records["reward"].sum()
            for _, records, _ in read_dataset(str(detector.with_name(run)), robot, print)
        )

    assert (rewards("good", frames=5), rewards("bad")) == (8, 0)
    assert rewards("good", checks=[{"from": "tool.position", "select": [2], "low": 0.5}]) == 0


def test_a_resume_keeps_its_detector(rtcontrol, detector):
    words = "--lockstep", "--steps", 3, "--out", "run", *SMALL_LEARNER
    assert (
        rtcontrol("train", detector.with_name("robot.yaml"), f"--set=detector.file={detector}", *words).status
        == 0
    )
    resume = "train", "--resume", "--out", "run", "--steps", 6
    refused = rtcontrol(*resume, "--set=detector.threshold=0.9")
    assert refused.status == 2 and "detector" in refused.err
    assert rtcontrol(*resume).status == 0


def episode(succeeded, *values):
    features = np.array(values, float)[:, None]
    successes = np.full((int(succeeded), 1), 1.0)
    return LabelledEpisode("", succeeded, features, len(values) - succeeded, successes, successes[:0], [])


def test_precision_and_recall_count_whole_episodes():
    right = [episode(True, 0, 0, 1)] * 16 + [episode(False, 0, 0, 0)] * 16 + [episode(False, 1, 0, 1)]
    wrong = [episode(True, 1, 1, 1), episode(True, 0, 0, 0), episode(False, 0, 1, 1), episode(False, 1, 1, 0)]
    assert precision_and_recall(cross_validate(right + wrong, 0.5)) == (16 / 19, 16 / 18)


def test_a_mistake_is_named(rtcontrol, detector, folder):
    good, bad, robot = (detector.with_name(name) for name in ("good", "bad", "robot.yaml"))
    assert (
        rtcontrol(
            "record", "arm-lift", "--lockstep", "--policy", LIFT, "--episodes", 1, "--out", "blind"
        ).status
        == 0
    )
    (folder / "cut.onnx").write_bytes(detector.read_bytes()[:5000])
    train = "train", robot, "--lockstep", "--out", "run"
    for words, cause in [
        (("detector", bad, "--out", "new.onnx"), "have 0 successes and 5 failures"),
        (("detector", good, good, bad, "--out", "new.onnx"), "named twice"),
        (("detector", good, bad, "--out", detector), "already exists"),
        (("detector", good, bad, "--out", "new.onnx", "--camera", "top"), "unknown camera 'top'"),
        (("detector", "blind", "--out", "new.onnx"), "has no camera frames"),
        ((*train, "--set=detector.file=cut.onnx"), "cut.onnx is damaged"),
        ((*train, "--set=detector.file=none.onnx"), "cannot read"),
        (
            (*train, f"--set=detector.file={detector}", "--set=observation.1.resize=[32,32]"),
            "no image term gives those",
        ),
        (
            (*train, f"--set=detector={{file: {detector}, checks: [{{from: tool.height, low: 0}}]}}"),
            "detector.checks.0",
        ),
        (("train", "arm-lift", "--lockstep", f"--set=detector.file={detector}"), "it needs the cameras"),
    ]:
        result = rtcontrol(*words)
        assert result.status == 2 and cause in " ".join(result.err.split()), result
    assert not (folder / "new.onnx").exists() and not (folder / "run").exists()


@pytest.mark.slow
def test_the_cameras_process_encodes_and_detects_in_the_graph(start, detector, folder):
    robot = write_seeing_arm(folder, more=f"detector: {{file: {detector}}}\nsafety: {{stale_after_ms: 1000}}")
    assert (
        start(
            "record",
            robot,
            "--sim",
            "--policy",
            LIFT,
            "--episodes",
            2,
            "--set=episode_seconds=20",
            "--out",
            "run",
        ).finish()
        == 0
    )
    steps = logged("run")
    images = find_robot(robot, {}).images
    for step in steps:
        assert (
            step["observation"][3:27].tolist()
            == images.encoders[0].encode(images.pictures(step["frame"])[0]).tolist()
        )
    assert steps["reward"].sum() == 2
