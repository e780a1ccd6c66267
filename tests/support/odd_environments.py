"""Gymnasium environments with awkward habits, reached as `support.odd_environments:Id-v0`."""

import sys

import gymnasium
import numpy as np
from gymnasium import wrappers
from gymnasium.spaces import Box, Sequence


class Sampler(gymnasium.Env):
    def __init__(self, observations=None, actions=None, exits_in=None):
        self.observation_space = observations or Box(0.0, 1.0, (2,))
        self.action_space = actions or Box(-1.0, 1.0, (1,))
        self.exits_in = exits_in
        self.enter("__init__")

    def enter(self, method):
        if method == self.exits_in:
            sys.exit(0)

    def reset(self, *, seed=None, options=None):
        self.enter("reset")
        return self.observation_space.sample(), {}

    def step(self, action):
        self.enter("step")
        return self.observation_space.sample(), 0.0, False, False, {}

    def close(self):
        self.enter("close")


class ResetWithoutInfo(Sampler):
    """Its observation has two values, so it would unpack as (observation, info)."""

    def reset(self, **_):
        return super().reset()[0]


class ResetWithoutSeed(Sampler):
    def reset(self):
        return super().reset()


class StepOfFour(Sampler):
    def step(self, action):
        return self.observation_space.sample(), 0.0, False, {}


class WrongSize(Sampler):
    def reset(self, **_):
        return np.zeros(5), {}


class NeverSucceeds(Sampler):
    def step(self, action):
        return *super().step(action)[:4], {"is_success": False}


class Film(Sampler):
    """Each picture of its stack is filled with its place in the stack."""

    def __init__(self, shape):
        super().__init__(Box(0, 255, shape, np.uint8))
        self.stack = np.stack([np.full(shape[1:], place, np.uint8) for place in range(shape[0])])

    def reset(self, **_):
        return self.stack, {}


def bounded():
    env = Sampler(actions=Box(0, np.inf, (2,)))
    return wrappers.TransformAction(env, lambda action: action, Box(0, 5, (2,)))


def drawn():
    env = gymnasium.make("InvertedPendulum-v5", render_mode="rgb_array", width=32, height=32)
    return wrappers.AddRenderObservation(env)


def register(name, entry_point, **options):
    gymnasium.register(f"{name}-v0", entry_point, max_episode_steps=5, kwargs=options)


for _kind in Sampler, ResetWithoutInfo, ResetWithoutSeed, StepOfFour, WrongSize, NeverSucceeds:
    register(_kind.__name__, _kind)
for _method in "__init__", "reset", "step", "close":
    register(f"ExitsIn_{_method}", Sampler, exits_in=_method)
register("Endless", Sampler, actions=Box(0, np.inf, (2,)))
register("AsGoodAsEndless", Sampler, actions=Box(-1, np.finfo(np.float32).max, (2,)))
register("Bounded", bounded)
register("AnyLength", Sampler, actions=Sequence(Box(0.0, 1.0)))
register("FloatPicture", Sampler, observations=Box(0.0, 1.0, (200, 200, 3)))
register("ColourFilm", Film, shape=(3, 20, 30, 3))
register("PlanarFilm", Film, shape=(2, 3, 20, 30))
register("GrayFilm", Film, shape=(4, 20, 30))
register("LongFilm", Film, shape=(16, 120, 120, 3))
register("Drawn", drawn)
register("Windowed", lambda: gymnasium.make("InvertedPendulum-v5", render_mode="human"))
