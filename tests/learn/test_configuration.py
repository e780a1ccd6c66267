import dataclasses
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from learn.support import (
    MIXED,
    SPACES,
    TWO_CHOICES,
    differing,
    empty_trainer,
    random_steps,
    spaces_for,
    trained,
)

from rtcontrol.errors import UserError
from rtcontrol.learn import algorithms
from rtcontrol.learn.accelerate import machine
from rtcontrol.learn.accelerate.machine import pick_device
from rtcontrol.learn.algorithms import configure, default, find, names


def test_an_algorithm_is_one_file(tmp_path, monkeypatch):
    assert {"rtac", "sac", "td3"} <= set(names())
    (tmp_path / "my_own.py").write_text("from rtcontrol.learn.algorithms.td3 import Td3 as ALGORITHM\n")
    monkeypatch.setattr(algorithms, "__path__", [*algorithms.__path__, str(tmp_path)])
    assert "my-own" in names()
    assert trained("my-own", 2).updates == 2


@pytest.mark.parametrize(
    ("name", "values", "words"),
    [
        ("sax", {}, "unknown algorithm 'sax'. Did you mean 'sac'.*rtac.*td3"),
        ("rtac", {"n_step": 3}, "algo: unknown key 'n_step'.*Valid choices: .*alpha"),
        ("sac", {"lr": "fast"}, "algo.lr: should be a valid number"),
        ("sac", {"hidden": []}, "algo.hidden"),
        ("sac", {"hidden": [64, 0]}, "algo.hidden.1"),
        (
            "sac",
            {"alpha": "learned"},
            "algo.alpha: should be 'auto' or a number from 0 to 1e.09, not 'learned'$",
        ),
        ("sac", {"alpha": -1}, "algo.alpha"),
        ("sac", {"gamma": 1, "reward_bound": 1}, "reward_bound needs gamma below 1"),
        ("td3", {"gamma": 1.5}, "algo.gamma"),
        ("td3", {"updates_per_step": 0}, "algo.updates_per_step"),
        ("td3", {"batch_size": 0.5}, "algo.batch_size"),
    ],
)
def test_mistakes_are_named(name, values, words):
    with pytest.raises(UserError, match=words):
        configure(name, values, SPACES)


@pytest.mark.parametrize(
    ("change", "fix"),
    [
        ({"delay": 0}, "--delay 1"),
        ({"action_copies": ()}, "action_history"),
        ({"holds_actions": True}, "max_action_seconds"),
    ],
)
def test_rtac_is_refused_where_a_new_action_is_not_queued(change, fix):
    with pytest.raises(UserError, match=f"{fix}.*Algorithms that fit: .*sac.*td3"):
        configure("rtac", {}, dataclasses.replace(SPACES, **change))


@pytest.mark.parametrize("name", names())
@pytest.mark.parametrize(
    "absurd", [1e308, -1e308, 10**400, float("inf"), float("nan")], ids=lambda v: str(v)[:8]
)
def test_no_setting_takes_an_absurd_number(name, absurd):
    for key, field in find(name).settings_type.model_fields.items():
        value = [absurd] if isinstance(field.default, list) else absurd
        with pytest.raises(UserError, match=rf"algo\.{key}\b.*should") as refusal:
            configure(name, {key: value}, spaces_for(name))
        assert len(str(refusal.value)) < 200


@pytest.mark.parametrize("name", names())
def test_limits_as_far_out_as_they_may_be_leave_learning_as_it_was(name):
    limits = {"reward_bound": 1e30, "v_min": -1e30, "v_max": 1e30, "max_replay_gb": 1e30}
    limits = {key: value for key, value in limits.items() if key in find(name).settings_type.model_fields}
    assert differing(*(trained(name, 2, reward_scale=1e9, **more).state() for more in (limits, {}))) == []


@pytest.mark.parametrize("name", names())
def test_settings_survive_being_stored(name):
    settings = configure(name, {"replay_size": 1e5, "lr": 1, "updates_per_step": 0.25}, spaces_for(name))
    assert settings.replay_size == 100_000
    assert configure(name, settings.model_dump(mode="json"), spaces_for(name)) == settings


