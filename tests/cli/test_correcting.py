"""`train --base`, and what becomes of its run."""

import contextlib
import json
import shutil

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper
from support.commands import logged, summary
from support.robots import model

import rtcontrol as api
from rtcontrol.catalog import find_robot, robot_of_run
from rtcontrol.policies.action_source import ActionSource, Proposal, Situation
from rtcontrol.policies.corrected import Corrected
from rtcontrol.runs.datasets import read_dataset
from rtcontrol.runs.folder import RunFolder

torch = pytest.importorskip("torch")

SHORT = "--set=episode_seconds=0.4"
EAGER = [
    f"--set=algo.{setting}"
    for setting in (
        "hidden=[16,16]",
        "batch_size=16",
        "warmup=20",
        "critic_first_steps=40",
        "base_steps=20",
        "actor_rate=1",
        "lr=0.01",
    )
]
MORE_KINDS = "onnx", "recurrent torchscript", "chunked torchscript"
WEIGHT = np.array([[0.3], [-0.5], [0.7]])


@pytest.fixture
def train(rtcontrol):
    def train(base, *words, robot="pendulum", out="run", steps=80, status=0):
        flags = "--lockstep", "--base", base, "--out", out, "--steps", steps
        result = rtcontrol("train", robot, *flags, SHORT, *EAGER, *words)
        assert result.status == status, result.err
        return result

    return train


@pytest.fixture
def returns(rtcontrol):
    def returns(policy, *words):
        result = rtcontrol("eval", policy, "--episodes=2", "--json", SHORT, *words)
        assert result.status == 0, result.err
        return json.loads(result.out)["returns"]

    return returns


def write_linear(path="linear.onnx", weight=WEIGHT, opset=11):
    """As other trainers write them: without a contract, and for an older opset."""
    nodes = [helper.make_node("MatMul", ["obs", "weight"], ["actions"])]
    graph = model(nodes, {"obs": [1, len(weight)]}, {"actions": [1, 1]}, {"weight": weight})
    graph.opset_import[0].version = opset
    onnx.save(graph, path)
    return path


class Recurrent(torch.nn.Module):
    def forward(self, x, memory):
        memory = 0.9 * memory + 0.1 * x[:, :2]
        return memory.sum(1, keepdim=True), memory


class Chunked(torch.nn.Module):
    def forward(self, x):
        return x[:, :1, None] * torch.linspace(0.2, 0.8, 6).view(1, 6, 1)


def write_base(kind):
    """Its file, and the flags that it needs."""
    if kind == "onnx":
        return write_linear(), []
    is_recurrent = "recurrent" in kind
    module = Recurrent() if is_recurrent else Chunked()
    inputs = (torch.zeros(1, 3), torch.zeros(1, 2))[: 1 + is_recurrent]
    words = [] if is_recurrent else ["--set=policy.latency_ms=30"]
    if "torchscript" in kind:
        torch.jit.script(module).save("base.pt")
        return "base.pt", words + ["--set=policy.state_shapes=[[1,2]]"] * is_recurrent
    torch.onnx.export(module, inputs, "base.onnx", dynamo=False)
    return "base.onnx", words


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
@pytest.mark.parametrize(
    "kind",
    [
        "recurrent",
        "chunked",
        *(
            pytest.param(kind, marks=pytest.mark.slow)
            for kind in ("onnx", "recurrent torchscript", "chunked torchscript")
        ),
    ],
)
def test_it_starts_as_the_base_stays_within_its_bound_and_exports_as_one_file(
    rtcontrol, train, returns, folder, kind
):
    base, words = write_base(kind)
    alone = returns(base, "--robot=pendulum", *words)
    train(base, *words, "--set=base.bound=0.1", steps=30)
    assert returns("run") == alone

    assert rtcontrol("train", "--resume", "--out=run", "--steps=120").status == 0
    steps = logged("run")
    added = (steps["action"] - steps["observation"][:, -1:])[:, 0]
    assert not added[:20].any()
    assert 0.02 < np.abs(added).max() <= 0.1 + 1e-6
    corrected = returns("run")
    assert corrected != alone

    (folder / base).unlink()
    shutil.move("run", "moved")
    assert returns("moved/policy.onnx", "--robot=pendulum", *words) == corrected
    assert rtcontrol("export", "moved", "--out=both.onnx").status == 0
    shutil.rmtree("moved")
    latency = [word for word in words if "latency" in word]
    assert returns("both.onnx", *latency) == pytest.approx(corrected, rel=1e-4)


