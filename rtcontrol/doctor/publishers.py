"""Publishers that disagree about a joint. Those that share the joints out between them are fine."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from rtcontrol.doctor.finding import Finding, error, warning

_SMALLEST_DISAGREEMENT = 0.02
_SMALLEST_GLITCH = 0.1
"""With one publisher, less than this is its noise."""
_FEWEST_FLIPS = 3


class Agreement:
    """A message does not say who sent it, so a disagreement shows as a position that flips back and forth."""

    def __init__(self, joints: list[str]) -> None:
        self._joints = joints
        self._positions: defaultdict[str, list[float]] = defaultdict(list)

    def hear(self, message: Any) -> None:
        for joint, position in zip(message.name, message.position, strict=False):
            if joint in self._joints and math.isfinite(position):
                self._positions[joint].append(position)

    def findings(self, what: str, topic: str, publishers: list[str]) -> Iterator[Finding]:
        smallest = _SMALLEST_DISAGREEMENT if len(publishers) > 1 else _SMALLEST_GLITCH
        flips = {joint: _flip(positions, smallest) for joint, positions in self._positions.items()}
        joints = ", ".join(
            f"'{joint}' ({flip[0]:.3g} and {flip[1]:.3g})" for joint, flip in flips.items() if flip
        )
        if joints and len(publishers) > 1:
            yield error(
                "publishers",
                f"{what}: {' and '.join(sorted(publishers))} publish {topic}, and disagree about {joints}",
                "end the one that is not the driver. A joint_state_publisher, as for RViz, sends zeros",
            )
        elif joints:
            yield warning(
                "publishers",
                f"{what}: {topic} flips between two positions of {joints}",
                "mend the encoder or the driver: readings that keep jumping stop the robot",
            )


def _flip(positions: list[float], smallest: float) -> tuple[float, float] | None:
    """Two values between which these keep jumping, if they do."""
    steps = (np.diff(positions) + math.pi) % math.tau - math.pi  # an angle may wrap
    large = np.flatnonzero(np.abs(steps) > smallest)
    there, back = steps[large[:-1]], steps[large[1:]]
    flips = large[:-1][np.abs(there + back) < 0.5 * np.abs(there)]
    if len(flips) < max(_FEWEST_FLIPS, len(large) / 4):  # a joint that swings reverses too, but seldom
        return None
    return positions[flips[-1]], positions[flips[-1] + 1]
