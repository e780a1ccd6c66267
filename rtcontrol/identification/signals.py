"""Which joints a log tells of, and which of its readings the replay is compared with."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rtcontrol.errors import UserError
from rtcontrol.identification.plant import Plant
from rtcontrol.identification.take import Take
from rtcontrol.simulation.mujoco_actuators import tied_to


class Signal(NamedTuple):
    name: str
    """A joint's, or a tool's axis."""
    source: str
    """As `joints.position`."""
    place: int
    """In the readings."""
    branch: int

    @property
    def is_speed(self) -> bool:
        return self.source.endswith("velocity")


class Signals:
    """A tool's pose stands in for its joints where a log lacks those."""

    def __init__(self, plant: Plant, takes: Sequence[Take]) -> None:
        self._plant = plant
        description = plant.description
        layout = description.layout
        is_logged = np.array([np.isfinite(take.readings).any(0) for take in takes])
        names = {plant.model.joint(joint).name for joint in range(plant.model.njnt)}
        self.places: dict[int, tuple[int | None, int | None]] = {}
        """For each joint of the scene that a sensor reports: where its position and its speed are."""
        for name in (name for joints in layout.joints.values() for name in joints if name in names):
            places = layout.find_joint("position", name), layout.find_joint("velocity", name)
            self.places[plant.scene.joint(name)] = places

        self.all: list[Signal] = []
        self.joints: list[int] = []
        """Those that are fitted."""
        for joint in filter(self._moves_by_itself, self.places):
            for place in self.places[joint]:
                if place is not None and is_logged[:, place].any():
                    self._add(plant.model.joint(joint).name, place, [joint])
        self.tools = []
        for tool, arm in zip(layout.derived, layout.arms.values(), strict=False):
            joints = [plant.scene.joint(name) for name in arm.joints]
            if not is_logged[:, layout.use_joints("position", arm.joints, arm.key)].all():
                self.tools.append(tool)
                for field in "position", "linear_velocity":
                    for axis, place in zip("xyz", layout.find(f"{arm.name}.{field}").tolist(), strict=True):
                        if is_logged[:, place].any():
                            self._add(f"{arm.name}.{axis}", place, joints)
        if not self.all:
            raise UserError(
                "the logs hold no position or speed of any of the scene's joints. Give the robot file a JointState "
                "sensor for them, and use `rtcontrol record --excite`, which logs it"
            )
        self.sources = list(dict.fromkeys(signal.source for signal in self.all))

    def columns(self, source: str) -> list[int]:
        return [column for column, signal in enumerate(self.all) if signal.source == source]

    def _add(self, name: str, place: int, joints: list[int]) -> None:
        source = self._plant.description.layout.labels[place].partition("[")[0]
        self.all.append(Signal(name, source, place, self._plant.branch(joints[0])))
        self.joints += [joint for joint in joints if joint not in self.joints]

    def _moves_by_itself(self, joint: int) -> bool:
        """A gripper closes on contacts, often through a linkage, and a coupled joint follows another."""
        mixes = self._plant.mixes
        if joint in mixes:
            part = mixes[joint][0]
            opens_and_shuts = part.choices and part.spec.interface == "position" and not part.spec.relative
            return not (
                part.spec.is_gripper or (opens_and_shuts and len(self._plant.description.actions.parts) > 1)
            )
        return not tied_to(self._plant.model, joint).keys() & mixes.keys()
