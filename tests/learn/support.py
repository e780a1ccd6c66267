"""A tiny delayed task, and trainers small enough to test with."""

import dataclasses

import numpy as np
import torch

from rtcontrol.config.spaces import ActionCopy, BaseSpaces, Spaces
from rtcontrol.learn.algorithms import configure, find, names, why_unfit
from rtcontrol.learn.replay.memory import Transitions
from rtcontrol.learn.trainer import Trainer

# x is a goal and the action in flight, two numbers each. The reward is for having that action at the goal.
SPACES = Spaces(4, 2, delay=1, rate_hz=50.0, action_copies=(ActionCopy(2, (1.0, 1.0)),))
TWO_CHOICES = dataclasses.replace(SPACES, choices=(2,))
# Its x ends with the action of a base that stands still.
CORRECTED = dataclasses.replace(SPACES, observation_size=6, base=BaseSpaces((1, 1), (-1, -1), (1, 1)))
MIXED = Spaces(12, 6, delay=1, rate_hz=50.0, action_copies=(ActionCopy(6, (1.0,) * 6),), choices=(2, 3))
SMALL = {"hidden": [32, 32], "batch_size": 64, "replay_size": 5000, "lr": 3e-3, "gamma": 0.5, "tau": 0.05}
SMALL |= {"rollout_steps": 200, "epochs": 2, "critics": 3, "diversity": 0.1}
EVERY_OPTION = {"normalize_observations": True, "max_gradient_norm": 0.5, "decay_steps": 10_000}
EPISODE = 10
WITH_CRITICS = [name for name in names() if not find(name).only_clones]
KINDS = [(name, "plain") for name in names()]
KINDS += [(name, "mixed") for name in names() if not why_unfit(name, MIXED)]
KINDS += [(name, "images") for name in names() if find(name).takes_images]
"""Each algorithm with each kind of robot that it takes."""


def spaces_for(name):
    return next(spaces for spaces in (SPACES, TWO_CHOICES, CORRECTED) if not why_unfit(name, spaces))


def _uniform(random, spaces, count, bound):
    groups = [np.eye(size)[random.integers(size, size=count)] for size in spaces.choices]
    return np.hstack([random.uniform(-bound, bound, (count, spaces.continuous_size)), *groups])


def random_steps(count=600, seed=0, reward_scale=1.0, spaces=SPACES, trainer=None):
    """Episodes of random actions, or of `trainer`'s. Every third one ends with `terminated`."""
    random = np.random.default_rng(seed)
    index, size = np.arange(count), spaces.continuous_size
    goal = _uniform(random, spaces, count // EPISODE + 1, 0.7)[index // EPISODE]
    action = _uniform(random, spaces, count, 1)
    log_prob = np.log((1 - action[:, :size] ** 2) / 2).sum(1) - np.log(spaces.choices).sum()
    extras = np.column_stack([np.arctanh(action[:, :size]), action[:, size:], log_prob])
    for tick in range(EPISODE if trainer else 0):
        now = index[tick::EPISODE]
        x = np.hstack([goal[now], action[now - 1] * (tick > 0)])
        inputs = (
            torch.tensor(v, device=trainer.device).float() for v in (x, random.normal(size=action[now].shape))
        )
        with torch.no_grad():
            drawn = trainer.policy.actor.explore(trainer.policy.normalizer(next(inputs)), next(inputs))
        action[now], extras[now] = (part.cpu().numpy() for part in drawn)
    follows = index % EPISODE > 0
    in_flight = np.roll(action, 1, axis=0) * follows[:, None]
    reward = -reward_scale * np.square(in_flight - goal).sum(1)
    base = [np.zeros_like(action)] if spaces.base else []
    steps = Transitions.plain(
        *(
            v.astype(np.float32)
            for v in (np.hstack([goal, in_flight, *base]), action, reward, np.hstack([goal, action, *base]))
        ),
        index % (3 * EPISODE) == 3 * EPISODE - 1,
        follows,
    )
    return steps._replace(
        extras=extras.astype(np.float32),
        policy_version=np.ones(count, np.int64),
        episode=index // EPISODE,
        episode_return=np.where(index % EPISODE == EPISODE - 1, 0.0, np.nan),
        outcome=(index % (2 * EPISODE) == EPISODE - 1).astype(np.uint8),
    )


def steps_for(name, *arguments, **options):
    return random_steps(*arguments, spaces=spaces_for(name), **options)


def empty_trainer(name, seed=0, spaces=None, device="cpu", **values):
    spaces = spaces or spaces_for(name)
    small = {key: value for key, value in SMALL.items() if key in find(name).settings_type.model_fields}
    if spaces.base:
        small |= {"warmup": 0, "critic_first_steps": 0, "actor_rate": 1, "n_step": 1}
    trainer = Trainer(name, configure(name, small | values, spaces), spaces, seed, device)
    if spaces.base:  # as a learner does, which turns the noise on
        trainer.at_step(0)
    return trainer


def train(trainer, updates, reward_scale=1.0):
    """An on-policy learner is given new steps of its own as it needs them."""
    for _ in range(updates):
        if not trainer.memory.updates_ready():
            spaces, count = trainer.algorithm.spaces, trainer.settings.rollout_steps
            trainer.add(0, random_steps(count, trainer.updates, reward_scale, spaces, trainer))
        trainer.update()
    return trainer


def trained(name, updates, steps=None, **options):
    trainer = empty_trainer(name, **options)
    trainer.add(0, random_steps(spaces=trainer.algorithm.spaces) if steps is None else steps)
    return train(trainer, updates)


def act(script, trainer, x):
    """Through TorchScript, at the start of an episode."""
    past = trainer.policy.blank_inputs(len(x)).get("past")
    return script(x) if past is None else script(x, past.cpu())[0]


def goal_error(trainer):
    x = torch.from_numpy(random_steps(seed=1, spaces=trainer.algorithm.spaces).observation)
    return (act(trainer.torchscript(), trainer, x) - x[:, :2]).abs().mean()


def options_of(name):
    more = {"n_step": 3, "reward_bound": 5, "alpha": "auto", "v_min": -9, "v_max": 0, "imitation_weight": 0.5}
    known = type(empty_trainer(name).settings).model_fields
    more |= {"alpha": 0.2, "layers": 2} if name == "history-sac" else {}
    return EVERY_OPTION | {key: value for key, value in more.items() if key in known}


def differing(first, second):
    """The keys under which two states are not bit for bit the same."""
    assert first.keys() == second.keys()
    return [name for name in first if not first[name].equal(second[name])]


def task_of(name, kind):
    """The arguments of `trained` for one of `KINDS`, with every option on."""
    if kind == "images":
        spaces, steps = seeing(spaces=spaces_for(name))
        return options_of(name) | {
            "steps": steps,
            "spaces": spaces,
            "conv_strides": [2, 1],
            "conv_channels": 4,
        }
    return options_of(name) | ({"spaces": MIXED} if kind == "mixed" else {})


def seeing(count=600, frame=(2, 10, 12), spaces=SPACES):
    """Spaces with a camera of (channels, height, width), and steps whose frames are their numbers plus noise."""
    steps = random_steps(count, spaces=spaces)
    noise = np.random.default_rng(0).integers(5, size=(count + 1, np.prod(frame)))
    frames = ((np.arange(count + 1) % 50 * 5)[:, None] + noise).astype(np.uint8)
    spaces = dataclasses.replace(spaces, frame=frame, frames=3)
    return spaces, steps._replace(frame=frames[:-1], next_frame=frames[1:])
