"""The suite that every algorithm passes."""

import io

import numpy as np
import onnx
import onnxruntime
import pytest
import safetensors.torch
import torch
from learn.support import SPACES, differing, empty_trainer, random_steps, rows, trained
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from rtcontrol.errors import UserError
from rtcontrol.learn.algorithms import names

pytestmark = pytest.mark.parametrize("name", names())

EVERY_OPTION = {"normalize_observations": True, "max_gradient_norm": 0.5}


def goal_error(trainer):
    x = torch.from_numpy(random_steps(seed=1).observation)
    return (trainer.torchscript()(x) - x[:, :2]).abs().mean()


@pytest.mark.parametrize(
    ("reward_scale", "options"),
    [(4, {}), (1e5, {}), (4, {"popart": False}), (4, EVERY_OPTION), (4, {"precision": "bfloat16"})],
    ids=["defaults", "huge rewards", "no popart", "every option", "bfloat16"],
)
def test_learns_a_tiny_task(name, reward_scale, options):
    trainer = trained(name, 0, random_steps(2000, reward_scale=reward_scale), **options)
    assert goal_error(trainer) > 0.3
    for _ in range(600):
        trainer.update()
    assert goal_error(trainer) < 0.12
    assert trainer.diverged() is None
    assert trainer.warnings() == []


def test_repeats_for_a_seed_and_leaves_the_global_generator_alone(name):
    torch.manual_seed(1)
    first = trained(name, 10).state()
    torch.manual_seed(2)
    global_state = torch.get_rng_state()
    assert differing(first, trained(name, 10).state()) == []
    assert torch.get_rng_state().equal(global_state)
    assert "networks/actor.mlp.layer0.weight" in differing(first, trained(name, 10, seed=1).state())


def test_continues_identically_from_a_checkpoint(name):
    steps, options = random_steps(), EVERY_OPTION | {"replay_size": 250}
    original = empty_trainer(name, **options)
    for start in range(0, 500, 20):
        original.add(0, rows(steps, start, start + 20))
        original.update()
    saved = safetensors.torch.save(original.state())

    resumed = empty_trainer(name, seed=7, **options)
    resumed.add(0, rows(steps, 0, 500))
    resumed.load_state(safetensors.torch.load(saved))
    for trainer in original, resumed:
        trainer.add(0, rows(steps, 500, 600))
        for _ in range(10):
            trainer.update()
    assert resumed.updates == 35
    assert differing(original.state(), resumed.state()) == []


def test_targets_move_by_tau_towards_their_networks(name):
    trainer = trained(name, 0, popart=False)
    before = trainer.state()
    for _ in range(trainer.algorithm.period):
        trainer.update()
    after = trainer.state()
    targets = [key for key in after if "_target." in key]
    assert targets
    for key in targets:
        assert not after[key].equal(before[key])
        torch.testing.assert_close(after[key], before[key].lerp(after[key.replace("_target", "")], 0.05))


def test_popart_rescales_the_target_critics_too(name):
    trainer = trained(name, 10, tau=1e-9)
    before = trainer.state()
    trainer.add(0, random_steps(5000, reward_scale=1000))
    trainer.update()
    after = trainer.state()
    sigma, weight = "networks/popart.sigma", "networks/critic_target.mlp.layer2.weight"
    assert after[sigma] > 100 * before[sigma]
    torch.testing.assert_close(after[sigma] * after[weight], before[sigma] * before[weight])


def test_the_policy_carries_the_observations_statistics(name):
    steps = random_steps()
    steps = steps._replace(
        observation=50 * steps.observation + 9, next_observation=50 * steps.next_observation + 9
    )
    weights = trained(name, 30, steps, normalize_observations=True).policy_weights()
    np.testing.assert_allclose(weights["normalizer.mean"], steps.observation.mean(0), atol=3)
    np.testing.assert_allclose(weights["normalizer.std"], steps.observation.std(0), rtol=0.1)


