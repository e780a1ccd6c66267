"""Windows: in replay, in the Transformer, in history-sac's rule, and in the exported policy."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from learn.support import SPACES, empty_trainer, random_steps, train, trained
from learn.test_replay import SPACES as NUMBERED
from learn.test_replay import History, batches
from torch.testing import assert_close

from rtcontrol.learn.networks.transformer import Transformer
from rtcontrol.learn.replay.uniform import ReplayShape
from rtcontrol.learn.replay.windows import WindowReplay
from rtcontrol.learn.report import summarize
from rtcontrol.policies.training_policy import TrainingGraph


def randn(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


@given(batches, st.integers(1, 24), st.integers(1, 3))
def test_a_window_never_crosses_a_reset_a_break_or_another_robots_steps(batches, capacity, n_step):
    replay, history = WindowReplay(ReplayShape(capacity, 0.5, NUMBERED, torch.device("cpu")), 4), History()
    for stream, kinds in batches:
        replay.add(stream, history.extend(stream, kinds))
    oldest, before = len(history.rows) - len(replay), {later: one for one, later in history.successor.items()}

    def window(last):
        line = [last]
        while len(line) < 3:
            line.insert(0, before.get(line[0], -1))
        return [[(x := history.rows[n].observation), -x, n, 1] if n >= oldest else [0] * 4 for n in line]

    batch = replay.sample(60, n_step, torch.Generator())
    for first, past, next_past in zip(
        batch.action[:, 0].long().tolist(), batch.past, batch.next_past, strict=True
    ):
        last = first
        for _ in range(n_step - 1):
            last = history.successor.get(last, last)
        assert (past.tolist(), next_past.tolist()) == (window(before.get(first, -1)), window(last))


def test_windows_are_not_stored():
    wide = ReplayShape(100_000, 0.5, type(SPACES)(200, 2, 1, 50.0), torch.device("cpu"))
    assert WindowReplay(wide, 10).bytes < 1.4 * 100_000 * 200 * 4


@pytest.mark.parametrize("layers", [1, 3])
def test_the_transformer_matches_torchs_own_layers(layers):
    ours = Transformer(3, 5, 8, 2, layers, 2, torch.Generator().manual_seed(0))
    steps, present = randn(6, 5, 3), (torch.arange(5) >= torch.tensor([0, 0, 1, 2, 3, 4])[:, None]).float()
    for member in (0, 1):
        tokens = (
            steps @ ours.embedding.weight[member].T + ours.embedding.bias[member]
        ).relu() + ours.positions[member]
        for block in ours.blocks:
            layer = torch.nn.TransformerEncoderLayer(8, 2, 16, dropout=0, batch_first=True, norm_first=True)
            for kind in ("weight", "bias"):
                own = {name: getattr(part, kind)[member] for name, part in block.items()}
                getattr(layer.self_attn, f"in_proj_{kind}").data = torch.cat((own["query"], own["key_value"]))
                for theirs, name in (
                    (layer.self_attn.out_proj, "mix"),
                    (layer.linear1, "widen"),
                    (layer.linear2, "narrow"),
                ):
                    getattr(theirs, kind).data = own[name]
            tokens = layer(tokens, src_key_padding_mask=present == 0)
        assert_close(ours(steps, present)[member], torch.nn.functional.layer_norm(tokens[:, -1], (8,)))


@pytest.mark.parametrize("layers", [1, 2])
def test_an_output_depends_on_its_own_steps_and_not_on_its_batch_or_its_padding(layers):
    algorithm = trained("history-sac", 4, layers=layers).algorithm
    x, past = randn(8, 4), randn(8, 9, 7, seed=1)
    past[:, :, -1] = torch.arange(9) >= 4
    other_padding, other_step = past.clone(), past.clone()
    other_padding[:, :4, :-1], other_step[:, 4, 0] = 1e3, 5
    for network in (algorithm.actor, algorithm.critic, algorithm.value):
        expected = network.reader.read(x, past)
        assert_close(network.reader.read(x[3:4], past[3:4]), expected[:, 3:4])
        assert network.reader.read(x, other_padding).equal(expected)
        assert (network.reader.read(x, other_step) - expected).abs().amax(2).min() > 1e-4


def test_the_targets_of_q_and_v():
    algorithm = trained(
        "history-sac", 9, alpha=0.8, alpha_decay=0.5, reward_scale=3, popart=False, lr=1e-12
    ).algorithm
    batch, noise = algorithm.sample(), algorithm.noise()
    algorithm.noise = lambda: noise
    h, next_h = (batch.observation, batch.past), (batch.next_observation, batch.next_past)
    y_q = (
        3 * batch.reward
        + batch.discount * algorithm.value_target(algorithm.value_target.reader.read(*next_h))[0]
    )
    a, log_prob = algorithm.actor.sample(algorithm.actor.reader.read(*h)[0], noise)
    q = algorithm.critic(algorithm.critic.reader.read(*h), a.expand(2, -1, -1))
    y_v = q.amin(0) - 0.8 / (1 + 0.5 * 9) * log_prob[:, 0]
    value_loss = (algorithm.value(algorithm.value.reader.read(*h))[0] - y_v).square().mean()
    report = algorithm.update(batch, 1)
    assert_close(report["value/target"], y_q)
    assert summarize(report)["loss/value"] == pytest.approx(value_loss.item(), rel=1e-4)
    assert summarize(report)["loss/actor"] == pytest.approx(-y_v.mean().item(), rel=1e-4)


def test_the_policy_and_the_target_move_every_second_update():
    trainer = trained("history-sac", 0, popart=False)
    for expected in 2 * [{"critic", "value"}, {"critic", "value", "actor", "value_target"}]:
        before = {
            name: getattr(trainer.algorithm, name).values.clone()
            for name in ("critic", "value", "actor", "value_target")
        }
        trainer.update()
        assert {
            name for name in before if not getattr(trainer.algorithm, name).values.equal(before[name])
        } == expected


def test_alpha_starts_again_with_the_first_update_at_a_new_level_and_not_at_a_resume():
    options, steps = {"alpha": 1, "alpha_decay": 1}, random_steps()
    trainer = trained("history-sac", 4, **options)
    assert trainer.metrics()["policy/alpha"] == 1 / 4
    promoted = steps._replace(top_level=steps.top_level + 1)
    trainer.add(0, promoted)
    trainer.at_step(1200)
    assert train(trainer, 1).metrics()["policy/alpha"] == 1
    resumed = empty_trainer("history-sac", **options)
    resumed.add(0, promoted)
    resumed.load_state(trainer.state())
    resumed.at_step(1200)
    assert train(resumed, 1).metrics()["policy/alpha"] == 1 / 2


def test_the_robot_acts_on_the_windows_that_replay_gives():
    trainer = trained("history-sac", 6, window=4, normalize_observations=True)
    graph, steps = TrainingGraph(trainer.policy_graph(), SPACES), random_steps(20)
    graph.use(trainer.policy_weights())
    for row, x in enumerate(steps.observation):
        if not steps.follows[row]:
            graph.forget()
        steps.action[row] = graph.run(x)
    steps.next_observation[:-1][steps.follows[1:]] = steps.observation[1:][steps.follows[1:]]
    replay = WindowReplay(trainer.algorithm.replay_shape(), 4)
    replay.add(0, steps)
    batch = replay.sample(200, 1, torch.Generator())
    inputs = {"observation": batch.observation, "noise": 0 * batch.action, "past": batch.past}
    np.testing.assert_allclose(trainer.policy.step(inputs)["action"].detach(), batch.action, atol=1e-5)
