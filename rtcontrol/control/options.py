"""What a control loop is for."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class LoopOptions:
    training: bool = False
    """Whether episodes end in a reset on a real robot too. Without it their end is a latched stop there."""
    time_limit: bool = False
    """Whether `episode_seconds` applies."""
    max_steps: int | None = None
    max_episodes: int | None = None
    """Whole ones, that were not discarded."""
    records: Literal["person", "controller", "function", "excitation"] | None = None
    """Whose actions are recorded, where there is no policy."""
    demonstrator: str | None = None
    """The function that is recorded, as `FILE.py:NAME`."""
    shadow: bool = False
    arm: bool = False
    """Whether to arm without being asked, as soon as nothing stands in the way."""
    simulated: bool = False
    """Whether the robot is the run's own simulator, which a reset brings back from any state."""
    clear_faults: bool = False
    """Whether to clear faults and arm again unasked: only ever with the run's own simulator."""
    stops_thrashing: bool = False
    """Whether a policy that throws its commands back and forth is a fault. One that explores is meant to."""
    uses_modes: bool = False
    """Whether the robot file's `modes` apply. Without it, the policy runs alone."""
    top_level: int = 0
    """Of the curriculum, as an earlier start left it."""
    seed: int = 0