def test_the_queue_and_the_command_hold_the_sum_and_each_next_state_has_the_bases_next_action(train):
    train(write_linear(), "--delay=2")
    steps = logged("run")
    for x in steps["observation"], steps["next_observation"]:  # an episode's last too
        assert x[:, -1:] == pytest.approx(x[:, :3] @ WEIGHT, abs=1e-6)
    assert (steps["next_observation"][:, 3:4] == steps["action"]).all()
    last = steps[steps["episode"] == steps["episode"][-1]]
    assert last["command"][2:] == pytest.approx(2 * last["action"][:-2])


def test_an_export_is_a_plain_graph_from_the_robots_own_observation(rtcontrol, train):
    train(write_linear())
    assert rtcontrol("export", "run", "--out=both.onnx").status == 0
    step = logged("run")[-1]
    x = step["observation"][:-1]
    (action,) = onnxruntime.InferenceSession("both.onnx").run(None, {"observation": x[None]})
    assert x.shape == api.make_env("pendulum").observation_space.shape
    assert 0 < abs(action[0, 0] - step["observation"][-1]) <= 0.3 + 1e-6
    assert api.load_policy("run")(x) == pytest.approx(action[0], abs=1e-6)
    assert "end --out in .onnx" in rtcontrol("export", "run", "--out=both.pt").err


def test_a_base_keeps_its_own_terms_and_the_correction_does_not_read_them(rtcontrol, train, returns, folder):
    (folder / "blind.yaml").write_text("extends: pendulum\nobservation: [{from: joints.velocity}]\n")
    train("pendulum", robot="blind.yaml", out="start", steps=10)
    assert returns("start") == returns("pendulum")

    train("pendulum", robot="blind.yaml")
    hidden = robot_of_run(RunFolder(folder / "run"), {}).spaces.base.hidden
    assert hidden == (1, 2, 3)
    correction = onnxruntime.InferenceSession("run/policy.onnx")
    x = logged("run")["observation"][-1:] / 10

    def moves_it(place):
        actions = [
            correction.run(None, {"observation": one})[0] for one in (x, x + np.eye(6, dtype="f")[place])
        ]
        return (actions[0] != actions[1]).any()

    assert [moves_it(place) for place in range(4)] == [True, False, False, False]
    assert rtcontrol("export", "run", "--out=both.onnx").status == 0
    assert returns("both.onnx", "--robot=blind.yaml") == pytest.approx(returns("run"), rel=1e-4)


def test_a_robot_file_can_state_the_base_and_its_terms_with_a_history(rtcontrol, folder):
    write_linear(weight=np.array([[0.5], [-0.25]]))
    (folder / "robot.yaml").write_text(
        "extends: pendulum\nbase:\n  policy: linear.onnx\n  history: {length: 2, start: zeros}\n"
        "  observation: [{from: joints.position, scale: 2}]\n"
    )
    assert rtcontrol("train", "robot.yaml", "--lockstep", "--steps=15", "--out=run").status == 0
    x = logged("run")["observation"]
    angles = 2 * np.arctan2(x[:, 1], x[:, 0])
    assert x[:, -1] == pytest.approx(0.5 * np.append(0, angles[:-1]) - 0.25 * angles, abs=1e-5)


