"""Frames in replay, crops, and CURL."""

import dataclasses

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from learn.support import seeing, train, trained
from learn.test_replay import SPACES as NUMBERED
from learn.test_replay import History, batches
from torch.testing import assert_close

from rtcontrol.errors import UserError
from rtcontrol.learn.algorithms import configure
from rtcontrol.learn.networks.vision import Contrast
from rtcontrol.learn.replay.frames import FrameReplay
from rtcontrol.learn.replay.uniform import ReplayShape
from rtcontrol.policies.training_policy import TrainingGraph

CPU = torch.device("cpu")


def curl(updates, **options):
    spaces, steps = seeing()
    return trained(
        "sac", updates, steps, spaces=spaces, **{"conv_strides": [2, 1], "conv_channels": 4} | options
    )


def as_frames(observations):
    """Each observation's number, in two bytes."""
    return observations[:, :1].astype("<u2").view(np.uint8)


@given(batches, st.integers(1, 24), st.integers(1, 3))
def test_stacks_are_rebuilt_from_single_frames_and_never_cross_a_break(batches, capacity, n_step):
    spaces = dataclasses.replace(NUMBERED, frame=(1, 1, 2), frames=3)
    replay, history = FrameReplay(ReplayShape(capacity, 0.5, spaces, CPU)), History()
    for stream, kinds in batches:
        steps = history.extend(stream, kinds)
        replay.add(
            stream,
            steps._replace(frame=as_frames(steps.observation), next_frame=as_frames(steps.next_observation)),
        )
    oldest = len(history.rows) - len(replay)
    before = {later: one for one, later in history.successor.items() if one >= oldest}

    def stack(last):
        middle = before.get(last, last)
        return [history.rows[row].observation for row in (before.get(middle, middle), middle, last)]

    batch = replay.gather(replay.draw(60, torch.Generator()), n_step)
    images, next_images = (image.numpy().view("<u2").reshape(-1, 3).tolist() for image in batch[-2:])
    for first, image, next_image in zip(batch.action[:, 0].long().tolist(), images, next_images, strict=True):
        last = first
        for _ in range(n_step - 1):
            last = history.successor.get(last, last)
        assert (image, next_image) == (stack(first), [*stack(last)[1:], history.rows[last].next_observation])


def test_frames_beyond_the_memory_budget_are_refused_at_the_start():
    spaces = dataclasses.replace(NUMBERED, frame=(3, 84, 84), frames=3)
    assert configure("sac", {}, spaces).replay_size == 100_000
    with pytest.raises(UserError, match=r"100,000 steps need 2.4 GB .* algo.max_replay_gb allows 2.0"):
        FrameReplay(ReplayShape(100_000, 0.5, spaces, CPU, budget_gb=2))


def test_crops_take_every_offset_and_share_it_between_frames():
    encoder = curl(0).algorithm.encoder
    image = torch.arange(120, dtype=torch.uint8).view(1, 1, 10, 12).expand(500, 6, -1, -1)
    crops = encoder.random_crops(image, torch.Generator().manual_seed(0))
    corners = crops[:, 0, 0, 0].tolist()
    assert set(corners) == {12 * top + left for top in range(3) for left in range(3)}
    for crop, corner in zip(crops, corners, strict=True):
        assert crop.equal(image[0, :, corner // 12 : corner // 12 + 8, corner % 12 : corner % 12 + 10])
    assert encoder(image[:1]).equal(encoder.encode(image[:1, :, 1:9, 1:11]))


def test_the_contrastive_loss_labels_the_diagonal():
    contrast, anchors, positives = Contrast(3), torch.randn(5, 3), torch.randn(5, 3)
    contrast.weight.data.normal_()
    logits = torch.einsum("ai,ij,pj->ap", anchors, contrast.weight, positives)
    assert_close(contrast(anchors, positives), torch.nn.functional.cross_entropy(logits, torch.arange(5)))


@pytest.mark.parametrize("weight", [0, 1])
def test_the_critics_and_the_encoder_each_step_once_and_the_actor_leaves_the_encoder_alone(weight):
    trainer = curl(0, contrastive_weight=weight, encoder_tau=0.3)
    algorithm, before, at_its_step = trainer.algorithm, trainer.state(), []
    step = algorithm.encoder_adam.step
    algorithm.encoder_adam.step = lambda: at_its_step.append(algorithm.encoder.gradients.clone()) or step()
    trainer.eager_update(0)
    after = trainer.state()
    assert [after[f"adam/{name}.steps"] for name in ("critic", "encoder", "actor")] == [1, 1, 1]
    assert at_its_step[0].any() and algorithm.encoder.gradients.equal(at_its_step[0])
    assert algorithm.contrast.gradients.any() == bool(weight)
    key = "networks/encoder_target.convolutions.0.weight"
    assert_close(after[key], before[key].lerp(after[key.replace("_target", "")], 0.3))


def test_the_contrastive_loss_falls_in_a_recorded_update():
    trainer = curl(1)
    first = trainer.metrics()["loss/contrastive"]
    assert train(trainer, 150).metrics()["loss/contrastive"] < 0.75 * first
    assert trainer.warnings() == []


def test_both_exports_see_what_torch_sees():
    trainer = curl(5)
    batch, graph = trainer.algorithm.sample(), TrainingGraph(trainer.policy_graph(), trainer.algorithm.spaces)
    graph.use(trainer.policy_weights())
    inputs = {"observation": batch.observation, "noise": 0 * batch.action, "image": batch.image}
    expected = trainer.policy.step(inputs)["action"].detach()
    assert_close(trainer.torchscript()(batch.observation, batch.image), expected)
    for x, image, action in zip(batch.observation.numpy(), batch.image.numpy(), expected, strict=True):
        np.testing.assert_allclose(graph.run(x, image), action, atol=1e-5)
    assert not trainer.torchscript()(batch.observation, 255 - batch.image).allclose(expected, atol=1e-3)


def test_what_cannot_see_is_refused():
    spaces, _ = seeing()
    with pytest.raises(
        UserError, match=r"cannot learn from a camera. Algorithms that fit: crossq, dcac, sac$"
    ):
        configure("td3", {}, spaces)
    with pytest.raises(UserError, match=r"conv_strides: .* leaves nothing of a crop of 10×8"):
        configure("sac", {}, spaces)
