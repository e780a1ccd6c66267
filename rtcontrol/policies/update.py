"""What a learner gives its robots."""

from dataclasses import dataclass

from rtcontrol.config.contract import Contract
from rtcontrol.config.values import Vector32

# The names in a training graph. Its other inputs are the weights.
OBSERVATION = "observation"
NOISE = "noise"
ACTION = "action"
# It may have these too. The past is zeros as an episode begins, and then what the last call gave.
IMAGE = "image"
PAST = "past"
EXTRAS = "extras"
NEXT_PAST = "next_past"
OPSET = 17
"""The newest that the ONNX Runtime of older robots reads."""


@dataclass(frozen=True)
class PolicyUpdate:
    version: int
    contract: Contract
    graph: bytes | None
    """The ONNX graph, or None where the robot already has it."""
    weights: dict[str, Vector32]
    random_hold_steps: int
    """During the warm-up, how long each random action lasts. 0 afterwards."""
    noise_correlation: float = 0.0
    """Between one draw of a continuous value's noise and the next."""
