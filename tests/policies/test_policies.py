import dataclasses

import numpy as np
import onnx
import pytest
import torch
from onnx import TensorProto, helper
from support.robots import model, training_graph, two_joints

from rtcontrol.config.contract import contract_of
from rtcontrol.errors import UserError
from rtcontrol.policies.freeze import freeze
from rtcontrol.policies.policy_file import load_policy
from rtcontrol.policies.training_policy import TrainingPolicy
from rtcontrol.policies.update import PolicyUpdate
from rtcontrol.policies.update_check import RefusedUpdateError, UpdateCheck

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")

X = np.array([1, 2, 3, 4], np.float32)
WEIGHT = np.eye(4, 2, dtype=np.float32)
UPDATE = PolicyUpdate(
    1, contract_of(two_joints()), training_graph().SerializeToString(), {"weight": WEIGHT / 10}, 0
)


def assert_sums_until_reset(policy):
    for _ in range(2):
        assert [policy.act(X).tolist() for _ in range(3)] == [[1, 2], [2, 4], [3, 6]]
        policy.reset()
        policy.warm()


def summing_onnx(folder, states):
    nodes = [helper.make_node("MatMul", ["x", "weight"], ["first_two"])]
    for state in states:
        nodes.append(helper.make_node("Add", [f"{state}_in", "first_two"], [f"{state}_out"]))
    nodes.append(helper.make_node("ReduceSum", [f"{states[0]}_out", "axes"], ["y"], keepdims=0))
    inputs = {f"{state}_in": [1, "batch", 2] for state in states} | {"x": ["batch", 4]}
    summing = model(
        nodes,
        inputs,
        {f"{state}_out": [1, "batch", 2] for state in states} | {"y": ["batch", 2]},
        {"weight": WEIGHT},
    )
    summing.graph.initializer.append(helper.make_tensor("axes", TensorProto.INT64, [1], [0]))
    onnx.save(summing, folder / "summing.onnx")
    return folder / "summing.onnx"


def test_recurrent_onnx_state_is_found_where_there_is_one_choice(folder):
    assert_sums_until_reset(load_policy(summing_onnx(folder, ["h"]), two_joints({"policy.output": "y"})))


def test_ambiguous_onnx_names_must_be_stated(folder):
    path = summing_onnx(folder, ["h", "c"])
    with pytest.raises(UserError, match=r"name it in policy\.output"):
        load_policy(path, two_joints())
    with pytest.raises(UserError, match=r"policy\.state: \{h_in: OUTPUT\}"):
        load_policy(path, two_joints({"policy.output": "y"}))
    assert_sums_until_reset(
        load_policy(path, two_joints({"policy.state": {"h_in": "h_out", "c_in": "c_out"}}))
    )


class InBuffer(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.zeros(1, 2))

    def forward(self, x):
        self.total += x[:, :2]
        return self.total


