"""One action on one core, and what replay holds for a camera, with default settings."""

import statistics
import time
from functools import partial

import common

import numpy as np
import psutil

from rtcontrol.catalog import find_robot
from rtcontrol.config.contract import contract_of
from rtcontrol.learn.accelerate.machine import tune_process
from rtcontrol.learn.algorithms import configure
from rtcontrol.learn.replay.memory import Transitions
from rtcontrol.learn.trainer import Trainer
from rtcontrol.policies.freeze import freeze
from rtcontrol.policies.policy_file import example_image, load_policy
from rtcontrol.policies.training_policy import TrainingPolicy
from rtcontrol.policies.update import PolicyUpdate

IN_COLOUR = {"observation.0.resize": [84, 84], "observation.0.as": None}
CASES = {
    "`history-sac`, `rover`": ("rover", {}, "history-sac", {}),
    "`history-sac`, `rover`, 3 layers of width 128": (
        "rover",
        {},
        "history-sac",
        {"layers": 3, "width": 128},
    ),
    "`diffusion-ql`, `rover`": ("rover", {}, "diffusion-ql", {}),
    "`sac`, 3 colour frames of 84×84, cropped to 71": ("pendulum-pixels", IN_COLOUR, "sac", {}),
    "`sac`, 3 colour frames of 84×84, uncropped": ("pendulum-pixels", IN_COLOUR, "sac", {"crop_share": 1}),
}
EPISODE = 250


def milliseconds(work: partial[object], repeats: int) -> str:
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return f"{statistics.median(times) * 1e3:.2f} ms"


def inference(
    robot: str, changes: dict[str, object], name: str, values: dict[str, object], repeats: int
) -> list[str]:
    description = find_robot(robot, changes)
    spaces = description.spaces
    trainer = Trainer(name, configure(name, values | {"replay_size": 1}, spaces), spaces, 0, "cpu")
    update = PolicyUpdate(1, contract_of(description), trainer.policy_graph(), trainer.policy_weights(), 0)
    training = TrainingPolicy(description, 0)
    training.apply(update, 0.0)
    with common.scratch() as folder:
        (folder / "policy.onnx").write_bytes(freeze(update.graph, update, "")[0])
        deployed = load_policy(folder / "policy.onnx", description)
    inputs = np.ones(spaces.observation_size, np.float32), example_image(spaces.image_shape, 0)
    return [milliseconds(partial(policy.act, *inputs), repeats) for policy in (deployed, training)]


def replay_memory(steps: int) -> list[str]:
    """How much the process grows as a replay is filled twice over."""
    spaces = find_robot("pendulum-pixels", IN_COLOUR).spaces
    frames = np.ones((EPISODE, np.prod(spaces.frame)), np.uint8)
    x, never = np.zeros((EPISODE, spaces.observation_size), np.float32), np.zeros(EPISODE, bool)
    episode = Transitions.plain(x, x[:, : spaces.action_size], x[:, 0], x, never, np.arange(EPISODE) > 0)
    trainer = Trainer("sac", configure("sac", {"replay_size": steps}, spaces), spaces, 0, "cpu")
    before = psutil.Process().memory_info().rss
    for _ in range(2 * steps // EPISODE):
        trainer.add(0, episode._replace(frame=frames, next_frame=frames))
    grown, raw = psutil.Process().memory_info().rss - before, len(trainer.memory) * frames.shape[1]
    return [f"{len(trainer.memory):,}", f"{raw / 1e6:.0f} MB", f"{grown / 1e6:.0f} MB ({grown / raw:.2f}×)"]


if __name__ == "__main__":
    quick = common.options().quick
    tune_process()
    common.table(
        "Replay of 84×84 colour frames",
        ["Steps", "Raw frames", "Resident memory"],
        [replay_memory(EPISODE if quick else 20_000)],
    )
    rows = ([title, *inference(*case, 2 if quick else 500)] for title, case in CASES.items())
    common.table("One action, median", ["Policy", "Deployed", "While training"], rows)
