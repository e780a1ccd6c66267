"""The suite that every algorithm with critics passes. `bc` is in test_imitation.py."""

import io

import numpy as np
import onnx
import onnxruntime
import pytest
import safetensors.torch
import torch
from learn.support import (
    EVERY_OPTION,
    WITH_CRITICS,
    act,
    differing,
    empty_trainer,
    goal_error,
    options_of,
    spaces_for,
    steps_for,
    train,
    trained,
)
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from rtcontrol.errors import UserError

pytestmark = pytest.mark.parametrize("name", WITH_CRITICS)

UPDATES = {"ddpg": (600, 400), "diffusion-ql": (400, 400), "dqn": (200, 100)}
"""At the full learning rate, and then at a falling one."""


@pytest.fixture
def eager(monkeypatch):
    """For a few updates, recording them costs more than it saves. One test shows that the two are the same."""
    monkeypatch.setattr("rtcontrol.learn.trainer.capture", lambda steps, *_: steps)


@pytest.mark.parametrize(
    ("reward_scale", "options"),
    [
        pytest.param(4, {}, id="defaults"),
        pytest.param(1e5, {}, id="huge rewards"),
        pytest.param(4, {"popart": False}, id="no popart", marks=pytest.mark.slow),
        pytest.param(4, EVERY_OPTION, id="every option", marks=pytest.mark.slow),
        pytest.param(4, {"precision": "bfloat16"}, id="bfloat16", marks=pytest.mark.slow),
    ],
)
def test_learns_a_tiny_task(name, reward_scale, options):
    learning, settling = UPDATES.get(name, (400, 300))
    if name == "history-sac":
        # Its α is not learned. Against the default 5 times these rewards it is so small that the policy
        # follows every ripple of the critics.
        options = options | {"reward_scale": 1, "width": 16}
    steps = steps_for(name, 4000, reward_scale=reward_scale)
    # The best action of a narrower ReLU critic lies on one of a few kinks, up to 0.12 from the goal.
    trainer = trained(name, 0, steps, hidden=[64, 64], **options | {"decay_steps": settling})
    assert goal_error(trainer) > 0.3
    train(trainer, learning, reward_scale)
    for step in range(settling):  # at a constant rate the policy would wander about the goal
        trainer.at_step(step)
        train(trainer, 1, reward_scale)
    assert goal_error(trainer) < 0.12
    assert trainer.diverged() is None
    assert trainer.warnings() == []


def test_repeats_for_a_seed_and_leaves_the_global_generator_alone(name, eager):
    torch.manual_seed(1)
    first = trained(name, 10).state()
    torch.manual_seed(2)
    global_state = torch.get_rng_state()
    assert differing(first, trained(name, 10).state()) == []
    assert torch.get_rng_state().equal(global_state)
    assert "networks/critic.mlp.layer0.weight" in differing(first, trained(name, 10, seed=1).state())


def test_continues_identically_from_a_checkpoint(name):
    steps, options = steps_for(name), options_of(name) | {"replay_size": 250}
    original = empty_trainer(name, **options)
    for start in range(0, 500, 100):
        original.add(0, steps.rows(slice(start, start + 100)))
        train(original, min(7, original.memory.updates_ready()))
    updates = original.updates
    saved = safetensors.torch.save(original.state())

    resumed = empty_trainer(name, seed=7, **options)
    resumed.add(0, steps.rows(slice(500)))
    resumed.load_state(safetensors.torch.load(saved))
    for trainer in original, resumed:
        trainer.add(0, steps.rows(slice(500, 600)))
        train(trainer, 10)
    assert resumed.updates == updates + 10 > 20
    assert differing(original.state(), resumed.state()) == []


def test_targets_move_by_tau_towards_their_networks(name, eager):
    trainer = trained(name, 0, popart=False)
    before = train(trainer, trainer.algorithm.period - 1).state()
    trainer.update()
    after = trainer.state()
    targets = [key for key in after if "_target." in key]
    assert bool(targets) == (name not in ("ppo", "crossq"))
    for key in targets:
        assert not after[key].equal(before[key])
        torch.testing.assert_close(after[key], before[key].lerp(after[key.replace("_target", "")], 0.05))


def test_popart_rescales_every_critic(name, eager):
    trainer = trained(name, 28, lr=1e-12)
    before = trainer.state()
    trainer.add(0, steps_for(name, 5000, reward_scale=1000))
    trainer.update()
    after = trainer.state()
    sigma = "networks/popart.sigma"
    assert after[sigma] > 100 * before[sigma]
    for critic in {"critic", "critic_target", "value", "value_target"} & {
        *dict(trainer.algorithm.named_children())
    }:
        weight = f"networks/{critic}.mlp.layer2.weight"
        torch.testing.assert_close(after[sigma] * after[weight], before[sigma] * before[weight])


