"""The files that hold a reference motion. All are read as data, and none is run."""

import zipfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rtcontrol.config.values import Vector

MAX_BYTES = 256 * 2**20
_ROOT_COLUMNS = 7
_TABLES = ("joint_pos", "joint_vel", "body_quat_w", "ref_quat_xyzw", "fps")
_LOOKUPS = ("Gather", "GatherND")
_KEEP_VALUES = ("Identity", "Squeeze", "Unsqueeze", "Reshape", "Cast")


class Frames(NamedTuple):
    """A row for each frame."""

    positions: Vector
    velocities: Vector | None
    orientations: Vector | None
    """(frames, bodies, 4), as x, y, z, w."""
    rate_hz: float | None
    heading: tuple[str, ...] = ()
    """What the file calls its columns, if it names them."""
    joints: tuple[str, ...] = ()
    """The joint of each column, if an .npz names them."""

    def in_order_of(self, joints: list[str]) -> "Frames":
        """By name. A file that has none of these names is read by place."""
        if set(joints).isdisjoint(self.joints):
            return self
        if absent := [joint for joint in joints if joint not in self.joints]:
            raise ValueError(f"its joint_names lack {', '.join(absent)}")
        columns = [self.joints.index(joint) for joint in joints]
        velocities = None if self.velocities is None else self.velocities[:, columns]
        return self._replace(
            positions=self.positions[:, columns], velocities=velocities, joints=tuple(joints)
        )

    def check_heading(self, joints: list[str]) -> None:
        """Columns are read by their place, so a heading must not say otherwise."""
        if self.heading and self.heading[3].lower().endswith("w"):
            raise ValueError(f"column 4 is '{self.heading[3]:.60}', but the orientation must be x, y, z, w")
        for column, name in enumerate(self.heading):
            if name in joints and column != _ROOT_COLUMNS + joints.index(name):
                raise ValueError(
                    f"'{name}' is column {column + 1}, not {_ROOT_COLUMNS + joints.index(name) + 1}: "
                    "the joints must follow the root's 7 columns, in the order of motion.joints"
                )


def read_frames(path: Path) -> Frames:
    """Raises ValueError or OSError."""
    readers = {".csv": _read_csv, ".npz": _read_npz, ".onnx": _read_onnx}
    if path.suffix.lower() not in readers:
        raise ValueError(f"a motion's name ends in one of {', '.join(readers)}")
    _check_size(path.stat().st_size)
    return readers[path.suffix.lower()](path)


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise ValueError(f"it has {size:,} bytes, and the limit is {MAX_BYTES:,}: cut the motion")


def _read_csv(path: Path) -> Frames:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError("it is not UTF-8 text: save it as that") from None
    rows: list[Vector] = []
    heading: tuple[str, ...] = ()
    for number, line in enumerate(text.splitlines(), 1):
        line = line.replace('"', "").strip().rstrip(",")
        cells = line.split(",")
        has_numbers = any(map(_is_number, cells))
        if not (rows or heading or has_numbers) and len(cells) > _ROOT_COLUMNS:
            heading = tuple(cell.strip() for cell in cells)
            continue
        if not line or (line.startswith("#") and not has_numbers):  # `#N/A` in a frame is no comment
            continue
        try:
            rows.append(np.array(cells, np.float64))
        except ValueError:
            raise ValueError(
                f"line {number} should be numbers with commas between them, not {line!r:.60}"
            ) from None
        if len(rows[-1]) != len(rows[0]):
            raise ValueError(f"line {number} has {len(rows[-1])} numbers, and the first has {len(rows[0])}")
    if not rows or len(rows[0]) <= _ROOT_COLUMNS:
        raise ValueError(
            "it needs rows of the root's position, its orientation as x, y, z, w, and the joints"
        )
    table = np.array(rows)
    return Frames(table[:, _ROOT_COLUMNS:], None, table[:, None, 3:_ROOT_COLUMNS], None, heading)


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


