"""Every algorithm on a GPU. `make gpu` runs these."""

import numpy as np
import onnxruntime
import pytest
import torch
from learn.support import KINDS, WITH_CRITICS, goal_error, seeing, steps_for, task_of, train, trained
from torch.utils._pytree import tree_map_only

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
every_kind = pytest.mark.parametrize(("name", "kind"), KINDS)


@pytest.fixture
def exact_convolutions():
    """By default cuDNN rounds to TF32, and sums in any order."""
    with torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False):
        yield


def learned(trainer):
    return {key: value for key, value in trainer.state().items() if not key.startswith("memory/")}


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.parametrize("name", WITH_CRITICS)
def test_learns_inside_a_graph(name, precision):
    steps = steps_for(name, 2000, reward_scale=4)
    trainer = trained(name, 0, steps, device="cuda", hidden=[64, 64], precision=precision, decay_steps=10)
    for stage, updates in (0, 1000), (9, 200):
        trainer.algorithm.at_step(stage)
        train(trainer, updates, 4)
    assert trainer.warnings() == []
    assert goal_error(trainer) < 0.12


@every_kind
def test_the_captured_update_equals_the_eager_one(name, kind, monkeypatch, exact_convolutions):
    def state():
        trainer = trained(name, 6, device="cuda", **task_of(name, kind))
        trainer.at_step(5000)
        assert train(trainer, 6).warnings() == []
        return learned(trainer)

    captured = state()
    monkeypatch.setattr("rtcontrol.learn.trainer.capture", lambda steps, *_: steps)
    torch.testing.assert_close(captured, state())


@pytest.mark.parametrize("name", ["crossq", "dcac", "sac"])
def test_an_update_from_full_size_images_is_captured(name):
    spaces, steps = seeing(frame=(3, 84, 84))
    assert trained(name, 6, steps, spaces=spaces, device="cuda").warnings() == []


@every_kind
def test_an_update_matches_the_cpus(name, kind, exact_convolutions):
    options = task_of(name, kind) | ({"crop_share": 1} if kind == "images" else {})
    cpu = trained(name, 12, **options)
    gpu = trained(name, 0, device="cuda", **options)
    gpu.load_state(cpu.state())
    batch = cpu.algorithm.sample()
    noise = cpu.algorithm.noise()
    for trainer in cpu, gpu:
        trainer.algorithm.noise = noise.to(trainer.device).clone
        moved = tree_map_only(torch.Tensor, lambda column, to=trainer.device: column.to(to), batch)
        trainer.algorithm.update(moved, trainer.algorithm.period - 1)
    torch.testing.assert_close(learned(gpu), learned(cpu), atol=1e-4, rtol=1e-3)
    cpu.load_state(gpu.state())


@every_kind
def test_an_update_never_waits_for_the_card(name, kind):
    trainer = trained(name, 2, device="cuda", **task_of(name, kind))
    torch.cuda.set_sync_debug_mode("error")
    try:
        trainer.update()
        trainer.eager_update(trainer.algorithm.period - 1)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert trainer.diverged() is None


@every_kind
def test_the_policy_acts_alike_on_the_robot(name, kind, exact_convolutions):
    trainer = trained(name, 6, device="cuda", **task_of(name, kind))
    inputs = {key: blank + 1 for key, blank in trainer.policy.blank_inputs().items()}
    with torch.no_grad():
        expected = trainer.policy.step(inputs)["action"].cpu()
    feed = {key: value.cpu().numpy() for key, value in inputs.items()} | trainer.policy_weights()
    (action,) = onnxruntime.InferenceSession(trainer.policy_graph()).run(["action"], feed)
    np.testing.assert_allclose(action, expected, atol=1e-4)
    assert np.isfinite(list(trainer.metrics().values())).all()


def test_demonstrations_that_come_later_are_captured_too():
    trainer = trained("sac", 3, device="cuda")
    trainer.algorithm.demonstrate(1, steps_for("sac", reward_scale=1000))
    assert train(trainer, 3).metrics()["value/target_min"] < -1000
    assert not [warning for warning in trainer.warnings() if "eagerly" in warning]
