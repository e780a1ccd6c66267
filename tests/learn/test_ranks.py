"""Two learner processes against one."""

import subprocess
import sys

import pytest
import torch
from learn import two_ranks
from safetensors.torch import load_file
from support.commands import torchrun

from rtcontrol.learn.algorithm import Algorithm
from rtcontrol.learn.trainer import Trainer

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranks")
    subprocess.run([sys.executable, *torchrun(2), two_ranks.__file__, folder], check=True, timeout=300)
    return lambda case, part, rank: load_file(folder / f"{case}-{part}-{rank}")


# Each rank draws its own noise for a clone's inputs, and CURL contrasts only the images of one rank.
@pytest.mark.parametrize("case", two_ranks.CASES[:-2])
def test_averaged_gradients_match_one_ranks(results, case, monkeypatch):
    monkeypatch.setattr(Algorithm, "noise", two_ranks.given_noise)
    alone, together = (
        two_ranks.gradients_from_given_noise(two_ranks.make(Trainer, case)),
        results(case, "gradients", 0),
    )
    assert "critic" in alone
    for name, gradient in alone.items():
        assert gradient.any() or name == "temperature"
        torch.testing.assert_close(together[name], gradient, atol=1e-5, rtol=0)


@pytest.mark.parametrize("case", two_ranks.CASES)
def test_after_100_updates_the_ranks_are_identical_and_metrics_are_averaged(results, case):
    first, second = results(case, "state", 0), results(case, "state", 1)
    shared = [name for name in first if name.startswith(("networks/", "adam/"))]
    assert {"networks/popart.sigma", "networks/normalizer.std"} <= set(shared) and first["updates"] == 100
    assert [name for name in shared if not first[name].equal(second[name])] == []
    assert first["own loss/critic"] != second["own loss/critic"]
    torch.testing.assert_close(
        first["metric loss/critic"], (first["own loss/critic"] + second["own loss/critic"]) / 2
    )
