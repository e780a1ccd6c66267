"""A task for a walking robot: go straight ahead at a set speed. The reward is that of most trainers of gaits."""

import math

import numpy as np

from rtcontrol import State, Task

SPEED = 1.0
"""In m/s. The policy must be asked for the same."""
_TOLERANCE = 0.25


class TrackSpeed(Task):
    def reward(self, before: State, command: np.ndarray, after: State) -> float:
        forward, sideways, _ = after["odom.linear_velocity"]
        yaw_rate = after["odom.angular_velocity"][2]
        speed_error = (forward - SPEED) ** 2 + sideways**2
        return math.exp(-speed_error / _TOLERANCE) + 0.5 * math.exp(-(yaw_rate**2) / _TOLERANCE)

    def start_pose(self, rng: np.random.Generator) -> dict[str, float]:
        """In simulation, so that no two episodes are alike."""
        pose = self.robot.default_pose + rng.uniform(-0.1, 0.1, len(self.robot.joints))
        return dict(zip(self.robot.joints, pose.tolist(), strict=True))
