"""Which of a dataset's features are the robot's readings, cameras and commands, and in what units."""

import math
from typing import NamedTuple

import numpy as np

from rtcontrol.config.description import Description
from rtcontrol.config.schema.dataset import Dataset, DatasetJoint
from rtcontrol.errors import UserError, unknown
from rtcontrol.runs.datasets.lerobot.frames import Frames
from rtcontrol.runs.datasets.lerobot.metadata import Metadata
from rtcontrol.runs.datasets.playback import must_be_recorded

ACTION = "action"
STATE = "observation.state"
IMAGES = "observation.images."
_UNITS = {"radians": 1.0, "degrees": math.pi / 180, "metres": 1.0, "millimetres": 1e-3}
_ENDINGS = {
    "position": (".pos", ".position"),
    "velocity": (".vel", ".velocity"),
    "effort": (".effort", ".torque"),
}


class Column(NamedTuple):
    """One of the robot's values is `offset` + `scale` · the feature's value at `place`."""

    feature: str
    place: int
    scale: float = 1.0
    offset: float = 0.0


class FeatureMap:
    """Raises UserError where the dataset lacks what the robot reads."""

    def __init__(self, metadata: Metadata, description: Description) -> None:
        robot = description.robot
        self._description = description
        self._layout = description.layout
        self._file = metadata.file
        self._features = metadata.info.features
        self._fps = metadata.info.fps
        self._settings = robot.dataset or Dataset()
        self._stated = self._settings.features or {}
        self._camera_names = list(description.images.channels) if description.images else []
        self._fields = [f"{name}.{field}" for name, one in robot.sensors.items() for field in one.kind.fields]
        self._check_keys()
        self.cameras = {name: self._camera(name) for name in self._camera_names}
        """Each camera's feature."""
        self._commands = self._command_columns()
        self._readings: dict[int, Column] = {}
        for field in self._fields:
            self._readings |= self._field_columns(field)
        self.differenced = self._missing_speeds()
        """For each joint's speed that the dataset lacks, the place of its position in the readings."""
        self.sensors = [name for name in robot.sensors if name not in self.cameras and self._is_fed(name)]
        """Those that get a reading from each row. Other optional ones stay silent."""

    @property
    def numeric_features(self) -> list[str]:
        return [column.feature for column in (*self._commands.values(), *self._readings.values())]

    def readings(self, frames: Frames) -> np.ndarray:
        """(n + 1, readings), with NaN for what the dataset lacks. Nothing follows the last row, so it repeats.

        A feature named `next.` tells what its row's action led to, and so is read one row later.
        """
        values = self._gathered(frames, self._readings, len(self._layout.labels))
        values = np.vstack((values, values[-1:]))
        for place, column in self._readings.items():
            if column.feature.startswith("next."):
                values[:, place] = np.append(0.0, values[:-1, place])
        for speed, position in self.differenced.items():  # backwards, or x would give the action away
            values[:, speed] = np.diff(values[:, position], prepend=values[0, position]) * self._fps
        return values

    def commands(self, frames: Frames) -> np.ndarray:
        """(n, joints). A part with choices gets the nearest, as a person's hand on a gripper passes through all."""
        actions = self._description.actions
        values = self._gathered(frames, self._commands, actions.command_size)
        for place, joint in enumerate(actions.joints):
            low = actions.low[place]
            high = actions.high[place]
            is_far = np.abs(values[:, place] - (low + high) / 2) > 5 * (high - low)
            if is_far.any() and high > low:
                raise UserError(
                    f"{frames.place(int(is_far.argmax()))}: '{self._commands[place].feature}' comes to "
                    f"{values[is_far, place][0]:.4g} for '{joint}', far outside its {low:g}..{high:g}. If the "
                    "dataset has other units, state them, as in `dataset: {unit: degrees}`"
                )
        for part in actions.parts:
            if part.choices and not part.spec.relative:
                targets = np.array(list(part.choices.values()))
                values[:, part.place] = targets[
                    [part.nearest_action(row).argmax() for row in values[:, part.place]]
                ]
        return values

    def _gathered(self, frames: Frames, columns: dict[int, Column], size: int) -> np.ndarray:
        values = np.full((len(frames), size), np.nan)
        for feature in dict.fromkeys(column.feature for column in columns.values()):
            own = {place: column for place, column in columns.items() if column.feature == feature}
            _, places, scales, offsets = zip(*own.values(), strict=True)
            values[:, list(own)] = (
                frames.numbers(feature, self._width(feature), list(places)) * scales + offsets
            )
        return values

    def _check_keys(self) -> None:
        targets = [ACTION, *self._fields, *(f"{name}.image" for name in self._camera_names)]
        for target, stated in self._stated.items():
            key = f"dataset.features.{target}"
            if target not in targets:
                raise UserError(f"dataset.features: {unknown('field', target, targets)}")
            is_camera = target.partition(".")[0] in self._camera_names
            fitting = [name for name, feature in self._features.items() if feature.is_picture == is_camera]
            if stated.source not in fitting:
                raise UserError(f"{key}.from: in {self._file}, {unknown('feature', stated.source, fitting)}")
            if max(stated.select or [0]) >= self._width(stated.source):
                raise UserError(
                    f"{key}.select: '{stated.source}' has only {self._width(stated.source)} values"
                )
        joints = {
            *self._description.actions.joints,
            *(j for own in self._layout.joints.values() for j in own),
        }
        for joint in (self._settings.joints or {}).keys() - joints:
            raise UserError(f"dataset.joints: {unknown('joint', joint, joints)}")

    def _camera(self, name: str) -> str:
        if stated := self._stated.get(f"{name}.image"):
            return stated.source
        pictures = [key for key, feature in self._features.items() if feature.is_picture]
        if IMAGES + name in pictures:
            return IMAGES + name
        if len(pictures) == len(self._camera_names) == 1:
            return pictures[0]
        raise UserError(
            f"{self._file} has no feature '{IMAGES}{name}'. Its pictures are: {', '.join(pictures) or 'none'}. "
            f"Name the camera's in the robot file, as `dataset: {{features: {{{name}.image: {{from: FEATURE}}}}}}`"
        )

    def _command_columns(self) -> dict[int, Column]:
        actions = self._description.actions
        columns = {}
        for part in actions.parts:
            for place, joint in enumerate(part.joints, part.place.start):
                column = self._joint_column(ACTION, actions.joints, joint, part.spec.interface)
                if column is None:
                    raise self._lack(f"a command for '{joint}'", ACTION)
                columns[place] = column
        return columns

    def _field_columns(self, field: str) -> dict[int, Column]:
        places = self._layout.find(field).tolist()
        sensor, _, quantity = field.partition(".")
        if joints := self._layout.joints_of(field):
            found = [self._joint_column(field, joints, joint, quantity) for joint in joints]
            return {place: column for place, column in zip(places, found, strict=True) if column}
        stated = self._stated.get(field)
        usual = [f"observation.{field}"] + [f"next.{sensor}"] * (sensor in ("reward", "success"))
        feature = stated.source if stated else next((name for name in usual if name in self._features), None)
        if feature is None:
            return {}
        selected = self._selected(field, feature, len(places))
        scale = stated.scale if stated else 1.0
        return {place: Column(feature, theirs, scale) for place, theirs in zip(places, selected, strict=True)}

    def _selected(self, target: str, feature: str, size: int) -> list[int]:
        stated = self._stated.get(target)
        selected = (stated and stated.select) or range(self._width(feature))
        if len(selected) != size:
            raise UserError(
                f"dataset.features.{target}.select: the robot needs {size} values, "
                f"and '{feature}' of {self._file} gives {len(selected)}"
            )
        return list(selected)

    def _joint_column(self, target: str, joints: list[str], joint: str, quantity: str) -> Column | None:
        stated = self._stated.get(target)
        own = (self._settings.joints or {}).get(joint, DatasetJoint())
        if stated and stated.select:
            found = [(stated.source, self._selected(target, stated.source, len(joints))[joints.index(joint)])]
        else:
            usual = (
                [ACTION] if target == ACTION else [STATE, f"observation.{quantity}", f"observation.{target}"]
            )
            found = []
            for feature in [stated.source] if stated else usual:
                names = self._features[feature].value_names if feature in self._features else []
                # In the state, a joint's bare name means its position.
                bare = ("",) if stated or feature != STATE or quantity == "position" else ()
                spellings = [(own.name or joint) + ending for ending in (*_ENDINGS.get(quantity, ()), *bare)]
                found += [(feature, names.index(name)) for name in spellings if name in names]
        if not found:
            return None
        scale = stated.scale if stated else 1.0
        if quantity in ("position", "velocity"):
            is_twist_axis = target == ACTION and joint not in self._description.robot.real_joints
            unit = own.unit or ("metres" if is_twist_axis else self._settings.unit)
            scale *= _UNITS[unit] if own.scale is None else own.scale
        return Column(*found[0], scale, own.offset if quantity == "position" else 0.0)

    def _missing_speeds(self) -> dict[int, int]:
        layout = self._layout
        pairs = (
            (
                layout.places.get(f"{sensor}.velocity[{joint}]"),
                layout.places.get(f"{sensor}.position[{joint}]"),
            )
            for sensor, joints in layout.joints.items()
            for joint in joints
        )
        return {
            speed: position
            for speed, position in pairs
            if speed is not None and speed not in self._readings and position in self._readings
        }

    def _is_fed(self, sensor: str) -> bool:
        span = self._layout.sensors[sensor]
        places = set(range(span.start, span.stop))
        known = places & {*self._readings, *self.differenced}
        if not (known or must_be_recorded(self._description.robot.sensors[sensor])):
            return False
        for place in sorted(places & self._layout.used - known):
            label = self._layout.labels[place]
            raise self._lack(label, label.partition("[")[0])
        return True

    def _lack(self, what: str, target: str) -> UserError:
        stated = self._stated.get(target)
        feature = stated.source if stated else ACTION if target == ACTION else STATE
        names = self._features[feature].value_names if feature in self._features else []
        by_name = target == ACTION or self._layout.joints_of(target)
        if by_name and names:
            return UserError(
                f"{self._file} lacks {what}: '{feature}' has {', '.join(names):.600}. Give the joint's name "
                "there in the robot file, as `dataset: {joints: {JOINT: {name: NAME}}}`"
            )
        numeric = [name for name, one in self._features.items() if not one.is_picture]
        return UserError(
            f"{self._file} lacks {what}, or does not name it. Its features are {', '.join(numeric):.600}. Say where "
            f"it is in the robot file, as `dataset: {{features: {{{target}: {{from: FEATURE, select: [PLACES]}}}}}}`"
        )

    def _width(self, feature: str) -> int:
        return math.prod(self._features[feature].shape)