def test_starts_from_another_runs_networks(name):
    source = trained(name, 12, **EVERY_OPTION).state()
    trainer = trained(name, 2, seed=1, **EVERY_OPTION)
    trainer.load_networks(source)
    state = trainer.state()
    assert all(state[key].equal(source[key]) for key in state if key.startswith("networks/"))
    assert not any(state[key].any() for key in state if key.startswith("adam/"))
    assert trainer.updates == 0


@pytest.mark.parametrize("load", ["load_state", "load_networks"])
def test_refuses_a_checkpoint_that_does_not_fit(name, load):
    trainer = empty_trainer(name)
    before = trainer.state()
    other = empty_trainer(name, seed=1).state()
    key = "networks/critic.mlp.layer1.bias"
    for state, words in [
        (empty_trainer(name, hidden=[16, 32]).state(), r"actor.mlp.layer0.weight' has shape \(16, 4\)"),
        (empty_trainer(name, normalize_observations=True).state(), "unexpected 'networks/normalizer"),
        ({k: value for k, value in other.items() if k != key}, f"lacks '{key}'"),
        (other | {key: other[key] * np.nan}, "damaged"),
    ]:
        with pytest.raises(UserError, match=words):
            getattr(trainer, load)(state)
    assert differing(before, trainer.state()) == []


@pytest.mark.parametrize("options", [{}, EVERY_OPTION], ids=["defaults", "every option"])
def test_exports_match_torch(name, options, capfd, recwarn):
    trainer = trained(name, 0, **options)
    graph = trainer.policy_graph()
    for _ in range(30):
        trainer.update()
    session = onnxruntime.InferenceSession(graph)
    file = io.BytesIO()
    script = trainer.torchscript()
    assert capfd.readouterr() == ("", "")
    assert not recwarn.list
    torch.jit.save(script, file)

    x = 3 * torch.randn(20, 4, generator=torch.Generator().manual_seed(0))
    noise = 5 * torch.randn(
        20, trainer.algorithm.actor.noise_size, generator=torch.Generator().manual_seed(1)
    )
    with torch.no_grad():
        greedy, noisy = trainer.policy(x, 0 * noise), trainer.policy(x, noise)
    assert noisy.abs().max() <= 1
    assert (noisy - greedy).abs().mean() > 0.05
    for row in range(len(x)):
        inputs = {"observation": x[row : row + 1].numpy(), "noise": noise[row : row + 1].numpy()}
        (action,) = session.run(["action"], inputs | trainer.policy_weights())
        np.testing.assert_allclose(action[0], noisy[row], atol=1e-5, rtol=0)
    torch.testing.assert_close(torch.jit.load(io.BytesIO(file.getvalue()))(x), greedy, atol=1e-5, rtol=0)


def test_the_graph_suits_old_runtimes_and_holds_no_weights(name):
    trainer = trained(name, 3, **EVERY_OPTION)
    assert trainer.policy_graph() == empty_trainer(name, seed=1, **EVERY_OPTION).policy_graph()
    model = onnx.load_from_string(trainer.policy_graph())
    onnx.checker.check_model(model, full_check=True)
    assert model.ir_version == 8
    assert [(opset.domain, opset.version) for opset in model.opset_import] == [("", 17)]
    assert not model.graph.initializer
    assert "Transpose" not in {node.op_type for node in model.graph.node}
    shapes = {
        value.name: tuple(dim.dim_value for dim in value.type.tensor_type.shape.dim)
        for value in [*model.graph.input, *model.graph.output]
    }
    weights = {key: array.shape for key, array in trainer.policy_weights().items()}
    assert shapes == {"observation": (1, 4), "noise": (1, 2), "action": (1, 2)} | weights


def test_acting_changes_nothing_and_hands_out_copies(name):
    trainer = trained(name, 3, **EVERY_OPTION)
    before = trainer.state()
    x = torch.from_numpy(random_steps().observation)
    script = trainer.torchscript()
    torch.testing.assert_close(script(x)[:1], script(x[:1]))  # no statistics of the batch
    trainer.policy(x, torch.zeros(len(x), 2))
    trainer.policy_graph()
    for array in trainer.policy_weights().values():
        assert array.dtype == np.float32
        array += 1
    assert differing(before, trainer.state()) == []