@pytest.mark.parametrize(
    ("spaces", "fitting", "chosen"),
    [
        (SPACES, "crossq, dcac, ddpg, diffusion-ql, history-sac, ppo, rtac, sac, td3", "dcac"),
        (TWO_CHOICES, "crossq, dcac, dqn, ppo, sac", "dqn"),
        (
            dataclasses.replace(SPACES, delay=0),
            "crossq, ddpg, diffusion-ql, history-sac, ppo, sac, td3",
            "sac",
        ),
        (MIXED, "crossq, dcac, ppo, sac", "sac"),
        (dataclasses.replace(MIXED, choices=(3, 3)), "crossq, dcac, ppo, sac", "sac"),
    ],
)
def test_a_misfit_lists_what_fits_and_the_default_is_among_those(spaces, fitting, chosen):
    assert default(spaces) == chosen
    for name in set(names()) - {"bc", *fitting.split(", ")}:
        with pytest.raises(UserError, match=f"Algorithms that fit: {fitting}$"):
            configure(name, {}, spaces)


@pytest.mark.parametrize(
    ("capabilities", "values", "precision"),
    [
        ({"amx_bf16": True}, {}, "bfloat16"),
        ({"amx_bf16": False, "avx512_bf16": True}, {}, "bfloat16"),
        ({"amx_bf16": False, "avx2": True}, {}, "float32"),
        ({"amx_bf16": True}, {"hidden": [256, 64]}, "float32"),
        ({"amx_bf16": True}, {"batch_size": 32}, "float32"),
        ({"amx_bf16": True}, {"precision": "float32"}, "float32"),  # as every older run has stored
        ({}, {"precision": "bfloat16"}, "bfloat16"),
    ],
)
def test_bfloat16_is_chosen_where_it_pays(capabilities, values, precision, monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: capabilities, raising=False)
    monkeypatch.setattr(machine, "_product_seconds", {torch.float32: 2, torch.bfloat16: 1}.get)
    trainer = empty_trainer("sac", **{"hidden": [256, 256], "batch_size": 256} | values)
    assert trainer.algorithm.settings.precision == precision


def test_a_processor_that_has_bfloat16_and_is_slower_at_it_stays_in_float32(monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": True}, raising=False)
    monkeypatch.setattr(machine, "_product_seconds", {torch.float32: 1, torch.bfloat16: 2}.get)
    assert empty_trainer("sac", hidden=[256, 256], batch_size=256).algorithm.settings.precision == "float32"


def test_devices(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert pick_device("auto") == pick_device("cpu") == torch.device("cpu")
    with pytest.raises(UserError, match=r"'cuda' is not present.*auto, cpu$"):
        pick_device("cuda")
    with pytest.raises(UserError, match="unknown device 'gpu'"):
        pick_device("gpu")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    assert pick_device("auto") == pick_device("cuda") == torch.device("cuda:0")
    assert pick_device("cuda:1") == torch.device("cuda:1")
    with pytest.raises(UserError, match="'cuda:2' is not present"):
        pick_device("cuda:2")


@pytest.mark.parametrize(
    ("offset", "terminates", "popart", "warned"),
    [(0, False, False, 0), (1000, False, False, 1), (1000, True, False, 0), (1000, False, True, 0)],
)
def test_a_reward_offset_is_warned_about_where_it_hinders_and_does_not_pay_for_survival(
    offset, terminates, popart, warned
):
    steps = random_steps(1000)
    steps = steps._replace(reward=steps.reward + offset, terminated=steps.terminated & terminates)
    assert (
        sum("offset" in warning for warning in trained("sac", 0, steps, popart=popart).warnings()) == warned
    )


START_UP = """
import sys
from rtcontrol.learn.algorithms import names
assert names() and "torch" not in sys.modules
import torch
from learn.support import trained
from rtcontrol.learn.accelerate.machine import tune_process
tune_process()
assert torch.get_num_threads() == 1
trained("sac", 2).policy_graph()
assert "torch._dynamo" not in sys.modules
"""


def test_start_up_is_quiet_and_imports_nothing_slow():
    # In a process of its own, because tune_process changes how the whole thread does arithmetic.
    command = [sys.executable, "-c", START_UP]
    result = subprocess.run(
        command, cwd=Path(__file__).parents[1], capture_output=True, text=True, timeout=120
    )
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")
