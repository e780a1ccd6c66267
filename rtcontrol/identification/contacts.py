"""Leaving out the motion that forces from outside have shaped, which no replay of commands can know."""

from collections import Counter
from collections.abc import Callable, Sequence

import mujoco
import numpy as np

from rtcontrol.config.values import Vector
from rtcontrol.errors import UserError
from rtcontrol.identification.pieces import Piece
from rtcontrol.identification.plant import Plant
from rtcontrol.identification.take import Take

_STILL_RADIANS_A_SECOND = 0.05
_SAME_TILT = 0.1
_HANG = "Hang it with its base held still and its limbs free, and record again. In simulation, add --set sim.hang=true"


def while_hanging(plant: Plant, takes: Sequence[Take], notify: Callable[[str], None]) -> list[Take]:
    """The takes in which a floating base was held still. The plant's gravity is turned to how it was held."""
    if plant.base is None:
        return list(takes)
    frames = _frames_on_the_base(plant)
    turning = [_turning(plant, take, list(frames)) for take in takes]
    for source in dict.fromkeys(
        take.source for take, rate in zip(takes, turning, strict=True) if rate is None
    ):
        notify(
            f"{source} does not tell whether the base moved, and is taken to be of a robot that hangs. "
            "If it stood, the log has contacts that the fit cannot know, and the result is wrong"
        )
    still = [take for take, rate in zip(takes, turning, strict=True) if (rate or 0) < _STILL_RADIANS_A_SECOND]
    if not still:
        raise UserError(
            f"the robot's base turns at {min(filter(None, turning)):.2f} rad/s or more in the logs, so they have "
            f"contacts with the ground, or a swinging, that the fit cannot know. {_HANG}"
        )
    downs = [_down(plant, take, frames) for take in still]
    longest = downs[int(np.argmax([take.seconds for take in still]))]
    kept = [
        take for take, down in zip(still, downs, strict=True) if np.linalg.norm(down - longest) < _SAME_TILT
    ]
    gravity = plant.model.opt.gravity
    if np.linalg.norm(longest * np.linalg.norm(gravity) - gravity) > _SAME_TILT * np.linalg.norm(gravity):
        gravity[:] = longest * np.linalg.norm(gravity)
    if len(kept) < len(takes):
        seconds = sum(take.seconds for take in takes) - sum(take.seconds for take in kept)
        notify(
            f"{seconds:.0f} s are left out: the base moved or was tilted, by contacts that the fit cannot know"
        )
    return kept


def _frames_on_the_base(plant: Plant) -> dict[str, np.ndarray]:
    """Each such sensor's rotation, at the scene's start."""
    model = plant.model
    data = plant.data
    data.qpos[:] = plant.start_pose
    mujoco.mj_kinematics(model, data)
    frames = {}
    for name, sensor in plant.description.robot.sensors.items():
        if f"{name}.angular_velocity" in plant.description.layout.fields:
            site = mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_SITE, sensor.site or "")
            if site < 0:
                frames[name] = data.xmat[plant.base].reshape(3, 3).copy()
            elif model.body_weldid[model.site_bodyid[site]] == plant.base:
                frames[name] = data.site_xmat[site].reshape(3, 3).copy()
    return frames


def _turning(plant: Plant, take: Take, sensors: list[str]) -> float | None:
    """The base's usual angular speed. Successive readings are multiplied, in which a gyro's noise cancels."""
    for sensor in sensors:
        speeds = take.readings[:, plant.description.layout.fields[f"{sensor}.angular_velocity"]]
        products = (speeds[1:] * speeds[:-1]).sum(1)
        if np.isfinite(products).any():
            chance = 3 * np.nanstd(products) / np.sqrt(len(products))
            return float(
                np.sqrt(max(0.0, np.nanmean(products) - min(chance, np.nanvar(speeds, 0).sum() / 10)))
            )
    return None


def _down(plant: Plant, take: Take, frames: dict[str, np.ndarray]) -> Vector:
    logged = (frames[sensor] @ down for sensor, down in take.down.items() if sensor in frames)
    down = next((one for one in logged if np.linalg.norm(one) > 0.5), plant.model.opt.gravity)
    return down / (np.linalg.norm(down) or 1.0)


def without_contacts(
    plant: Plant, joints: list[int], pieces: Sequence[Piece], notify: Callable[[str], None]
) -> list[Piece]:
    """The pieces in whose poses the robot touches neither itself nor anything fixed in the scene."""
    model = plant.model
    movers = np.zeros(model.nbody, int)
    """For each body, the nearest one at or above it that has a fitted joint."""
    for body in range(1, model.nbody):
        movers[body] = body if body in model.jnt_bodyid[joints] else movers[model.body_parentid[body]]
    is_robot = np.isin(model.body_rootid, model.body_rootid[model.jnt_bodyid[joints]])
    is_loose = ~is_robot & (model.body_weldid > 0) & (model.body_mocapid[model.body_rootid] < 0)
    if plant.base is None and is_loose.any():
        notify(
            f"no log tells where '{_name(plant, int(is_loose.argmax()))}' was, so the fit cannot know any contacts "
            "with it. Record the robot in free space"
        )
    counts = is_robot if plant.base else is_robot | (model.body_weldid == 0)

    def touch(piece: Piece) -> str | None:
        for pose in piece.poses[np.isfinite(piece.poses).all(1)]:
            plant.data.qpos[:] = pose
            mujoco.mj_kinematics(model, plant.data)
            mujoco.mj_collision(model, plant.data)
            contacts = plant.data.contact
            for bodies in model.geom_bodyid[contacts.geom[contacts.dist < contacts.includemargin]].tolist():
                if counts[bodies].all() and movers[bodies[0]] != movers[bodies[1]]:
                    return " and ".join(f"'{_name(plant, body)}'" for body in bodies)
        return None

    flags = model.opt.disableflags
    model.opt.disableflags = plant.own_flags
    touches = [touch(piece) for piece in pieces]
    model.opt.disableflags = flags
    for pair, _ in Counter(filter(None, touches)).most_common(1):
        notify(
            f"{sum(map(bool, touches))} of {len(pieces)} pieces are left out, as they have contacts that the fit "
            f"cannot know, most of them between {pair}"
        )
    return [piece for piece, touched in zip(pieces, touches, strict=True) if not touched]


def _name(plant: Plant, body: int) -> str:
    return str(plant.model.body(body).name or f"body {body}")
