"""Gymnasium environments, reached as `support.environments:Id-v0`."""

import gymnasium
import numpy as np
from gymnasium.spaces import Box


class Probe(gymnasium.Env):
    """Its state is (episode, tick, the command that it got). Episodes end by termination and truncation in turn."""

    dt = 0.2
    observation_space = Box(-np.inf, np.inf, (3,), np.float64)
    action_space = Box(-1.0, 3.0, (1,), np.float64)

    def reset(self, seed=None, options=None):
        self.episode, self.tick = seed % 4, 0
        return np.array([self.episode, 0.0, 0.0]), {}

    def step(self, action):
        self.tick += 1
        last, odd = self.tick == 6, self.episode % 2 == 1
        return (
            np.array([self.episode, self.tick, action[0]]),
            self.tick + action[0] / 10,
            last and odd,
            last and not odd,
            {},
        )


class Spoiled(Probe):
    """The third step of each episode has a NaN in one place."""

    def __init__(self, place):
        self.place = place

    def step(self, action):
        observation, reward, *rest = super().step(action)
        if self.tick == 3:
            observation, reward = (
                (observation * np.nan, reward) if self.place == "observation" else (observation, np.nan)
            )
        return observation, reward, *rest


def richer_pendulum():
    return gymnasium.wrappers.TransformReward(gymnasium.make("Pendulum-v1"), lambda reward: 1000 * reward)


gymnasium.register("Probe-v0", Probe)
gymnasium.register("NanObservation-v0", Spoiled, kwargs={"place": "observation"})
gymnasium.register("NanReward-v0", Spoiled, kwargs={"place": "reward"})
gymnasium.register("PendulumTimes1000-v0", richer_pendulum)
