"""Every algorithm on torch's `meta` device, which shows without a GPU what was made on the wrong device."""

import pytest
import torch
from learn.support import KINDS, task_of, trained
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves


class OnlyOnMeta(TorchDispatchMode):
    """Stricter than `meta` itself, which lets an index or a single number come from the CPU."""

    def __init__(self):
        super().__init__()
        self.operations = 0

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        result = op(*args, **(kwargs or {}))
        tensors = [leaf for leaf in tree_leaves((args, kwargs, result)) if isinstance(leaf, torch.Tensor)]
        assert all(tensor.is_meta for tensor in tensors), f"{op} touches the CPU"
        self.operations += 1
        return result


@pytest.fixture(autouse=True)
def meta_device(monkeypatch):
    """It has no values, and so neither a generator nor the fused step."""

    class CpuGenerator(torch.Generator):
        def __new__(cls, device=None):
            return super().__new__(cls)

    monkeypatch.setattr("rtcontrol.learn.trainer.pick_device", torch.device)
    monkeypatch.setattr("rtcontrol.learn.accelerate.adam.fused_step_failure", lambda device: "absent")
    monkeypatch.setattr(torch, "Generator", CpuGenerator)


@pytest.mark.parametrize(("name", "kind"), KINDS)
def test_updates_and_acting_stay_on_the_device(name, kind):
    trainer = trained(name, 0, device="meta", **task_of(name, kind))
    algorithm = trainer.algorithm
    trainer.at_step(100)
    state = algorithm.network_tensors() | algorithm.optimizer_tensors() | trainer.memory.changed_by_updates()
    assert [key for key, tensor in state.items() if not tensor.is_meta] == []
    with OnlyOnMeta() as watch:
        trainer.eager_update(algorithm.period - 1)
        with torch.no_grad():
            trainer.policy.step(trainer.policy.blank_inputs())
    assert watch.operations > 50


def test_a_tensor_that_is_made_on_the_cpu_is_found():
    trainer = trained("sac", 0, device="meta")
    trainer.algorithm.popart.sigma = torch.ones(())
    with pytest.raises(AssertionError, match="touches the CPU"), OnlyOnMeta():
        trainer.eager_update(0)
