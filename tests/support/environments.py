"""Gymnasium environments, reached as `support.environments:Id-v0`."""

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete, Tuple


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


class Sorter(gymnasium.Env):
    """Slide to a part, and work it with the one of two tools that suits it. A tool used anywhere else costs.

    Of 20 steps the best policy earns about 18.4. With a fixed tool it is under 9, and without sliding under 2.
    """

    observation_space = Dict(offset=Box(-2.0, 2.0, (1,)), kind=Discrete(2))
    action_space = Dict(slide=Box(-0.25, 0.25, (1,)), tool=Discrete(3))

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.offset, self.kind = self.np_random.uniform(-1, 1), int(self.np_random.integers(2))
        return self.observe(), {}

    def observe(self):
        return {"offset": np.array([self.offset], np.float32), "kind": self.kind}

    def step(self, action):
        self.offset = min(max(self.offset + float(action["slide"][0]), -2), 2)
        works = abs(self.offset) < 0.1 and action["tool"] == self.kind + 1
        reward = (1.0 if works else -0.2 * (action["tool"] > 0)) - abs(self.offset) / 2
        return self.observe(), reward, False, False, {}


class Picky(gymnasium.Env):
    """Any spaces. It fails on an action that is not in its space."""

    def __init__(self, observation_space, action_space):
        self.observation_space, self.action_space = observation_space, action_space

    def reset(self, seed=None, options=None):
        self.observation_space.seed(seed)
        return self.observation_space.sample(), {}

    def step(self, action):
        assert action in self.action_space, action
        reward = gymnasium.spaces.flatten(self.action_space, action)[0]
        return self.observation_space.sample(), reward, False, False, {}


class Errands(gymnasium.Env):
    """A quick errand (a ≤ 0) pays 1 and takes one period. A slow one pays 3 and takes ten.

    With γ = 0.9 the quick ones are worth 1 / (1 − γ) = 10, and a slow one first 3 + 10γ¹⁰ = 6.49.
    Discounted by plain γ, the slow ones would be worth 30.
    """

    observation_space = Box(0.0, 1.0, (1,))
    action_space = Box(-1.0, 1.0, (1,))

    def __init__(self, slow_duration=10):
        self.slow_duration = slow_duration

    def reset(self, seed=None, options=None):
        return np.ones(1, np.float32), {}

    def step(self, action):
        reward, duration = (3, self.slow_duration) if action[0] > 0 else (1, 1)
        return np.ones(1, np.float32), reward, False, False, {"duration": duration}


class KeyAndDoor(gymnasium.Env):
    """On a square grid, fetch the key from one corner to the door in the opposite one. Only that pays.

    With `continuous` actions it moves by up to one cell along each axis, and a corner reaches half a cell.
    """

    MOVES = ((0, 1), (0, -1), (1, 0), (-1, 0))
    observation_space = Box(-1.0, 1.0, (3,))

    def __init__(self, size=7, continuous=False):
        self.last, self.continuous = size - 1, continuous
        self.action_space = Box(-1.0, 1.0, (2,)) if continuous else Discrete(4)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.has_key = self.np_random.integers(1, self.last, 2), False
        return self.observe(), {}

    def observe(self):
        return np.array([*(2 * self.place / self.last - 1), self.has_key], np.float32)

    def step(self, action):
        self.place = np.clip(self.place + (action if self.continuous else self.MOVES[action]), 0, self.last)
        self.has_key |= bool(self.place.max() < 0.5)
        opens = self.has_key and bool(self.place.min() > self.last - 0.5)
        return self.observe(), float(opens), opens, False, {"is_success": opens}

    def guided(self):
        """What someone who knows the way does, with a mistake in one step of five."""
        way = self.last * self.has_key - self.place
        if self.np_random.random() < 0.2:
            return self.np_random.uniform(-1, 1, 2) if self.continuous else self.np_random.integers(4)
        return np.clip(way, -1, 1) if self.continuous else np.argmax(np.array(self.MOVES) @ way)


class Homing(gymnasium.Env):
    """A point starts at a distance of 1 from the origin, and each step costs its distance from there."""

    STEP = 0.1
    observation_space = Box(-2.0, 2.0, (2,))
    action_space = Box(-1.0, 1.0, (2,))

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        angle = self.np_random.uniform(0, 2 * np.pi)
        self.place = np.array([np.cos(angle), np.sin(angle)])
        return self.place.astype(np.float32), {}

    def step(self, action):
        self.place = np.clip(self.place + self.STEP * action, -2, 2)
        return self.place.astype(np.float32), -np.linalg.norm(self.place), False, False, {}

    def guided(self, gain, noise):
        """Towards the origin, as directly as can be at a gain of 1, and away from it at a negative one."""
        way = -self.place / max(self.STEP, np.linalg.norm(self.place))
        return np.clip(gain * way + self.np_random.normal(0, noise, 2), -1, 1)


HOMING_LOGS = {
    "mostly bad": [(1, 0.3), (-1, 0.3), (-1, 0.3)],
    "mixed": [(1, 0.3), (0.3, 0.3), (0, 1.0)],
    "narrow but expert": [(1, 0.05)],
}
"""The gain and noise of the guides that take turns, an episode each."""


