"""Whole updates a second, sampling included, beside Stable-Baselines3, SBX and the matrix products alone.

    python benchmarks/learner.py [--algo sac] [--device cuda] [--bfloat16]

Each contender lives in a process of its own, with one thread on the same core. They take turns, so that a
ratio compares neighbouring seconds. All have the same networks, batch and replay contents. A peer that is not
installed (the `bench` extra) is left out.
"""

import argparse
import importlib.metadata
import importlib.util
import json
import os
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import common

import numpy as np

STEPS = 100_000
CHUNK = 20  # updates between two looks at the clock; even, because td3 alternates
ROLLOUT, EPOCHS = 2048, 10  # ours includes its values and GAE, which the peer computes apart from `train`
AS_THE_PEERS = {
    "dqn": {"double": False, "dueling": False, "priority_exponent": 0, "n_step": 1},
    "ppo": {"rollout_steps": ROLLOUT, "epochs": EPOCHS, "normalize_observations": False},
}
FULL_DQN = "rtcontrol, double, dueling, prioritised and 3-step"
ALGORITHMS = ["sac", "rtac", "td3", "ddpg", "dqn", "ppo"]
OURS, FLOOR = "rtcontrol", "matrix products alone"
FLOAT32, BFLOAT16 = "rtcontrol, float32", "rtcontrol, bfloat16"
SB3, SBX, SBX_CHUNKED = "Stable-Baselines3", "SBX", f"SBX, {CHUNK} updates a call"

Chunk = Callable[[], int | None]
"""Makes CHUNK updates, or returns how many it made."""


def steps(options: argparse.Namespace) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """STEPS + 1 observations, with the actions and rewards between them."""
    random = np.random.default_rng(0)
    observations = random.standard_normal((STEPS + 1, options.observations), np.float32)
    actions = random.uniform(-1, 1, (STEPS, options.actions)).astype(np.float32)
    return observations, actions, observations[:-1, 0] * actions[:, 0]


def repeated(update: Callable[[], object], device: str) -> Chunk:
    import torch

    def chunk() -> None:
        for _ in range(CHUNK):
            update()
        if device != "cpu":
            torch.cuda.synchronize()

    return chunk


def ours(algo: str, options: argparse.Namespace, changes: dict[str, Any]) -> Chunk:
    from rtcontrol.config.spaces import ActionCopy, Spaces
    from rtcontrol.learn.accelerate.machine import tune_process
    from rtcontrol.learn.algorithms import configure
    from rtcontrol.learn.replay.memory import Transitions
    from rtcontrol.learn.trainer import Trainer

    tune_process()
    newest = ActionCopy(options.observations - options.actions, (1.0,) * options.actions)
    spaces = Spaces(
        options.observations, options.actions, 1, 50.0, (newest,), (options.actions,) * (algo == "dqn")
    )
    values = {"hidden": options.hidden, "batch_size": options.batch, "replay_size": STEPS, "lr": 3e-4}
    settings = configure(algo, values | AS_THE_PEERS.get(algo, {}) | changes, spaces)
    trainer = Trainer(algo, settings, spaces, 0, options.device)
    observations, actions, rewards = steps(options)
    never = np.zeros(STEPS, bool)
    if algo == "dqn":
        actions = np.eye(options.actions, dtype=np.float32)[actions.argmax(1)]
    stored = Transitions.plain(observations[:-1], actions, rewards, observations[1:], never, ~never)
    if algo == "ppo":
        log_prob = -0.5 * (actions**2 + np.log(2 * np.pi)).sum(1)
        stored = stored._replace(
            extras=np.column_stack([actions, log_prob]), policy_version=stored.episode + 1
        )
        stored = stored.rows(slice(ROLLOUT))

    def update() -> None:
        if not trainer.memory.updates_ready():
            trainer.add(0, stored)
        trainer.update()

    update()
    for warning in trainer.warnings():
        print(warning, file=sys.stderr)
    return repeated(update, options.device)