def test_demonstrations_get_the_bases_action_and_a_corrections_log_serves_any_run(rtcontrol, train, folder):
    words = "--lockstep", "--policy=pendulum", "--episodes=2", "--out=demos", SHORT
    assert rtcontrol("record", "pendulum", *words).status == 0
    assert "read 40 steps" in train(write_linear(), "--demos=demos").out
    corrected = robot_of_run(RunFolder(folder / "run"), {})
    for name in "demos", "run":
        steps = np.concatenate([records for _, records, _ in read_dataset(name, corrected, print)])
        assert (steps["action"] == logged(name)["action"]).all()
        for x in steps["observation"], steps["next_observation"]:
            assert x[:, -1:] == pytest.approx(x[:, :3] @ WEIGHT, abs=1e-6)

    plain = np.concatenate(
        [records for _, records, _ in read_dataset("run", find_robot("pendulum", {}), print)]
    )
    assert (plain["observation"] == logged("run")["observation"][:, :-1]).all()

    assert rtcontrol("record", "pendulum", "--lockstep", "--policy=run", "--out=again", SHORT).status == 0
    x = logged("again")["observation"]
    assert x[:, -1:] == pytest.approx(x[:, :3] @ WEIGHT, abs=1e-6)


@pytest.mark.slow
def test_the_bases_score_stands_beside_the_current_one(rtcontrol, train, folder):
    said = train("pendulum", "--set=algo.base_steps=60", "--set=safety.blend_seconds=0.1").out
    steps = logged("run")
    score = steps["reward"][20:60].sum() / 2  # without the episode that blends in
    assert summary("run")["base_return"] == pytest.approx(score, abs=1e-3)
    assert f", base {score:.1f}" in said
    assert rtcontrol("report", "run", "--out=report.html").status == 0
    assert "over 2 episodes at the start" in (folder / "report.html").read_text()


def test_a_server_is_a_base_too_and_an_export_needs_its_address(rtcontrol, train, returns):
    pytest.importorskip("websockets")
    from support.policy_server import StandInServer

    with contextlib.closing(
        StandInServer(lambda request: np.full((6, 1), request["state"][0] / 2))
    ) as server:
        train(server.url)
        assert {request["state"].shape for request in server.requests} == {(3,)}
        assert "the base stays on its server" in rtcontrol("export", "run", "--out=alone.onnx").out
        assert "add --set base.policy=ws://" in rtcontrol("eval", "alone.onnx").err
        assert returns("alone.onnx", f"--set=base.policy={server.url}") == returns("run")
    assert "the server" in train(server.url, out="other", status=2).err


def test_choices_stay_the_bases(train):
    train("arm-lift", "--set=episode_seconds=3", robot="arm-lift")
    steps = logged("run")
    proposed = steps["observation"][:, -5:]
    assert (steps["action"][:, 3:] == proposed[:, 3:]).all()
    assert len(np.unique(proposed[:, 3])) == 2
    assert (steps["action"][:, :3] != proposed[:, :3]).any()


@pytest.mark.slow
def test_a_base_may_see_pixels_that_the_correction_does_not(rtcontrol, train, returns, folder, needs_opengl):
    camera = "extends: pendulum-pixels\nobservation:\n  - {from: joints.velocity}\n"
    camera += "  - {from: camera.image, resize: [16, 16]"
    (folder / "seeing.yaml").write_text(camera + "}\n")
    (folder / "blind.yaml").write_text(camera + ", observed: false}\n")
    small = "--set=algo.conv_strides=[2]", "--set=algo.hidden=[8]", "--set=algo.replay_size=100"
    assert rtcontrol("train", "seeing.yaml", "--lockstep", "--steps=2", "--out=base", *small).status == 0
    train("base", robot="blind.yaml", steps=10)
    assert returns("run") == returns("base")
    assert rtcontrol("export", "run", "--out=both.onnx").status == 0
    assert returns("both.onnx", "--robot=blind.yaml") == returns("base")