class InAttribute(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.calls = 0

    def forward(self, x):
        self.calls += 1
        return self.calls * x[:, :2]


class InArguments(torch.nn.Module):
    def forward(self, x, state: tuple[torch.Tensor, torch.Tensor]):
        total = state[0] + x[:, :2]
        return total, (total, state[1])


class InOptionalArgument(torch.nn.Module):
    def forward(self, x, state: torch.Tensor | None = None):
        total = x[:, :2] if state is None else state + x[:, :2]
        return total, total


@pytest.mark.parametrize("module", [InBuffer, InAttribute, InArguments, InOptionalArgument])
def test_torchscript_state_is_reset_wherever_it_is_kept(folder, module):
    torch.jit.script(module()).save("policy.pt")
    changes = {"policy.state_shapes": [[1, 2], [1, 3]]} if module is InArguments else {}
    assert_sums_until_reset(load_policy(folder / "policy.pt", two_joints(changes)))


def test_a_pickled_checkpoint_is_not_loaded(folder):
    torch.save({"weight": torch.zeros(2)}, "policy.pt")
    with pytest.raises(UserError, match="not a whole TorchScript policy"):
        load_policy(folder / "policy.pt", two_joints())


def test_a_frozen_policy_acts_without_noise_and_is_refused_once_altered(folder):
    data, _ = freeze(UPDATE.graph, UPDATE, "")
    (folder / "policy.onnx").write_bytes(data)
    np.testing.assert_allclose(
        load_policy(folder / "policy.onnx", two_joints()).act(X), np.tanh([0.1, 0.2]), atol=1e-6
    )
    unchecked = onnx.load_from_string(data.replace((WEIGHT / 10).tobytes(), WEIGHT.tobytes()))
    del unchecked.metadata_props[-1]  # the checksum, so that only the examples can tell
    onnx.save(unchecked, folder / "policy.onnx")
    with pytest.raises(UserError, match="does not give the outputs that were stored"):
        load_policy(folder / "policy.onnx", two_joints())


def test_new_weights_and_the_end_of_the_warm_up_take_effect_at_the_next_action():
    policy = TrainingPolicy(two_joints({"safety.max_weights_age_seconds": 2}), seed=0)
    assert "no policy yet" in policy.why_not_ready(0)
    policy.apply(dataclasses.replace(UPDATE, random_hold_steps=3), now=0)
    first = [policy.act(X)[0] for _ in range(6)]
    assert first[0] == first[2] != first[3] == first[5]
    for version, sign in ((2, 1), (3, -1)):
        policy.apply(
            dataclasses.replace(UPDATE, version=version, graph=None, weights={"weight": sign * 99 * WEIGHT}),
            now=1,
        )
        assert (policy.act(X).round(3).tolist(), policy.version) == ([sign, sign], version)
    assert policy.why_not_ready(2.9) is None and "older than 2 s" in policy.why_not_ready(3.1)


def graph_with(node):
    changed = training_graph()
    changed.graph.node.append(node)
    return {"graph": changed.SerializeToString()}


def reads_a_file():
    tensor = TensorProto(
        name="secret", data_type=TensorProto.FLOAT, dims=[1], data_location=TensorProto.EXTERNAL
    )
    tensor.external_data.add(key="location", value="secret.bin")
    return helper.make_node("Constant", [], ["secret"], value=tensor)


def inside_a_branch(node):
    branch = helper.make_graph([node], "branch", [], [])
    return helper.make_node("If", ["condition"], ["unused"], then_branch=branch, else_branch=branch)


def nan_on_large_observations():
    changed = training_graph()
    changed.graph.node[1].op_type = "Asin"
    changed.graph.node[1].output[0] = "angle"
    changed.graph.node.append(helper.make_node("Sin", ["angle"], ["action"]))
    return {"graph": changed.SerializeToString(), "weights": {"weight": -WEIGHT}}


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"version": 1}, "not newer"),
        ({"contract": contract_of(two_joints({"rate_hz": 20}))}, "another contract"),
        ({"weights": {"weight": WEIGHT.T.copy()}}, "wrong shapes"),
        ({"weights": {}}, "wrong shapes"),
        ({"weights": {"weight": WEIGHT * np.nan}}, "NaN"),
        ({"graph": b"not a graph"}, "does not run"),
        (
            {
                "graph": training_graph(5, 2).SerializeToString(),
                "weights": {"weight": np.eye(5, 2, dtype="f")},
            },
            "does not run",
        ),
        (nan_on_large_observations(), "on a recent observation"),
        (graph_with(reads_a_file()), "from a file"),
        (graph_with(inside_a_branch(reads_a_file())), "from a file"),
        (
            graph_with(helper.make_node("Gelu", ["sum"], ["unused"], domain="com.microsoft")),
            "custom operator",
        ),
        (graph_with(helper.make_node("Loop", ["", ""], ["unused"])), "may never end"),
    ],
)
def test_a_bad_update_is_refused_and_the_next_good_one_passes(changes, reason):
    check = UpdateCheck(two_joints())
    check.accept(UPDATE)
    check.recent_observation = X
    with pytest.raises(RefusedUpdateError, match=reason):
        check.accept(dataclasses.replace(UPDATE, **{"version": 2} | changes))
    assert (check.version, check.graph) == (1, UPDATE.graph)
    check.accept(dataclasses.replace(UPDATE, version=2, graph=None))
    assert check.version == 2


@pytest.mark.parametrize("correlation", [0.0, 0.8])
def test_exploration_noise_is_correlated_in_time_and_stays_standard_normal(correlation):
    policy = TrainingPolicy(two_joints(), seed=0)
    policy.apply(
        dataclasses.replace(UPDATE, weights={"weight": 0 * WEIGHT}, noise_correlation=correlation), now=0
    )
    noise = np.arctanh([policy.act(X) for _ in range(5000)])
    assert noise.std() == pytest.approx(1, abs=0.06)
    assert np.corrcoef(noise[1:, 0], noise[:-1, 0])[0, 1] == pytest.approx(correlation, abs=0.04)
    assert abs(np.corrcoef(noise.T)[0, 1]) < 0.1
