"""DQN against its equations, and its two memories."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from learn.reference import Update, assert_close
from learn.support import TWO_CHOICES, empty_trainer, steps_for, train, trained

from rtcontrol.learn.replay.prioritized import PrioritizedReplay
from rtcontrol.learn.replay.successes import Successes
from rtcontrol.learn.replay.sum_tree import SumTree
from rtcontrol.learn.replay.uniform import ReplayShape

CPU = torch.device("cpu")


def q_values(weights, network, x, dueling=True):
    outputs = weights.mlp(network, x)
    if dueling:
        outputs = outputs[:, :1] + outputs[:, 1:] - outputs[:, 1:].mean(1, keepdim=True)
    return weights.sigma * outputs + weights.mu


@pytest.mark.parametrize(("double", "dueling"), [(True, True), (False, True), (True, False)])
def test_the_target_bootstraps_from_the_next_state(double, dueling):
    u = Update("dqn", double=double, dueling=dueling, reward_scale=3, tau=1e-3)
    online, target = (
        q_values(u.before, network, u.next_x, dueling) for network in ("critic", "critic_target")
    )
    assert (online.argmax(1) != target.argmax(1)).any()
    chosen = (online if double else target).argmax(1)
    assert_close(u.y, 3 * u.r + u.discount * target[torch.arange(64), chosen])


def test_bounds_leave_room_for_what_the_episode_has_not_yet_earned():
    earned = torch.linspace(0, 30, 64)
    free = Update("dqn", reward_scale=2, lr=1e-12, popart=False, priority_exponent=0).y
    bounded = Update(
        "dqn",
        0,
        {"earned": earned},
        reward_scale=2,
        lr=1e-12,
        popart=False,
        priority_exponent=0,
        v_min=-25,
        v_max=2,
    ).y
    assert_close(bounded, torch.minimum(free, 2 * (2 - earned)).clamp(min=-50).double())
    assert (bounded < free).any() and (bounded > free).any() and (bounded == free).any()


def test_the_loss_is_weighted_and_its_errors_become_priorities():
    u = Update("dqn")
    errors = ((q_values(u.before, "critic", u.x) * u.a).sum(1) - u.y) / u.after.sigma
    assert u.batch.weight.min() < 0.9 and u.batch.weight.max() == 1
    assert_close(u.metrics["loss/critic"], (u.batch.weight * errors.square()).mean())
    assert_close(u.after.state["memory/priorities"][u.batch.rows], (errors.abs() + 1e-3) ** 0.6)
    drawn = u.before.state["memory/priorities"][u.batch.rows].double()
    assert_close(u.batch.weight, drawn**-0.5 / (drawn**-0.5).max())


def test_imitation_regresses_on_the_return_to_go_and_keeps_a_margin():
    u = Update("dqn", imitation_weight=1, reward_scale=3)
    x, action, return_to_go = (column.double() for column in u.batch.examples[:3])
    q = q_values(u.before, "critic", x)
    chosen = (q * action).sum(1)
    margin = (q + 3 * 0.5 * (action == 0)).amax(1) - chosen
    expected = (((chosen - 3 * return_to_go) / u.after.sigma).square() + margin / u.after.sigma).mean()
    assert_close(u.metrics["loss/imitation"], expected)


def test_imitation_changes_nothing_until_an_episode_succeeds():
    steps = steps_for("dqn")
    steps = steps._replace(outcome=0 * steps.outcome)
    with_it, without = (
        trained("dqn", 5, steps, imitation_weight=weight).algorithm.critic.values for weight in (1, 0)
    )
    assert with_it.equal(without)


@pytest.mark.parametrize("piece", [1, 7, 60])
@pytest.mark.parametrize("least_return", [None, 0])
def test_successes_hold_discounted_returns_of_whole_episodes(piece, least_return):
    steps = steps_for("dqn", 60)
    steps = steps._replace(reward=np.ones(60, np.float32), periods=np.full(60, 2.0))
    steps.observation[:, 0] = np.arange(60)
    successes = Successes(100, 0.9, least_return, TWO_CHOICES, CPU)
    for start in range(0, 60, piece):
        successes.add(0, steps.rows(slice(start, start + piece)))
        successes.add(1, steps.rows(slice(10, 15)))
    examples = successes.sample(2000, torch.Generator())
    numbers = examples.observation[:, 0].long()
    assert set(numbers.tolist()) == {n for n in range(60) if n % 20 < 10 or least_return is not None}
    torch.testing.assert_close(examples.return_to_go, (1 - 0.81 ** (10 - numbers % 10)) / (1 - 0.81))


def test_one_row_does_not_depend_on_the_rest_of_its_batch():
    critic, x = trained("dqn", 3).algorithm.critic, torch.randn(8, 4)
    torch.testing.assert_close(critic(x)[:1], critic(x[:1]))


def test_a_hard_target_is_copied_once_a_period():
    trainer, copied = trained("dqn", 0, target_period=3, tau=1, popart=False), []
    for _ in range(6):
        algorithm = train(trainer, 1).algorithm
        copied.append(algorithm.critic_target.values.equal(algorithm.critic.values))
    assert copied == [False, False, True] * 2


def test_exploration_decays_by_steps_and_not_by_updates():
    trainer = trained("dqn", 20, exploration_steps=1000, epsilon=0.1)
    x, noise = torch.ones(20_000, 4), torch.randn(20_000, 3, generator=torch.Generator().manual_seed(0))
    greedy = trainer.policy(x, 0 * noise)
    for steps, epsilon in (0, 1), (500, 0.55), (5000, 0.1):
        trainer.algorithm.at_step(steps)
        assert trainer.policy(x, 0 * noise).equal(greedy)
        assert (trainer.policy(x, noise) != greedy).float().mean() == pytest.approx(epsilon / 2, abs=0.01)
    started = empty_trainer("dqn", epsilon=0.1)
    started.load_networks(trainer.state())
    started.algorithm.at_step(0)
    assert started.policy_weights()["actor.epsilon"] == pytest.approx(0.1)


def test_a_very_large_gradient_is_warned_about():
    (warning,) = trained("dqn", 2, steps_for("dqn", reward_scale=1e6), popart=False).warnings()
    assert "critic's gradient" in warning


@pytest.mark.parametrize("size", [1, 32, 33, 40_000])
def test_the_tree_draws_in_proportion(size):
    tree = SumTree(size, CPU)
    leaves = torch.tensor(sorted({0, size // 3, size // 2, size - 1}))
    tree.set(torch.arange(size), torch.ones(size))
    tree.set(torch.arange(size), torch.zeros(size))
    weights = torch.arange(1.0, len(leaves) + 1)
    tree.set(leaves, weights)
    found, counts = tree.draw(40_000, torch.Generator().manual_seed(0)).unique(return_counts=True)
    assert found.equal(leaves)
    torch.testing.assert_close(counts / 40_000, weights / weights.sum(), atol=0.01, rtol=0)


@given(st.lists(st.integers(1, 40), min_size=1, max_size=8), st.integers(1, 50))
def test_only_rows_that_are_held_are_drawn_each_with_its_own_earnings(counts, capacity):
    steps = steps_for("dqn", sum(counts))
    steps = steps._replace(reward=np.arange(sum(counts), dtype=np.float32), earned=-np.arange(sum(counts)))
    replay, added = PrioritizedReplay(ReplayShape(capacity, 0.5, TWO_CHOICES, CPU), 0.6), 0
    for count in counts:
        replay.add(0, steps.rows(slice(added, added + count)))
        added += count
        batch = replay.sample_ranked(1500, 1, 0.5, torch.Generator())
        assert set(batch.reward.tolist()) == set(range(added - len(replay), added))
        assert batch.earned.equal(-batch.reward)
