"""What a learner gives its robots."""

from dataclasses import dataclass

from rtcontrol.robot.contract import Contract
from rtcontrol.robot.values import Vector32

OBSERVATION, NOISE, ACTION, EXTRAS = "observation", "noise", "action", "extras"
"""The names in a training graph. Its other inputs are the weights. It need not have the output `extras`."""


@dataclass(frozen=True)
class PolicyUpdate:
    version: int
    contract: Contract
    graph: bytes | None
    """The ONNX graph, or None where the robot already has it."""
    weights: dict[str, Vector32]
    random_hold_steps: int
    """During the warm-up, how long each random action lasts. 0 afterwards."""
