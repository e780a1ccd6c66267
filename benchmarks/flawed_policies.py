"""Two policies that almost work, each with its robot: the Go1's on a changed Go1, and a chunked clone for arm-lift."""

from pathlib import Path

import common

import mujoco
import numpy as np
import torch
from lifting import DEMONSTRATOR
from training_runs import rtcontrol

from rtcontrol.catalog import find_robot
from rtcontrol.config.yaml_text import dump_yaml
from rtcontrol.runs.datasets import read_dataset
from rtcontrol.runs.datasets.blocks import unbroken

PAYLOAD_KG = 11.0
WEAK_LEG = "RL"
WEAK_SHARE = 0.4
"""Of the leg's gains and torques."""
DEMONSTRATIONS = 20
CHUNK_TICKS = 10
CHUNK_LATENCY_MS = 100
_CLONE_UPDATES = 3000


def write_go1(folder: Path, is_changed: bool = True) -> Path:
    """The robot file of a Go1 that is to walk at 1 m/s, with a payload and one weak leg if it is changed."""
    folder.mkdir(parents=True, exist_ok=True)
    spec = mujoco.MjSpec.from_file(str(common.GO1 / "scene.xml"))
    if is_changed:
        payload = spec.body("trunk").add_body(name="payload", pos=[0, 0, 0.08])
        box = mujoco.mjtGeom.mjGEOM_BOX
        payload.add_geom(type=box, size=[0.1, 0.06, 0.03], mass=PAYLOAD_KG, contype=0, conaffinity=0)
        for motor in spec.actuators:
            if motor.name.startswith(WEAK_LEG):
                motor.gainprm *= WEAK_SHARE
                motor.biasprm *= WEAK_SHARE
                motor.forcerange *= WEAK_SHARE
    (folder / "scene.xml").write_text(spec.to_xml())
    task = f"{common.ROOT / 'examples' / 'track_speed.py'}:TrackSpeed"
    (folder / "robot.yaml").write_text(
        dump_yaml({"extends": "go1", "task": task, "sim": {"scene": "scene.xml"}})
    )
    return folder / "robot.yaml"


def write_chunked_lift(folder: Path, seed: int) -> Path:
    """The robot file of arm-lift that names a chunked clone. The demonstrations go into `demos` beside it."""
    words = f"--policy={DEMONSTRATOR}", f"--episodes={DEMONSTRATIONS}", f"--seed={100 * seed}"
    rtcontrol("record", "arm-lift", "--lockstep", *words, f"--out={folder / 'demos'}")
    states, chunks = _examples(folder / "demos")
    torch.manual_seed(seed)
    clone = _ChunkedClone(states, chunks.shape[-1])
    optimizer = torch.optim.AdamW(clone.parameters(), 1e-3)
    for _ in range(_CLONE_UPDATES):
        rows = torch.randint(len(states), (128,))
        optimizer.zero_grad()
        (clone(states[rows]) - chunks[rows]).abs().mean().backward()
        optimizer.step()
    torch.onnx.export(clone, (states[:1],), folder / "chunks.onnx", dynamo=False)
    policy = {"file": "chunks.onnx", "latency_ms": CHUNK_LATENCY_MS}
    (folder / "robot.yaml").write_text(
        dump_yaml({"extends": "arm-lift", "action_history": 1, "policy": policy})
    )
    return folder / "robot.yaml"


def _examples(demos: Path) -> tuple[torch.Tensor, torch.Tensor]:
    """Each x, and the actions from there on. An episode's last action fills up its last chunks."""
    states = []
    chunks = []
    for _, records, _ in read_dataset(str(demos), find_robot("arm-lift", {}), print):
        for episode in unbroken(records):
            ticks = np.arange(len(episode))[:, None] + np.arange(CHUNK_TICKS)
            states.append(episode["observation"])
            chunks.append(episode["action"][np.minimum(ticks, len(episode) - 1)])
    return torch.tensor(np.concatenate(states)), torch.tensor(np.concatenate(chunks))


class _ChunkedClone(torch.nn.Module):
    def __init__(self, states: torch.Tensor, action_size: int) -> None:
        super().__init__()
        self.register_buffer("mean", states.mean(0))
        self.register_buffer("std", states.std(0).clamp(min=1e-3))
        self.layers = torch.nn.Sequential(
            torch.nn.Linear(states.shape[1], 256),
            torch.nn.ReLU(),
            torch.nn.Linear(256, 256),
            torch.nn.ReLU(),
            torch.nn.Linear(256, CHUNK_TICKS * action_size),
            torch.nn.Unflatten(1, (CHUNK_TICKS, action_size)),
        )

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.layers((x - self.mean) / self.std).clamp(-1, 1)