def test_reports_its_metrics(name):
    assert empty_trainer(name).metrics() == {}
    metrics = trained(name, 3).metrics()
    expected = {"popart/mu", "popart/sigma"}
    expected |= {f"{kind}/{part}" for kind in ("loss", "gradient_norm") for part in ("actor", "critic")}
    assert expected <= metrics.keys()
    assert np.isfinite(list(metrics.values())).all()
    for value in "value/critic", "value/target":
        assert metrics[f"{value}_min"] < metrics[f"{value}_mean"] < metrics[f"{value}_max"]


def test_divergence_is_reported_and_remembered(name):
    trainer = trained(name, 2)
    healthy = trainer.state()
    trainer.algorithm.actor.values[5] = np.inf
    assert "actor.mlp.layer0.weight" in trainer.diverged()
    trainer.load_state(healthy)
    assert trainer.diverged() is None

    trainer.algorithm.critic.values.mul_(1e30)
    trainer.update()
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


def options_of(name):
    more = {"n_step": 3, "reward_bound": 5, "alpha": "auto"}
    known = type(empty_trainer(name).settings).model_fields
    return EVERY_OPTION | {key: value for key, value in more.items() if key in known}


def test_an_update_reads_nothing_on_the_host_and_keeps_its_shapes(name, monkeypatch):
    trainer = trained(name, 0, random_steps(3), replay_size=100, **options_of(name))
    with monkeypatch.context() as patch:
        for method in "item", "tolist", "numpy", "cpu", "__array__", "__bool__", "__float__", "__int__":
            patch.setattr(torch.Tensor, method, lambda *_, m=method: pytest.fail(f"the update calls {m}"))
        first = eager_period(trainer)
    for op, _, _ in first:
        assert not {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & set(op.tags), op
        assert op != torch.ops.aten.lift_fresh.default, "the update copies data from the host"
    trainer.add(1, random_steps(250))
    for _ in range(12):
        trainer.update()
    assert eager_period(trainer) == first


def test_the_recorded_update_equals_the_eager_one(name):
    steps = random_steps()
    recorded, eager = (empty_trainer(name, **options_of(name)) for _ in range(2))
    for start in range(0, 600, 30):
        for trainer in recorded, eager:
            trainer.add(0, rows(steps, start, start + 30))
        recorded.update()
        eager.algorithm.generator.manual_seed(recorded.algorithm.generator.initial_seed())
        eager.eager_update(start // 30 % eager.algorithm.period)
    assert recorded.warnings() == []
    assert differing(recorded.state(), eager.state()) == ["updates"]


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
class TestOnCuda:
    def test_learns_inside_a_graph(self, name):
        trainer = trained(name, 600, random_steps(2000, reward_scale=4), device="cuda")
        assert trainer.warnings() == []
        assert goal_error(trainer) < 0.12

    def test_an_update_matches_the_cpus(self, name):
        cpu = trained(name, 12, **options_of(name))
        gpu = empty_trainer(name, device="cuda", **options_of(name))
        gpu.load_state(cpu.state())
        batch = cpu.replay.sample(64, 0.5, 1, torch.Generator())
        noise = torch.randn(64, SPACES.action_size, generator=torch.Generator())
        for trainer in cpu, gpu:
            trainer.algorithm.noise = noise.to(trainer.device).clone
            moved = type(batch)(*(column.to(trainer.device) for column in batch))
            trainer.algorithm.update(moved, trainer.algorithm.period - 1)
        torch.testing.assert_close(gpu.state(), cpu.state(), atol=1e-4, rtol=1e-3)
        cpu.load_state(gpu.state())

    def test_an_update_never_waits_for_the_card(self, name):
        trainer = trained(name, 2, device="cuda", **options_of(name))
        torch.cuda.set_sync_debug_mode("error")
        try:
            trainer.update()
            trainer.eager_update(trainer.algorithm.period - 1)
        finally:
            torch.cuda.set_sync_debug_mode("default")
        assert trainer.diverged() is None