def test_the_policy_carries_the_observations_statistics(name, eager):
    steps = steps_for(name)
    steps = steps._replace(
        observation=50 * steps.observation + 9, next_observation=50 * steps.next_observation + 9
    )
    uniform = {"early_share": 0} if name == "dcac" else {}
    weights = trained(name, 21, steps, normalize_observations=True, **uniform).policy_weights()
    np.testing.assert_allclose(weights["normalizer.mean"], steps.observation.mean(0), atol=3)
    np.testing.assert_allclose(weights["normalizer.std"], steps.observation.std(0).clip(1e-3), rtol=0.1)


def test_starts_from_another_runs_networks(name, eager):
    source = trained(name, 12, **EVERY_OPTION).state()
    trainer = trained(name, 2, seed=1, **EVERY_OPTION)
    trainer.load_networks(source)
    state = trainer.state()
    assert all(state[key].equal(source[key]) for key in state if key.startswith("networks/"))
    assert not any(state[key].any() for key in state if key.startswith("adam/"))
    assert trainer.updates == 0


@pytest.mark.parametrize("load", ["load_state", "load_networks"])
def test_refuses_a_checkpoint_that_does_not_fit(name, load):
    trainer = empty_trainer(name, normalize_observations=False)
    before = trainer.state()
    other = empty_trainer(name, seed=1, normalize_observations=False).state()
    key = "networks/critic.mlp.layer1.bias"
    for state, words in [
        (empty_trainer(name, hidden=[16, 32]).state(), r"mlp.layer0.weight' has shape \(16, \d+\)"),
        (empty_trainer(name, normalize_observations=True).state(), "unexpected 'networks/normalizer"),
        ({k: value for k, value in other.items() if k != key}, f"lacks '{key}'"),
        (other | {key: other[key] * np.nan}, "damaged"),
    ]:
        with pytest.raises(UserError, match=words):
            getattr(trainer, load)(state)
    assert differing(before, trainer.state()) == []


@pytest.mark.parametrize("options", [{}, EVERY_OPTION], ids=["defaults", "every option"])
def test_exports_match_torch(name, options, capfd, recwarn, eager):
    trainer = trained(name, 0, **options)
    graph = trainer.policy_graph()
    train(trainer, 30)
    session = onnxruntime.InferenceSession(graph)
    file = io.BytesIO()
    script = trainer.torchscript()
    assert capfd.readouterr() == ("", "")
    assert not recwarn.list
    torch.jit.save(script, file)

    x = 3 * torch.randn(20, 4, generator=torch.Generator().manual_seed(0))
    x = torch.cat((x, torch.zeros(20, spaces_for(name).observation_size - 4)), dim=1)  # a base's action
    noise = 5 * torch.randn(
        20, trainer.algorithm.actor.noise_size, generator=torch.Generator().manual_seed(1)
    )
    with torch.no_grad():
        greedy, noisy = trainer.policy(x, 0 * noise), trainer.policy(x, noise)
    assert noisy.abs().max() <= 1
    assert (noisy - greedy).abs().mean() > 0.05
    for row in range(len(x)):
        inputs = {"observation": x[row : row + 1].numpy(), "noise": noise[row : row + 1].numpy()}
        blanks = {key: value.numpy() for key, value in trainer.policy.blank_inputs().items()}
        (action,) = session.run(["action"], blanks | inputs | trainer.policy_weights())
        np.testing.assert_allclose(action[0], noisy[row], atol=1e-5, rtol=0)
    torch.testing.assert_close(
        act(torch.jit.load(io.BytesIO(file.getvalue())), trainer, x), greedy, atol=1e-5, rtol=0
    )


def test_the_graph_suits_old_runtimes_and_holds_no_weights(name, eager):
    trainer = trained(name, 3, **EVERY_OPTION)
    assert trainer.policy_graph() == empty_trainer(name, seed=1, **EVERY_OPTION).policy_graph()
    model = onnx.load_from_string(trainer.policy_graph())
    onnx.checker.check_model(model, full_check=True)
    assert model.ir_version == 8
    assert [(opset.domain, opset.version) for opset in model.opset_import] == [("", 17)]
    assert not model.graph.initializer
    turned = [node.input[0] for node in model.graph.node if node.op_type == "Transpose"]
    assert not [weight for weight in turned if ".mlp." in weight]  # which would copy it at every tick
    shapes = {
        value.name: tuple(dim.dim_value for dim in value.type.tensor_type.shape.dim)
        for value in [*model.graph.input, *model.graph.output]
    }
    weights = {key: array.shape for key, array in trainer.policy_weights().items()}
    ports = {"observation": (1, 6 if name == "residual" else 4), "action": (1, 2)}
    ports["noise"] = 1, trainer.algorithm.actor.noise_size
    ports |= {"past": (1, 9, 7), "next_past": (1, 9, 7)} if name == "history-sac" else {}
    assert shapes == ports | weights | ({"extras": (1, 3)} if trainer.algorithm.on_policy else {})


