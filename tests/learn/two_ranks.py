"""Run by torchrun: each algorithm's updates on two ranks, whose results go into a folder."""

import sys

import safetensors.torch
import torch
from learn.support import SMALL, WITH_CRITICS, seeing, spaces_for, steps_for, train

from rtcontrol.learn import algorithms
from rtcontrol.learn.algorithm import Algorithm
from rtcontrol.learn.distributed import ranks, team
from rtcontrol.learn.trainer import Trainer

CASES = [*WITH_CRITICS, "clone", "curl"]
NOISE = torch.randn(64, 2, generator=torch.Generator().manual_seed(0))


def make(kind, case):
    name = {"curl": "sac", "clone": "dcac"}.get(case, case)
    values = SMALL | {
        "normalize_observations": True,
        "imitation_weight": int(case in ("dqn", "clone")),
        "clone_updates": 20 * (case == "clone"),
        "conv_strides": [2],
        "conv_channels": 4,
    }
    spaces, steps = seeing() if case == "curl" else (spaces_for(name), steps_for(name))
    values = {
        key: value for key, value in values.items() if key in algorithms.find(name).settings_type.model_fields
    }
    trainer = kind(name, algorithms.configure(name, values, spaces), spaces, 3, "cpu")
    trainer.add(0, steps._replace(top_level=steps.top_level + 1))
    if case == "clone":
        trainer.algorithm.make_room_for_examples(600)
        trainer.algorithm.imitate(-1, steps)
    trainer.at_step(600)
    trainer.metrics()  # before an update has told the other ranks of the level
    return trainer


def gradients_from_given_noise(trainer):
    train(trainer, trainer.algorithm.period)
    networks = trainer.algorithm.named_children()
    return {name: net.gradients for name, net in networks if getattr(net, "gradients", NOISE[:0]).numel()}


def given_noise(algorithm):
    return NOISE.chunk(ranks.count())[ranks.own()]


if __name__ == "__main__":
    with ranks.joined("cpu") as device:
        own_noise = Algorithm.noise
        for case in CASES:
            for Algorithm.noise, part in ((given_noise, "gradients"), (own_noise, "state")):
                if ranks.own():
                    trainer = team.follow(device)
                else:
                    trainer = make(team.Leader, case)
                    results = (
                        gradients_from_given_noise(trainer)
                        if part == "gradients"
                        else train(trainer, 100).state()
                    )
                    results |= {
                        f"metric {name}": torch.tensor(value) for name, value in trainer.metrics().items()
                    }
                    team.dismiss(device)
                if ranks.own():
                    results = trainer.state() if part == "state" else {}
                own = {
                    f"own {name}": torch.tensor(value) for name, value in Trainer._summary(trainer).items()
                }
                safetensors.torch.save_file(results | own, f"{sys.argv[1]}/{case}-{part}-{ranks.own()}")
