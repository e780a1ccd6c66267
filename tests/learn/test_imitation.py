"""Cloning, alone and as the start of an algorithm with critics."""

import numpy as np
import pytest
import torch
from learn.support import MIXED, SPACES, differing, empty_trainer, random_steps, seeing, train

from rtcontrol.config.spaces import ActionCopy, Spaces
from rtcontrol.learn.replay.memory import Transitions

CLONING = ["crossq", "dcac", "ddpg", "sac", "td3"]
SMALL_ENCODER = {"conv_strides": [2], "conv_channels": 4, "features": 8}


def shown(spaces=SPACES, seed=0):
    """The demonstrator's action is the goal, which x begins with."""
    steps = random_steps(2000, seed, spaces=spaces)
    return steps._replace(action=steps.observation[:, : spaces.action_size])


def error(trainer, spaces=SPACES):
    steps = shown(spaces, seed=1)
    return np.abs(trainer.torchscript()(torch.from_numpy(steps.observation)).numpy() - steps.action).mean()


def cloning(name, steps=None, **values):
    trainer = empty_trainer(name, **values)
    trainer.algorithm.make_room_for_examples(2000)
    trainer.algorithm.imitate(-1, shown() if steps is None else steps)
    return trainer


@pytest.mark.parametrize("spaces", [SPACES, MIXED], ids=["continuous", "mixed"])
def test_bc_copies_each_kind_of_action(spaces):
    trainer = empty_trainer("bc", spaces=spaces)
    trainer.add(0, shown(spaces))
    assert error(trainer, spaces) > 0.3
    assert error(train(trainer, 300), spaces) < 0.04
    assert trainer.warnings() == []


def test_bc_learns_what_only_the_camera_shows_and_hands_it_on():
    spaces, steps = seeing()
    is_bright = steps.frame.mean(1) > 125
    steps = steps._replace(action=np.repeat(is_bright[:, None] - 0.5, 2, 1).astype(np.float32))
    clone = empty_trainer("bc", spaces=spaces, **SMALL_ENCODER)
    clone.add(0, steps)
    script = train(clone, 150).torchscript()
    x = torch.zeros(2, 4)
    images = torch.tensor([20, 230], dtype=torch.uint8).view(2, 1, 1, 1).expand(2, *spaces.image_shape)
    assert script(x, images)[:, 0].tolist() == pytest.approx([-0.5, 0.5], abs=0.15)

    online = empty_trainer("sac", seed=1, spaces=spaces, normalize_observations=True, **SMALL_ENCODER)
    online.load_clone(clone.state())
    assert online.torchscript()(x, images).equal(script(x, images))
    assert online.algorithm.encoder_target.values.equal(clone.algorithm.encoder.values)


def test_a_clone_reads_its_sensors_where_the_last_action_would_do_as_well():
    steps = shown()
    steps = steps._replace(observation=np.hstack([steps.action, steps.action]))
    steps = steps._replace(follows=steps.follows & False)

    def clone(**values):
        trainer = empty_trainer("bc", **values)
        trainer.add(0, steps)
        return train(trainer, 300)

    assert error(clone()) < 0.06 < 0.12 < error(clone(clone_action_noise=0))


@pytest.mark.parametrize("name", CLONING)
def test_cloning_needs_no_step_of_the_robot_and_leaves_the_critics_alone(name):
    trainer = cloning(name, clone_updates=300)
    before = trainer.algorithm.critic.values.clone()
    for _ in range(300):
        trainer.update()
    assert error(trainer) < 0.08 and trainer.warnings() == []
    assert trainer.algorithm.critic.values.equal(before)
    if name in ("ddpg", "td3"):
        assert trainer.algorithm.actor_target.values.equal(trainer.algorithm.actor.values)


def test_imitation_holds_the_actor_at_first_and_then_gives_way_to_the_rewards():
    wrong = shown()._replace(action=-shown().action)
    trainer = cloning("dcac", wrong, clone_updates=200, imitation_weight=1, imitation_updates=10**6, alpha=0)
    trainer.add(0, random_steps(4000))
    assert error(train(trainer, 500)) > 0.6
    trainer.settings.__dict__["imitation_updates"] = 5
    assert error(train(trainer, 700)) < 0.15


def test_alpha_does_not_run_away_from_an_imitation_that_keeps_the_entropy_low():
    trainer = cloning("sac", clone_updates=2, imitation_weight=1)
    trainer.add(0, random_steps())
    metrics = train(trainer, 30).metrics()
    assert metrics["policy/alpha"] < 0.015 * metrics["popart/sigma"]


@pytest.mark.parametrize("stopped_at", [3, 9])
def test_it_continues_identically_from_a_checkpoint(stopped_at):
    def new(seed):
        trainer = cloning("dcac", seed=seed, clone_updates=6, imitation_weight=1, imitation_updates=4)
        trainer.add(0, random_steps())
        return trainer

    original = train(new(0), stopped_at)
    resumed = new(1)
    resumed.load_state(original.state())
    assert differing(train(original, 8).state(), train(resumed, 8).state()) == []
    assert original.warnings() == []


@pytest.mark.parametrize("at_once", [7, 60])
def test_the_robots_own_successes_are_imitated_whole_and_once(at_once):
    trainer = cloning("sac", shown().rows(slice(1)), imitation_weight=1, imitate_successes=True)
    steps = random_steps(60)  # every other episode of ten steps succeeds
    steps.action[:, 0] = steps.episode
    for start in range(0, 60, at_once):
        trainer.add(0, steps.rows(slice(start, start + at_once)))
    examples = trainer.algorithm.examples
    assert len(examples) == 31
    assert examples.gather(torch.arange(1, 31), 1).action[:, 0].tolist() == [0] * 10 + [2] * 10 + [4] * 10


def test_a_persons_steps_are_imitated_too():
    trainer = cloning("sac", shown().rows(slice(10)), imitation_weight=1)
    trainer.add(0, random_steps(30)._replace(by_person=np.arange(30) < 5))
    assert len(trainer.algorithm.examples) == 15


@pytest.mark.parametrize("delay", [1, 2])
def test_dcac_with_exact_choices_follows_the_critics_values_and_not_their_slope(delay):
    copies = tuple(ActionCopy(1 + 3 * age, (1.0,) * 3, age=age) for age in range(delay))
    spaces = Spaces(1 + 3 * delay, 3, delay, 50.0, copies, choices=(2,))
    x = np.zeros((50, spaces.observation_size), np.float32)
    steps = Transitions.plain(x, x[:, :3], x[:, 0], x, np.zeros(50, bool), np.arange(50) > 0)

    def chosen(exact):
        values = {"exact_choices": exact, "alpha": 0, "normalize_observations": False, "batch_norm": False}
        trainer = empty_trainer("dcac", spaces=spaces, **values)
        algorithm = trainer.algorithm

        def value(*inputs, frozen=False):
            """1 for the second choice and 0 for the first, but at each it slopes towards the first."""
            second = torch.cat(inputs, dim=1)[:, 3::3]
            return (second - torch.sin(2 * torch.pi * second)).sum(1).expand(2, -1)

        trainer.add(0, steps)
        algorithm.critic.forward = value
        algorithm.train_critics = lambda *_: {}
        for _ in range(40):
            trainer.eager_update(1)
        return trainer.torchscript()(torch.from_numpy(x[:1]))[0, 1:].argmax()

    assert (chosen(exact=True), chosen(exact=False)) == (1, 0)