def test_acting_changes_nothing_and_hands_out_copies(name, eager):
    trainer = trained(name, 3, **EVERY_OPTION)
    before = trainer.state()
    x = torch.from_numpy(steps_for(name).observation)
    script = trainer.torchscript()
    torch.testing.assert_close(
        act(script, trainer, x)[:1], act(script, trainer, x[:1])
    )  # no statistics of the batch
    trainer.policy(x, torch.zeros(len(x), trainer.algorithm.actor.noise_size))
    trainer.policy_graph()
    for array in trainer.policy_weights().values():
        assert array.dtype == np.float32
        array += 1
    assert differing(before, trainer.state()) == []


def test_reports_its_metrics(name):
    assert empty_trainer(name).metrics() == {}
    metrics = trained(name, 3).metrics()
    expected = {"popart/mu", "popart/sigma"}
    parts = ("critic",) if name == "dqn" else ("actor", "critic")
    expected |= {f"{kind}/{part}" for kind in ("loss", "gradient_norm") for part in parts}
    assert expected <= metrics.keys()
    assert np.isfinite(list(metrics.values())).all()
    for value in "value/critic", "value/target":
        assert metrics[f"{value}_min"] < metrics[f"{value}_mean"] < metrics[f"{value}_max"]


def test_divergence_is_reported_and_remembered(name, eager):
    trainer = trained(name, 2)
    healthy = trainer.state()
    next(
        value for key, value in trainer.algorithm.actor.named_parameters() if "mlp.layer0.weight" in key
    ).data[1, 1] = np.inf
    assert "mlp.layer0.weight" in trainer.diverged()
    trainer.load_state(healthy)
    assert trainer.diverged() is None

    trainer.algorithm.critic.values.mul_(1e30)
    train(trainer, 3)
    for key, tensor in trainer.algorithm.network_tensors().items():
        tensor.copy_(healthy[key])
    assert "a loss" in trainer.diverged()


class Operations(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.seen = []

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        result = op(*args, **(kwargs or {}))
        leaves = tree_leaves((args, kwargs, result))
        constants = [leaf for leaf in leaves if isinstance(leaf, int | float)]
        self.seen.append((op, [leaf.shape for leaf in leaves if isinstance(leaf, torch.Tensor)], constants))
        return result


def eager_period(trainer):
    """The operations of one period of updates, with their shapes and their constant arguments."""
    with Operations() as operations:
        for phase in range(trainer.algorithm.period):
            trainer.eager_update(phase)
    return operations.seen


def test_an_update_reads_nothing_on_the_host_and_keeps_its_shapes(name, monkeypatch, eager):
    trainer = trained(name, 0, steps_for(name, 3), replay_size=100, **options_of(name))
    with monkeypatch.context() as patch:
        for method in "item", "tolist", "numpy", "cpu", "__array__", "__bool__", "__float__", "__int__":
            patch.setattr(torch.Tensor, method, lambda *_, m=method: pytest.fail(f"the update calls {m}"))
        first = eager_period(trainer)
    for op, _, _ in first:
        assert not {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & set(op.tags), op
        assert op != torch.ops.aten.lift_fresh.default, "the update copies data from the host"
    trainer.add(1, steps_for(name, 250))
    trainer.algorithm.at_step(253)
    train(trainer, 12)
    assert eager_period(trainer) == first


def test_the_recorded_update_equals_the_eager_one(name, request):
    def state():
        trainer = empty_trainer(name, **options_of(name))
        for start in range(0, 600, 30):
            trainer.add(0, steps_for(name).rows(slice(start, start + 30)))
            trainer.algorithm.at_step(start)
            train(trainer, min(3, trainer.memory.updates_ready()))
        assert trainer.warnings() == [] and trainer.updates > 15
        return trainer.state()

    recorded = state()
    request.getfixturevalue("eager")
    assert differing(recorded, state()) == []


def test_the_learning_rate_decays_by_the_robots_steps(name, eager):
    def change(steps):
        trainer = trained(name, 2, decay_steps=1000, popart=False)
        output = trainer.algorithm.critic.mlp.layers[-1].weight  # the others may be scaled to length 1
        before = output.detach().clone()
        trainer.algorithm.at_step(steps)
        trainer.update()
        return output.detach() - before

    torch.testing.assert_close(change(750), change(0) / 4, atol=1e-6, rtol=0)
    late = empty_trainer(name, decay_steps=10)
    late.at_step(11)
    assert "past algo.decay_steps" in late.warnings()[0]
    assert change(0).any() and not change(2000).any()
