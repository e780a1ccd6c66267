"""One learning run of Stable-Baselines3."""

from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
import stable_baselines3
from learning_suites import Entry, Score
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.noise import NormalActionNoise


def train(entry: Entry, seed: int, at_step: Callable[[int, Score], None]) -> Score:
    assert entry.delay == 0, "the peer has no delay of its own"
    arguments: dict[str, Any] = dict(entry.settings)
    envs = make_vec_env(entry.task, arguments.pop("n_envs", 1), seed, env_kwargs={"render_mode": None})
    if "net_arch" in arguments:
        arguments["policy_kwargs"] = {"net_arch": arguments.pop("net_arch")}
    if "noise_std" in arguments:
        zeros = np.zeros(envs.action_space.shape)
        arguments["action_noise"] = NormalActionNoise(zeros, zeros + arguments.pop("noise_std"))
    for name in arguments.pop("decaying", []):
        arguments[name] = lambda remaining, start=arguments[name]: start * max(0.0, remaining)
    model = getattr(stable_baselines3, entry.algo.upper())(
        "MlpPolicy", envs, seed=seed, device="cpu", **arguments
    )

    def score(episodes: int, first_seed: int) -> list[float]:
        running = {episode: gymnasium.make(entry.task) for episode in range(episodes)}
        seen = {episode: env.reset(seed=first_seed + episode)[0] for episode, env in running.items()}
        returns = [0.0] * episodes
        while running:
            actions, _ = model.predict(np.array([seen[episode] for episode in running]), deterministic=True)
            for episode, action in zip(list(running), actions, strict=True):
                seen[episode], reward, terminated, truncated, _ = running[episode].step(action)
                returns[episode] += float(reward)
                if terminated or truncated:
                    running.pop(episode).close()
        return returns

    class Watch(BaseCallback):
        def _on_step(self) -> bool:
            at_step(self.num_timesteps, score)
            return True

    model.learn(entry.steps, Watch())
    return score