def peer(library: str, algo: str, options: argparse.Namespace, **extra: Any) -> Any:
    import gymnasium
    from stable_baselines3.common.logger import Logger

    class Shapes(gymnasium.Env):
        observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (options.observations,))
        action_space = gymnasium.spaces.Box(-1, 1, (options.actions,))
        if algo == "dqn":
            action_space = gymnasium.spaces.Discrete(options.actions)

    model = getattr(importlib.import_module(library), algo.upper())(
        "MlpPolicy",
        Shapes(),
        learning_rate=3e-4,
        batch_size=options.batch,
        policy_kwargs={"net_arch": options.hidden},
        **({"n_steps": ROLLOUT, "n_epochs": EPOCHS} if algo == "ppo" else {"buffer_size": STEPS}),
        seed=0,
        **extra,
    )
    model.set_logger(Logger(None, []))
    observations, actions, rewards = steps(options)
    if algo == "ppo":
        rollout = model.rollout_buffer
        rollout.observations[:, 0], rollout.actions[:, 0] = observations[:ROLLOUT], actions[:ROLLOUT]
        rollout.log_probs[:, 0] = -0.5 * (actions[:ROLLOUT] ** 2 + np.log(2 * np.pi)).sum(1)
        rollout.advantages[:, 0] = rollout.returns[:, 0] = rewards[:ROLLOUT]
        rollout.full = True
        return model
    replay, actions = model.replay_buffer, actions.argmax(1)[:, None] if algo == "dqn" else actions
    replay.observations[:, 0], replay.next_observations[:, 0] = observations[:-1], observations[1:]
    replay.actions[:, 0], replay.rewards[:, 0], replay.full = actions, rewards, True
    return model


