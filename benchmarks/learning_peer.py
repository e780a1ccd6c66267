"""One learning run of Stable-Baselines3."""

import itertools
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
import stable_baselines3
from learning_delay import Delayed
from learning_suites import Entry, Score
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.noise import NormalActionNoise

from rtcontrol.learn.accelerate.machine import tune_process


def train(entry: Entry, seed: int, at_step: Callable[[int, Score], bool]) -> Score:
    def make() -> gymnasium.Env:
        env = gymnasium.make(entry.task)
        return Delayed(env, entry.delay, entry.latency_ms) if entry.delay else env

    tune_process()
    arguments: dict[str, Any] = dict(entry.settings)
    envs = make_vec_env(make, arguments.pop("n_envs", 1), seed)
    hold_seconds = arguments.pop("warmup_hold_seconds", 0)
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
    if hold_seconds:
        draws, hold = (
            (sample() for sample in itertools.repeat(model.action_space.sample)),
            max(1, round(hold_seconds / envs.get_attr("dt")[0])),
        )
        model.action_space.sample = itertools.chain.from_iterable([draw] * hold for draw in draws).__next__

    def score(episodes: int, first_seed: int) -> list[float]:
        running = {episode: make() for episode in range(episodes)}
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
            return not at_step(self.num_timesteps, score)

    model.learn(entry.steps, Watch())
    return score
