import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from support.robots import model, two_joints
from support.terms import states

from rtcontrol.errors import UserError
from rtcontrol.policies.onnx_files import external_files
from rtcontrol.policies.policy_file import load_policy

OBSERVATION = {
    "observation": [
        {"from": "joints.position", "joints": ["left"], "name": "first"},
        {"from": "joints.position", "joints": ["right"]},
        {"from": "joints.velocity", "joints": ["left"]},
    ],
    "history": {"length": 3},
}
TICKS = [{"joints.position": [tick, 10 * tick], "joints.velocity": [-tick, 0]} for tick in (1, 2, 3)]


def write_linear(folder, sizes, **saving):
    """Its action is a different weighted sum of each value of each input. Returns the path and the weights."""
    weights = np.random.default_rng(0).normal(size=(sum(sizes.values()), 2))
    nodes = [
        helper.make_node("Concat", list(sizes), ["joined"], axis=1),
        helper.make_node("MatMul", ["joined", "weights"], ["y"]),
    ]
    inputs = {name: [1, size] for name, size in sizes.items()}
    onnx.save(model(nodes, inputs, {"y": [1, 2]}, {"weights": weights}), folder / "policy.onnx", **saving)
    return folder / "policy.onnx", weights


def test_each_input_is_fed_by_its_own_terms_and_ages(folder):
    path, weights = write_linear(folder, {"newest": 3, "chosen": 4, "step": 1, "all": 9})
    inputs = {
        "newest": {"ages": [0]},
        "chosen": {"terms": ["joints.velocity", "first"], "ages": [0, 2], "stack": "term"},
        "step": "tick",
    }
    description = two_joints(OBSERVATION | {"policy.inputs": inputs}).changed({})
    policy = load_policy(path, description)
    for x in states(description, TICKS):
        policy.warm()
        action = policy.act(x)
    fed = [3, 30, -3, -3, -1, 3, 1, 2, 1, 10, -1, 2, 20, -2, 3, 30, -3]
    np.testing.assert_allclose(action, fed @ weights, rtol=1e-5)


def test_a_tick_may_be_an_integer_beside_recurrent_state(folder):
    nodes = [
        helper.make_node("Cast", ["step"], ["count"], to=TensorProto.FLOAT),
        helper.make_node("Add", ["h", "count"], ["next_h"]),
        helper.make_node("Add", ["next_h", "x"], ["y"]),
    ]
    summing = model(nodes, {"x": [1, 2], "h": [1, 2]}, {"y": [1, 2], "next_h": [1, 2]})
    summing.graph.input.append(helper.make_tensor_value_info("step", TensorProto.INT64, []))
    onnx.save(summing, "summing.onnx")
    inputs = {"x": {"terms": ["joints.velocity"]}, "step": "tick"}
    policy = load_policy(folder / "summing.onnx", two_joints({"policy": {"inputs": inputs, "output": "y"}}))
    for _ in range(2):
        assert [policy.act(np.float32([0, 0, 10, 20])).tolist() for _ in range(3)] == [
            [10, 20],
            [11, 21],
            [13, 23],
        ]
        policy.reset()


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({}, "say so in `policy.inputs`"),
        (
            {"newest": {"ages": [0, 1]}},
            r"policy.inputs.newest: its terms have 6 values, but the input is \[1, 3\]",
        ),
        ({"newest": {"ages": [3]}}, "does not keep joints.position at age 3"),
        ({"newest": {"terms": ["joints.position"]}}, "could be any of 2 terms: give each a `name`"),
        ({"newest": {"terms": ["frist"]}}, "unknown term 'frist'"),
        ({"newset": {"ages": [0]}}, "unknown name 'newset'"),
        ({"newest": "tick"}, "a tick is one number"),
        ({"newest": "ticks"}, "should be `tick`, or the keys"),
    ],
)
def test_a_mistake_is_named(folder, inputs, message):
    path, _ = write_linear(folder, {"newest": 3, "all": 9})
    with pytest.raises(UserError, match=message):
        load_policy(path, two_joints(OBSERVATION | {"policy.inputs": inputs}))


def test_weights_may_lie_beside_the_model(folder):
    (folder / "exported").mkdir()
    saving = {"save_as_external_data": True, "location": "policy.onnx.data", "size_threshold": 0}
    path, weights = write_linear(folder / "exported", {"x": 4}, **saving)
    assert external_files(path) == [folder / "exported" / "policy.onnx.data"]
    x = np.float32([1, 2, 3, 4])
    np.testing.assert_allclose(load_policy(path, two_joints()).act(x), x @ weights, rtol=1e-5)
    external_files(path)[0].unlink()
    with pytest.raises(
        UserError, match=r"keeps its weights in .*policy\.onnx\.data: copy that file beside it"
    ):
        load_policy(path, two_joints())
