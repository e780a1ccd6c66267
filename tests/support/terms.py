"""Feeding readings to a robot's observation by hand, and rotation matrices to check it against."""

import numpy as np

from rtcontrol.control.episode import Episode

IMU = {"sensors.imu": {"topic": "imu", "type": "Imu"}}
WISH = {"sensors.wish": {"topic": "cmd_vel", "type": "Twist"}}


def states(description, ticks):
    """x at each tick of an episode. A tick gives values by field, and the `action` that is then chosen."""
    episode = Episode(description, np.zeros(description.actions.command_size))
    seen = []
    for tick in ticks:
        readings = np.zeros(len(description.layout.labels))
        for field, values in tick.items():
            if field != "action":
                readings[description.layout.fields[field]] = values
        seen.append(episode.observe(readings, np.zeros(description.actions.command_size)))
        episode.advance(np.array(tick.get("action", np.zeros(description.actions.size)), np.float32))
    return np.array(seen)


def matrix(axis, angle):
    """Rodrigues' formula."""
    cross = np.cross(np.eye(3), np.divide(axis, np.linalg.norm(axis)))
    return np.eye(3) + np.sin(angle) * cross + (1 - np.cos(angle)) * cross @ cross


def xyzw(axis, angle):
    return np.append(np.divide(axis, np.linalg.norm(axis)) * np.sin(angle / 2), np.cos(angle / 2))