def stable_baselines(algo: str, options: argparse.Namespace) -> Chunk:
    model = peer("stable_baselines3", algo, options, device=options.device)
    if algo == "ppo":
        return lambda: model.train() or EPOCHS * -(-ROLLOUT // options.batch)
    return repeated(lambda: model.train(gradient_steps=1, batch_size=options.batch), options.device)


def sbx(algo: str, options: argparse.Namespace, per_call: int) -> Chunk:
    import jax

    model = peer("sbx", algo, options)

    def chunk() -> None:
        for _ in range(CHUNK // per_call):
            model.train(gradient_steps=per_call, batch_size=options.batch)
        jax.block_until_ready((model.policy.qf_state, model.policy.actor_state))

    return chunk


def floor(algo: str, options: argparse.Namespace) -> Chunk:
    """The products between hidden layers that an update needs, in float32, and nothing else."""
    import torch

    # A forward pass is one product a layer; backward is one to reach the input and one more to learn.
    # sac:  actor 1 + 3, two targets 1 each, two critics 3 + 2 each.   rtac: the same, with one actor pass.
    # td3:  target actor 1, two targets 1 each, two critics 3 each; every second update, actor 3 and Q₁ 2.
    # ddpg: two targets 1 each, critic 3 + 2, actor 3.   dqn: target 1, critic 3.   ppo: actor and critic 3 each.
    count = {"sac": 16, "rtac": 15, "td3": 11.5, "ddpg": 10, "dqn": 4, "ppo": 6}[algo]
    shapes = [((options.batch, a), (a, b), (options.batch, b)) for a, b in pairwise(options.hidden)]
    layers = [[torch.randn(shape, device=options.device) for shape in layer] for layer in shapes]

    def chunk() -> None:
        for _ in range(round(count * CHUNK)):
            for x, weight, out in layers:
                torch.mm(x, weight, out=out)
        if options.device != "cpu":
            torch.cuda.synchronize()

    return chunk


CONTENDERS: dict[str, Callable[[str, argparse.Namespace], Chunk]] = {
    OURS: lambda algo, options: ours(algo, options, {}),
    FULL_DQN: lambda algo, options: ours(
        algo, options, {"double": True, "dueling": True, "priority_exponent": 0.6, "n_step": 3}
    ),
    FLOAT32: lambda algo, options: ours(algo, options, {"precision": "float32"}),
    BFLOAT16: lambda algo, options: ours(algo, options, {"precision": "bfloat16"}),
    SB3: stable_baselines,
    SBX: lambda algo, options: sbx(algo, options, 1),
    SBX_CHUNKED: lambda algo, options: sbx(algo, options, CHUNK),
    FLOOR: floor,
}


def serve(options: argparse.Namespace) -> None:
    """Answer each line on standard input with one timed turn."""
    if hasattr(os, "sched_setaffinity"):  # XLA has no switch that holds all its pools to one thread
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    chunk = CONTENDERS[options.serve](options.algo[0], options)
    for _ in range(2):
        chunk()
    print("{}", flush=True)
    for _ in sys.stdin:
        start, updates = time.perf_counter(), 0
        while time.perf_counter() - start < options.seconds:
            updates += chunk() or CHUNK
        rate = updates / (time.perf_counter() - start)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        print(json.dumps({"rate": rate, "peak_mb": peak / 1e6}), flush=True)


def race(algo: str, contenders: list[str], rounds: int) -> dict[str, list[dict[str, float]]]:
    workers: dict[str, Any] = {}
    environment = os.environ | {"OMP_NUM_THREADS": "1", "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}

    def answer(name: str) -> dict[str, float]:
        return json.loads(workers[name].stdout.readline() or sys.exit(f"{name} failed: see above"))

    try:
        for name in contenders:
            command = [sys.executable, *sys.argv, "--algo", algo, "--serve", name]
            pipe = subprocess.PIPE
            workers[name] = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env=environment)
            answer(name)
        turns: dict[str, list[dict[str, float]]] = {name: [] for name in contenders}
        for _ in range(rounds):
            for name, worker in workers.items():
                print(file=worker.stdin, flush=True)
                turns[name].append(answer(name))
        return turns
    finally:
        for worker in workers.values():
            worker.kill()
            worker.wait()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--algo", nargs="+", default=ALGORITHMS, choices=ALGORITHMS)
    parser.add_argument("--observations", type=int, default=23)
    parser.add_argument("--actions", type=int, default=6)
    parser.add_argument("--hidden", type=int, nargs="+", default=[256, 256])
    parser.add_argument("--batch", type=int, default=256)
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"])
    parser.add_argument("--bfloat16", action="store_true", help="time each algo.precision, beside auto")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=1.0, help="the length of a turn")
    parser.add_argument("--serve", help=argparse.SUPPRESS)
    options = common.options(parser, algo=["sac", "ppo"], hidden=[16, 16], rounds=1, seconds=0.01)
    if options.serve:
        return serve(options)

    peers, packages = [], ["torch"]
    if importlib.util.find_spec("stable_baselines3"):
        peers, packages = [SB3], [*packages, "stable-baselines3"]
    if importlib.util.find_spec("sbx"):
        peers, packages = [*peers, SBX, SBX_CHUNKED], [*packages, "sbx-rl", "jax"]
    if options.device == "cpu":
        os.environ["JAX_PLATFORMS"] = "cpu"
    print(", ".join(f"{package} {importlib.metadata.version(package)}" for package in packages))
    print(
        f"{options.observations} observations, {options.actions} actions, hidden {options.hidden}, "
        f"batch {options.batch}, {options.device}; medians of {options.rounds} turns, with their range\n"
    )
    print("| Algorithm | Contender | Updates/s | rtcontrol ÷ this | Peak MB |\n|---|---|---|---|---|")
    for algo in options.algo:
        contenders = [OURS, *([FLOAT32, BFLOAT16] if options.bfloat16 else []), *[FULL_DQN] * (algo == "dqn")]
        contenders += (
            peers if algo in ("sac", "td3") else [] if algo == "rtac" else [n for n in peers if n == SB3]
        )
        turns = race(algo, [*contenders, *([FLOOR] if len(options.hidden) > 1 else [])], options.rounds)
        for name, results in turns.items():
            rates = [turn["rate"] for turn in results]
            ratios = [mine["rate"] / rate for mine, rate in zip(turns[OURS], rates, strict=True)]
            print(
                f"| {algo} | {name} | {statistics.median(rates):.0f} ({min(rates):.0f}–{max(rates):.0f}) "
                f"| {statistics.median(ratios):.2f} ({min(ratios):.2f}–{max(ratios):.2f}) "
                f"| {results[-1]['peak_mb']:.0f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