@pytest.mark.parametrize(
    ("base", "words", "message"),
    [
        ("nothing.onnx", [], "there is no file nothing.onnx"),
        ("127.0.0.1:8000", [], "address begins with ws://"),
        ("quadruped", [], "with --base quadruped, "),
        ("pendulum", ["--delay=2"], "delay  1     2"),
        ("pendulum", ["--algo=sac"], "'sac' cannot correct a base policy. Algorithms that fit: residual"),
        ("pendulum", ["--set=base.bound=0"], "base.bound: must be above 0"),
        ("linear.onnx", ["--set=max_action_seconds=0.1"], "set max_action_seconds to null"),
        ("wide.onnx", [], "the robot's observation has 3 values"),
    ],
)
def test_a_base_that_does_not_fit_is_refused_and_leaves_nothing(train, folder, base, words, message):
    write_linear()
    write_linear("wide.onnx", np.ones((7, 1)))
    assert message in train(base, *words, status=2).err
    assert not (folder / "run").exists()


def test_a_correction_is_never_added_to_another_base(rtcontrol, train):
    train(write_linear(), steps=10)
    write_linear("other.onnx", -WEIGHT)
    refusal = "other.onnx is not the policy that this correction was learned for"
    assert refusal in rtcontrol("eval", "run", "--set=base.policy=other.onnx").err
    assert refusal in rtcontrol("train", "--resume", "--out=run", "--base=other.onnx").err
    assert "never replaced" in rtcontrol("export", "run", "--out=run/base/linear.onnx").err
    assert "is itself a correction" in train("run", out="again", status=2).err
    assert rtcontrol("train", "--lockstep", "--init-from=run", "--steps=10", "--out=later").status == 0
    assert logged("later")["observation"][:, -1].any()


def test_a_bound_that_would_have_no_effect_is_refused(rtcontrol, train):
    train(write_linear(), "--set=base.bound=0.2", steps=10)
    assert rtcontrol("export", "run", "--out=both.onnx").status == 0
    assert rtcontrol("eval", "run", "--robot=pendulum", "--episodes=1", SHORT).status == 0
    for words in ["eval", "run"], ["train", "--resume", "--out=run"], ["train", "--init-from=run"]:
        assert "keeps the bound" in rtcontrol(*words, "--set=base.bound=0.01").err
    for words in ["eval", "both.onnx"], ["train", "--lockstep"]:
        assert "there is no base here" in rtcontrol(*words, "--set=base.bound=0.01").err


def test_nothing_is_added_while_the_base_waits_for_a_chunk(train):
    torch.jit.script(Chunked()).save("base.pt")
    train("base.pt", "--set=policy.latency_ms=30")
    actions = logged("run")["action"].reshape(4, 20)[1:]
    assert not actions[:, :2].any()
    assert actions[:, 2:].all()


def test_logged_actions_past_one_serve_a_correction_and_no_other_learner(rtcontrol, train):
    free = "--set=action.scale=0.5", "--set=action_history=0"
    base = write_linear(weight=np.array([[3.0], [3.0], [0.0]]))
    words = "--lockstep", "--policy", base, "--episodes=1", "--out=demos", SHORT, *free
    assert rtcontrol("record", "pendulum", *words).status == 0
    assert np.abs(logged("demos")["action"]).max() > 1
    assert "read 20 steps" in train(base, "--demos=demos", *free).out
    assert "is outside ±1" in rtcontrol("train", "--lockstep", "--demos=demos", *free).err


def test_the_bound_holds_whatever_the_network_gives(train, folder):
    train(write_linear(), steps=10)
    description = robot_of_run(RunFolder(folder / "run"), {})

    class Constant(ActionSource):
        def __init__(self, value):
            self._action = np.array([value], np.float32)

        def propose(self, situation):
            return Proposal(self._action)

    x = np.zeros(description.observation.size, np.float32)
    source = Corrected(Constant(0.1), Constant(-1), description)
    assert source.propose(Situation(0, x, None, None, None, None, None)).action == pytest.approx([-0.2])