def _read_npz(path: Path) -> Frames:
    try:
        with zipfile.ZipFile(path) as archive:
            unpacked_size = sum(member.file_size for member in archive.infolist())
        if unpacked_size <= MAX_BYTES:
            with np.load(path, allow_pickle=False) as arrays:
                tables = {name: arrays[name] for name in _TABLES if name in arrays}
                joints = _joint_names(arrays)
    except Exception as error:  # the libraries raise whatever the bytes lead them to
        raise ValueError(f"it is not a whole .npz file of numbers ({error!s:.200})") from None
    _check_size(unpacked_size)
    if joints:  # holosoma puts the root's pose and its twist before the joints
        for name, root in ("joint_pos", _ROOT_COLUMNS), ("joint_vel", _ROOT_COLUMNS - 1):
            if name in tables and tables[name].shape[1:] == (root + len(joints),):
                tables[name] = tables[name][:, root:]
    frames = _from_tables(tables, "array")
    if joints and not len(joints) == len(set(joints)) == frames.positions.shape[1]:
        raise ValueError(f"its joint_names should name each of its {frames.positions.shape[1]} joints once")
    return frames._replace(joints=joints)


def _joint_names(arrays: Any) -> tuple[str, ...]:
    if "joint_names" not in arrays:
        return ()
    try:
        return tuple(arrays["joint_names"].astype(str).ravel().tolist())
    except ValueError:
        raise ValueError("its joint_names are pickled objects: save them as an array of text") from None


def _read_onnx(path: Path) -> Frames:
    """A tracking policy holds its motion as tables, of which its outputs are the rows at `time_step`."""
    import onnx

    try:
        graph = onnx.load(str(path)).graph
        makers = {output: node for node in graph.node for output in node.output}
        constants = {tensor.name: tensor for tensor in graph.initializer}
        constants |= {
            node.output[0]: node.attribute[0].t for node in graph.node if node.op_type == "Constant"
        }
        tables = {}
        for output in _TABLES:
            name = output
            is_looked_up = False
            while name in makers and makers[name].op_type in (*_LOOKUPS, *_KEEP_VALUES):
                is_looked_up |= makers[name].op_type in _LOOKUPS
                name = makers.pop(name).input[0]
            if is_looked_up and name in constants:
                tables[output] = onnx.numpy_helper.to_array(constants[name])
    except Exception as error:  # the library's errors share no base class
        raise ValueError(f"it is not a whole ONNX model ({error!s:.200})") from None
    return _from_tables(tables, "table behind an output")


def _from_tables(tables: dict[str, Any], kind: str) -> Frames:
    if "joint_pos" not in tables:
        raise ValueError(f"it has no {kind} named joint_pos, so it holds no motion")
    for name, table in tables.items():
        if table.dtype.kind not in "fiu" or not table.size:
            raise ValueError(f"its {name} should hold numbers")
    tables = {name: table.astype(np.float64) for name, table in tables.items()}
    positions = tables["joint_pos"]
    velocities = tables.get("joint_vel")
    if positions.ndim != 2 or (velocities is not None and velocities.shape != positions.shape):
        raise ValueError("its joint_pos and joint_vel should both have the shape (frames, joints)")
    orientations = tables.get("ref_quat_xyzw", tables.get("body_quat_w"))
    if orientations is not None:
        if orientations.ndim < 2 or orientations.shape[-1] != 4 or len(orientations) != len(positions):
            raise ValueError(f"its orientations should have the shape ({len(positions)}, bodies, 4)")
        orientations = orientations.reshape(len(positions), -1, 4)
        if "ref_quat_xyzw" not in tables:
            orientations = orientations[..., [1, 2, 3, 0]]
    rate_hz = tables["fps"].item(0) if "fps" in tables else None
    if rate_hz is not None and not 0 < rate_hz < np.inf:
        raise ValueError(f"its fps should be above 0, not {rate_hz:g}")
    return Frames(positions, velocities, orientations, rate_hz)
