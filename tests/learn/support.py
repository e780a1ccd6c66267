"""A tiny delayed task, and trainers small enough to test with."""

import numpy as np

from rtcontrol.learn.algorithms import configure
from rtcontrol.learn.replay import Transitions
from rtcontrol.learn.trainer import Trainer
from rtcontrol.robot.spaces import ActionCopy, Spaces

# x is a goal and the action in flight, two numbers each. The reward is for having that action at the goal.
SPACES = Spaces(4, 2, delay=1, rate_hz=50.0, action_copies=(ActionCopy(2, (1.0, 1.0)),))
SMALL = {"hidden": [32, 32], "batch_size": 64, "replay_size": 5000, "lr": 3e-3, "gamma": 0.5, "tau": 0.05}
EPISODE = 10


def random_steps(count=600, seed=0, reward_scale=1.0):
    """Episodes of random actions. Every third one ends with `terminated`."""
    random = np.random.default_rng(seed)
    index = np.arange(count)
    goal = random.uniform(-0.7, 0.7, (count // EPISODE + 1, 2))[index // EPISODE]
    action = random.uniform(-1, 1, (count, 2))
    follows = index % EPISODE > 0
    in_flight = np.roll(action, 1, axis=0) * follows[:, None]
    return Transitions(
        observation=np.hstack([goal, in_flight]).astype(np.float32),
        action=action.astype(np.float32),
        reward=(-reward_scale * np.square(in_flight - goal).sum(1)).astype(np.float32),
        next_observation=np.hstack([goal, action]).astype(np.float32),
        terminated=index % (3 * EPISODE) == 3 * EPISODE - 1,
        follows=follows,
    )


def rows(steps, start, stop):
    return Transitions(*(column[start:stop] for column in steps))


def empty_trainer(name, seed=0, spaces=SPACES, device="cpu", **values):
    return Trainer(name, configure(name, SMALL | values, spaces), spaces, seed, device)


def trained(name, updates, steps=None, **options):
    trainer = empty_trainer(name, **options)
    trainer.add(0, random_steps() if steps is None else steps)
    for _ in range(updates):
        trainer.update()
    return trainer


def differing(first, second):
    """The keys under which two states are not bit for bit the same."""
    assert first.keys() == second.keys()
    return [name for name in first if not first[name].equal(second[name])]