def write_demonstrations(path, name, episodes, seed=0, guides=((),)):
    """A D4RL-style file of guided episodes. `guides` holds the arguments of `guided`, for each episode in turn."""
    env, rows = gymnasium.make(name), []
    for episode in range(episodes):
        (x, _), ended = env.reset(seed=seed + episode), False
        while not ended:
            action = env.unwrapped.guided(*guides[episode % len(guides)])
            following, reward, terminated, truncated, _ = env.step(action)
            rows.append((x, action, reward, terminated, truncated, following))
            x, ended = following, terminated or truncated
    fields = "observations", "actions", "rewards", "terminals", "timeouts", "next_observations"
    np.savez(path, **dict(zip(fields, map(np.array, zip(*rows, strict=True)), strict=True)))
    return path


class Chase(gymnasium.Env):
    """Move a red spot onto a green one. A step pays 1 on it, falling to 0 at a distance of a third of the field."""

    SIDE = 24
    action_space = Box(-0.2, 0.2, (2,))

    def __init__(self, pixels):
        self.pixels, self.grid = pixels, np.linspace(-1.4, 1.4, self.SIDE)
        self.observation_space = (
            Box(0, 255, (self.SIDE, self.SIDE, 3), np.uint8) if pixels else Box(-1.0, 1.0, (4,))
        )

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.spots = self.np_random.uniform(-0.9, 0.9, (2, 2))
        return self.observe(), {}

    def observe(self):
        if not self.pixels:
            return self.spots.astype(np.float32).ravel()
        across, down = np.exp(-(((self.grid - self.spots.T[:, :, None]) / 0.25) ** 2))
        return np.dstack([*(255 * down[:, :, None] * across[:, None, :]), np.zeros((self.SIDE,) * 2)]).astype(
            np.uint8
        )

    def step(self, action):
        self.spots[0] = np.clip(self.spots[0] + action, -1, 1)
        return (
            self.observe(),
            max(0.0, 1 - 1.5 * np.linalg.norm(self.spots[0] - self.spots[1])),
            False,
            False,
            {},
        )


def richer_pendulum():
    return gymnasium.wrappers.TransformReward(gymnasium.make("Pendulum-v1"), lambda reward: 1000 * reward)


def subsidised_pendulum():
    return gymnasium.wrappers.TransformReward(gymnasium.make("Pendulum-v1"), lambda reward: reward + 1000)


def blind_pendulum():
    """Without its velocity, one observation cannot tell which way it is swinging."""
    return gymnasium.wrappers.TransformObservation(
        gymnasium.make("Pendulum-v1"), lambda x: x[:2], Box(-1.0, 1.0, (2,))
    )


gymnasium.register("PendulumWithoutVelocity-v0", blind_pendulum)
gymnasium.register("Probe-v0", Probe)
gymnasium.register("NanObservation-v0", Spoiled, kwargs={"place": "observation"})
gymnasium.register("NanReward-v0", Spoiled, kwargs={"place": "reward"})
gymnasium.register("PendulumTimes1000-v0", richer_pendulum)
gymnasium.register("PendulumPlus1000-v0", subsidised_pendulum)
gymnasium.register("Homing-v0", Homing, max_episode_steps=40)
gymnasium.register("Chase-v0", Chase, max_episode_steps=25, kwargs={"pixels": False})
gymnasium.register("ChaseByCamera-v0", Chase, max_episode_steps=25, kwargs={"pixels": True})
gymnasium.register("Sorter-v0", Sorter, max_episode_steps=20)
gymnasium.register("Errands-v0", Errands, max_episode_steps=20)
gymnasium.register("ErrandsWithPlainGamma-v0", Errands, max_episode_steps=20, kwargs={"slow_duration": 1})
gymnasium.register("ErrandsOfNoDuration-v0", Errands, max_episode_steps=20, kwargs={"slow_duration": 0})
gymnasium.register("KeyAndDoor-v0", KeyAndDoor, max_episode_steps=80)
gymnasium.register("FarKeyAndDoor-v0", KeyAndDoor, max_episode_steps=80, kwargs={"size": 13})
gymnasium.register("VastKeyAndDoor-v0", KeyAndDoor, max_episode_steps=120, kwargs={"size": 21})
gymnasium.register(
    "SmoothKeyAndDoor-v0", KeyAndDoor, max_episode_steps=80, kwargs={"size": 13, "continuous": True}
)

_NESTED = Dict(mode=Discrete(3, start=1), pose=Tuple([Box(-1.0, 1.0, (2, 2)), MultiDiscrete([2, 3])]))
for _name, _observations, _actions in (
    ("Boxes", _NESTED, Dict(arm=Box(-1.0, 2.0, (2, 1)), wrist=Box(0.5, 1.0, (1,)))),
    ("Gears", Discrete(5), Discrete(3, start=-1)),
    (
        "Panel",
        Tuple([Discrete(2), Box(0.0, 1.0, (1,))]),
        Tuple([MultiDiscrete([2, 3]), Box(-1.0, 1.0, (2,))]),
    ),
):
    gymnasium.register(
        f"{_name}-v0",
        Picky,
        max_episode_steps=10,
        kwargs={"observation_space": _observations, "action_space": _actions},
    )
