"""Recording an update, and the check that decides whether the recording is used."""

import sys

import pytest
import torch
from learn.support import KINDS, differing, task_of, trained

from rtcontrol.learn import trainer as trainer_module
from rtcontrol.learn.accelerate.adam import fused_step_failure
from rtcontrol.learn.accelerate.capture import CaptureError, capture
from rtcontrol.learn.accelerate.tape import record_tape


def test_a_tape_follows_its_inputs_through_views_scalars_and_autograd():
    x = torch.zeros(3, 4)

    def step():
        leaf = x.clone().requires_grad_()
        counter = torch.zeros(4).add_(1).unsqueeze_(0)
        (2 * leaf.t()[1:].reshape(-1).softmax(0)[0] + (leaf * counter).max(1).values.sum() / 3).backward()
        return {"gradient": leaf.grad, "whole": (x > 0).long() * 3 // 2, "halves": (x > 0) * 0.5}

    replay = record_tape(step, torch.Generator())
    for seed in range(3):
        x.normal_(generator=torch.Generator().manual_seed(seed))
        torch.testing.assert_close(replay(), step(), rtol=0, atol=0)


def test_a_tape_that_shares_memory_keeps_its_draws_and_what_is_read_later():
    generator = torch.Generator()

    def step():
        torch.randn(8, generator=generator)  # which nothing reads
        first = torch.randn(8, generator=generator) * 2
        half = (first + 1)[:4]
        chain = (first.exp() + torch.ones(8).cumsum(0)).sin().cos()
        return {"sum": chain[4:] + half, "later": lambda: first - 1}

    replay = record_tape(step, generator)
    for seed in range(3):
        reports = [generator.manual_seed(seed) and run() for run in (replay, step)]
        torch.testing.assert_close(*((one["sum"], one["later"]()) for one in reports), rtol=0, atol=0)


@pytest.mark.parametrize("read", [lambda x: x.sum().item(), lambda x: x[x > 0], lambda x: bool(x[0])])
def test_a_step_that_reads_a_value_is_not_recorded(read):
    state = {"x": torch.ones(3)}
    with pytest.raises(CaptureError, match="on the host"):
        capture([lambda: {"y": read(state["x"].add_(1))}], state, torch.Generator(), record_tape)
    assert state["x"].tolist() == [1, 1, 1]


@pytest.mark.parametrize(("name", "kind"), [(name, kind) for name, kind in KINDS if kind != "plain"])
def test_a_tape_of_images_or_choices_equals_the_eager_update(name, kind, monkeypatch):
    recorded = trained(name, 6, **task_of(name, kind))
    assert recorded.warnings() == []
    monkeypatch.setattr(trainer_module, "capture", lambda steps, *_: steps)
    assert differing(recorded.state(), trained(name, 6, **task_of(name, kind)).state()) == []


def does_nothing(step, generator):
    report = step()
    return lambda: report


def repeats_its_draws(step, generator):
    return lambda: generator.manual_seed(0) and step()


def fails(step, generator):
    step()
    raise RuntimeError("operation not permitted when stream is capturing\nmore lines")


@pytest.mark.parametrize(
    ("recorder", "words"),
    [(does_nothing, "disagree"), (repeats_its_draws, "disagree"), (fails, "is capturing")],
)
def test_a_faulty_recording_falls_back_to_the_eager_update(recorder, words, monkeypatch):
    expected = trained("td3", 6)
    monkeypatch.setattr(trainer_module, "record_update", recorder)
    found = trained("td3", 6)
    (warning,) = found.warnings()
    assert words in warning
    assert differing(found.state(), expected.state()) == []
    assert found.metrics() == expected.metrics()


@pytest.mark.parametrize(
    ("remove", "words"),
    [
        (lambda patch: patch.setitem(sys.modules, "torch.utils._python_dispatch", None), "_python_dispatch"),
        (lambda patch: patch.delattr(torch._C, "_VariableFunctions"), "AttributeError"),
    ],
)
def test_a_torch_without_a_private_part_falls_back_to_the_eager_update(remove, words, monkeypatch):
    expected = trained("td3", 6)
    for module in "tape", "binding":
        monkeypatch.delitem(sys.modules, f"rtcontrol.learn.accelerate.{module}")
    remove(monkeypatch)
    found = trained("td3", 6)
    monkeypatch.undo()
    (warning,) = found.warnings()
    assert words in warning
    torch.testing.assert_close(found.state(), expected.state())


@pytest.mark.parametrize(
    ("replacement", "words"),
    [(None, "AttributeError"), (lambda: None, "TypeError"), (lambda *_, **__: None, "not Adam's")],
)
def test_a_changed_fused_adam_falls_back_to_the_plain_one(replacement, words, monkeypatch, request):
    expected = trained("td3", 6, decay_steps=100)
    fused_step_failure.cache_clear()
    request.addfinalizer(fused_step_failure.cache_clear)
    if replacement:
        monkeypatch.setattr(torch, "_fused_adam_", replacement)
    else:
        monkeypatch.delattr(torch, "_fused_adam_")
    found = trained("td3", 6, decay_steps=100)
    (warning,) = found.warnings()
    assert words in warning
    torch.testing.assert_close(found.state(), expected.state(), atol=1e-5, rtol=1e-3)
