"""Gymnasium goal environments, reached as `support.goal_environments:Id-v0`."""

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict


class FindTheSpot(gymnasium.Env):
    """A point must come near a goal, which random steps seldom do. Each step elsewhere costs 1."""

    dt = 0.1

    def __init__(self, size=2, tolerance=0.08, ends=False):
        self.tolerance = tolerance
        self.ends = ends
        self.action_space = Box(-1.0, 1.0, (size,))
        place = Box(-1.0, 1.0, (size,), np.float64)
        self.observation_space = Dict(
            achieved_goal=place, desired_goal=place, observation=Box(0.0, 1.0, (1,))
        )

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.goal = self.np_random.uniform(-0.9, 0.9, (2, *self.action_space.shape))
        return self.observe(), {}

    def observe(self):
        return {"observation": np.ones(1), "achieved_goal": self.place, "desired_goal": self.goal}

    def step(self, action):
        self.place = np.clip(self.place + 0.25 * action, -1, 1)
        reward = FindTheSpot.compute_reward(self, self.place, self.goal, {})
        terminated = self.compute_terminated(self.place, self.goal, {})
        return self.observe(), reward, terminated, False, {"is_success": reward == 0}

    def compute_reward(self, achieved, desired, info):
        return -float(np.linalg.norm(achieved - desired) > self.tolerance)

    def compute_terminated(self, achieved, desired, info):
        return self.ends and np.linalg.norm(achieved - desired) <= self.tolerance


class NeedsInfo(FindTheSpot):
    def compute_reward(self, achieved, desired, info):
        return info["effort"]


gymnasium.register("FindTheSpot-v0", FindTheSpot, max_episode_steps=20)
gymnasium.register("NeedsInfo-v0", NeedsInfo, max_episode_steps=20)
