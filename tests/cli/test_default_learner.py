"""What the default learner chooses for itself: how long it acts at random, and how large it is."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from support.commands import SMALL_LEARNER, logged

from rtcontrol.cli.parser import build_parser, typed
from rtcontrol.cli.run_setup import prepare
from rtcontrol.runs.folder import RunFolder


@pytest.mark.parametrize(("episode_seconds", "random_steps"), [(0.1, 30), (1, 150), (20, 480)])
def test_actions_stay_random_for_three_episodes_but_at_most_16_warmups(
    rtcontrol, episode_seconds, random_steps
):
    changes = [f"--set=episode_seconds={episode_seconds}", "--set=algo.warmup_episodes=3"]
    result = rtcontrol("train", "--lockstep", "--out=run", "--steps=600", *SMALL_LEARNER, *changes)
    assert result.status == 0
    (held,) = np.nonzero(np.diff(logged("run")["action"][:, 0]) == 0)
    assert held.max() == pytest.approx(random_steps, abs=10)


def settings_on_cuda(monkeypatch, *words, resumed=None):
    monkeypatch.setattr("rtcontrol.learn.accelerate.machine.pick_device", lambda _: torch.device("cuda"))
    _, _, settings = prepare(typed(build_parser().parse_args(["train", *words])), resumed, True)
    return settings.algo


def test_a_new_run_on_cuda_is_large_unless_it_is_told_otherwise(monkeypatch, folder):
    assert settings_on_cuda(monkeypatch, "--out=one")["critic_hidden"] == [512] * 4
    assert settings_on_cuda(monkeypatch, "--out=two", "--set=algo.size=small")["hidden"] == [128, 128]
    assert "size" not in settings_on_cuda(monkeypatch, "--out=three", "--algo=td3")


def test_a_stored_run_keeps_its_size(rtcontrol, monkeypatch):
    assert (
        rtcontrol("train", "--lockstep", "--device=cpu", "--out=run", "--steps=40", *SMALL_LEARNER).status
        == 0
    )
    stored = json.loads(Path("run/settings.json").read_text())["algo"]
    refusal = rtcontrol("train", "--resume", "--out=run", "--steps=1", "--set=algo.size=large")
    assert refusal.status != 0 and "the networks of this run are small" in refusal.err
    assert settings_on_cuda(monkeypatch, "--resume", "--out=run", resumed=RunFolder(Path("run"))) == stored
